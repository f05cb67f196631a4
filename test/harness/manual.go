package harness

import (
	"os"
	"regexp"
	"testing"
)

// Read is the text of a file in the repository.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(Path(path))
	Must(t, err)
	return string(text)
}

// Samples are a Markdown page's code blocks in one language. It ends the test if there is none.
func Samples(t testing.TB, page, language string) (samples []string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(Read(t, page), -1) {
		samples = append(samples, block[1])
	}
	if len(samples) == 0 {
		t.Fatalf("%s has no %s sample", page, language)
	}
	return samples
}

package harness

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Read is the text of a file in the repository.
func Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(Path(path))
	Must(t, err)
	return string(text)
}

// Samples are a Markdown page's code blocks in one language that hold every mark. It ends the test if there is none.
func Samples(t testing.TB, page, language string, marks ...string) (samples []string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(Read(t, page), -1) {
		if holdsAll(block[1], marks) {
			samples = append(samples, block[1])
		}
	}
	if len(samples) == 0 {
		t.Fatalf("%s has no %s sample with %q", page, language, marks)
	}
	return samples
}

// Sample is the one of Samples that the marks tell from the others, such as by its kind and name.
func Sample(t testing.TB, page, language string, marks ...string) string {
	t.Helper()
	samples := Samples(t, page, language, marks...)
	if len(samples) > 1 {
		t.Fatalf("%s has %d %s samples with %q, want one", page, len(samples), language, marks)
	}
	return samples[0]
}

// Line is the one line of a Sample that holds every mark.
func Line(t testing.TB, page, language string, marks ...string) string {
	t.Helper()
	lines := slices.DeleteFunc(strings.Split(Sample(t, page, language, marks...), "\n"), func(line string) bool { return !holdsAll(line, marks) })
	if len(lines) != 1 {
		t.Fatalf("%s has %d %s lines with %q, want one", page, len(lines), language, marks)
	}
	return lines[0]
}

func holdsAll(text string, marks []string) bool {
	return !slices.ContainsFunc(marks, func(mark string) bool { return !strings.Contains(text, mark) })
}

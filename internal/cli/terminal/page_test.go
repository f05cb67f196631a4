package terminal

import (
	"os"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"
)

func fill(page *Page, text string) string {
	page.Heading(Plain, "%s", text)
	page.Text(Plain, "%s", text)
	page.Item(Plain, "%s", text)
	page.Field(Plain, text, text)
	page.Table([]string{"A", "B"}, []Row{{Cells: []string{text, text}, Notes: []string{text}}})
	page.Code(text)
	return page.String()
}

func TestNoTextReachesTheTerminalAsControl(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\x1b[2J\r\u009b\u202e\xff"
		for _, r := range fill(&Page{}, text) + fill(NewMarkdown(), text) {
			if r != '\n' && !unicode.IsPrint(r) {
				t.Fatalf("%U got through", r)
			}
		}
	})
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	page := NewMarkdown()
	page.Table([]string{"A"}, []Row{{Cells: []string{"a|b\n<img> [x](y) `z`"}}})
	want := "| A | NOTES |\n|---|---|\n| a\\|b\\\\n\\<img\\> \\[x\\](y) \\`z\\` |  |\n\n"
	if got := page.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongNameGetsItsOwnLine(t *testing.T) {
	long := "Deployment " + strings.Repeat("x", 65)
	var page Page
	page.Table([]string{"WORKLOAD", "PEAK PODS"}, []Row{{Cells: []string{long, "13"}}, {Cells: []string{"Job a", "1"}, Notes: []string{"why"}}})
	want := "WORKLOAD  PEAK PODS\n" + long + "\n          13\nJob a     1\n  why\n\n"
	if got := page.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestBar(t *testing.T) {
	for want, part := range map[string]int64{"················": 0, "█···············": 1, "████████········": 50, "████████████████": 900} {
		if got := Bar(part, 100); got != want {
			t.Errorf("%d of 100: got %s, want %s", part, got, want)
		}
	}
}

func TestColourOnlyOnATerminalThatWantsIt(t *testing.T) {
	open := func(path string) *os.File {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		return file
	}
	tty, file := open("/dev/ptmx"), open(os.DevNull)
	for _, test := range []struct {
		out                 *os.File
		term, noColor, want string
	}{
		{tty, "xterm", "", "\x1b[1;32mfits\x1b[0m\n"},
		{tty, "xterm", "1", "fits\n"},
		{tty, "dumb", "", "fits\n"},
		{file, "xterm", "", "fits\n"},
	} {
		t.Setenv("TERM", test.term)
		t.Setenv("NO_COLOR", test.noColor)
		page := NewPage(test.out)
		if page.Heading(Good, "fits"); page.String() != test.want {
			t.Errorf("%s, TERM=%s NO_COLOR=%s: got %q", test.out.Name(), test.term, test.noColor, page)
		}
	}
}

// Package terminal lays out reports for a terminal or for Markdown. Whatever
// text it is given stays text: it cannot move the cursor or become markup.
package terminal

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
)

// Width is the number of columns that reports keep to.
const Width = 80

// Tone is what a line means to the reader; on a terminal it is a colour.
type Tone string

// The tones, as ANSI parameters.
const (
	Plain   Tone = ""
	Strong  Tone = "1"
	Faint   Tone = "2"
	Bad     Tone = "1;31"
	Good    Tone = "1;32"
	Caution Tone = "33"
)

// Page collects a report. The zero value writes plain text.
type Page struct {
	colour, markdown bool
	text             strings.Builder
}

// NewPage returns a page that has colour if out is a terminal that wants it.
func NewPage(out io.Writer) *Page {
	return &Page{colour: IsInteractive(out) && os.Getenv("NO_COLOR") == ""}
}

// NewMarkdown returns a page in GitHub's Markdown.
func NewMarkdown() *Page { return &Page{markdown: true} }

// IsInteractive reports whether out is a terminal that understands escape sequences.
func IsInteractive(out io.Writer) bool {
	file, ok := out.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func (p *Page) String() string { return p.text.String() }

// Gap ends a block with one empty line.
func (p *Page) Gap() {
	if text := p.String(); text != "" && !strings.HasSuffix(text, "\n\n") {
		p.text.WriteByte('\n')
	}
}

// Heading starts a section.
func (p *Page) Heading(tone Tone, format string, args ...any) {
	p.Gap()
	if p.markdown {
		p.text.WriteString("### " + escapeMarkdown(fmt.Sprintf(format, args...)) + "\n\n")
		return
	}
	p.wrap(tone, "", fmt.Sprintf(format, args...))
}

// Text adds a paragraph.
func (p *Page) Text(tone Tone, format string, args ...any) {
	if p.markdown {
		p.Gap()
		p.text.WriteString(escapeMarkdown(fmt.Sprintf(format, args...)) + "\n\n")
		return
	}
	p.wrap(tone, "", fmt.Sprintf(format, args...))
}

// Item adds an entry to a list.
func (p *Page) Item(tone Tone, format string, args ...any) {
	if p.markdown {
		p.text.WriteString("- " + escapeMarkdown(fmt.Sprintf(format, args...)) + "\n")
		return
	}
	p.wrap(tone, "- ", fmt.Sprintf(format, args...))
}

// Field adds a labelled entry, whose later lines start where its text does.
func (p *Page) Field(tone Tone, label, text string) {
	if p.markdown {
		p.Item(tone, "%s %s", strings.TrimSpace(label), text)
		return
	}
	p.wrap(tone, Clean(label)+" ", text)
}

// Code adds a block of lines to be copied, which are never wrapped.
func (p *Page) Code(code string) {
	p.Gap()
	indent := ""
	if p.markdown {
		indent = "    "
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(code, "\n"), "\n") {
		p.line(Plain, indent+Clean(line))
	}
}

func (p *Page) wrap(tone Tone, prefix, text string) {
	indent := min(columns(prefix), Width/2)
	for line := range strings.SplitSeq(wordwrap.WrapString(Clean(text), uint(Width-indent)), "\n") {
		p.line(tone, prefix+line)
		prefix = strings.Repeat(" ", indent)
	}
}

func (p *Page) line(tone Tone, text string) {
	text = strings.TrimRight(text, " ")
	if p.colour && tone != Plain {
		text = "\x1b[" + string(tone) + "m" + text + "\x1b[0m"
	}
	p.text.WriteString(text + "\n")
}

// Clean spells out control and invisible characters, line breaks included.
func Clean(text string) string {
	var cleaned strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			cleaned.WriteRune(r)
		} else {
			cleaned.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return cleaned.String()
}

var markup = regexp.MustCompile(`[\\\x60*_\[\]<>|~&#!$@]`)

func escapeMarkdown(text string) string { return markup.ReplaceAllString(Clean(text), `\$0`) }

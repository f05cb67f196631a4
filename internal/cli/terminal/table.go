package terminal

import (
	"math"
	"strings"
	"unicode/utf8"
)

const gutter = "  "

// Row is one line of a table.
type Row struct {
	Cells []string
	// Notes go under the row, or in a last column in Markdown.
	Notes []string
	Tone  Tone
}

// Table adds rows under a header. A first cell that leaves the others no room gets a line of its own.
func (p *Page) Table(header []string, rows []Row) {
	p.Gap()
	defer p.Gap()
	if p.markdown {
		p.markdownTable(header, rows)
		return
	}
	rows = append([]Row{{Cells: header, Tone: Strong}}, rows...)
	widths := make([]int, len(header))
	room := Width
	for column := len(header) - 1; column >= 0; column-- {
		for _, row := range rows {
			if width := columns(Clean(row.Cells[column])); column > 0 || width <= room {
				widths[column] = max(widths[column], width)
			}
		}
		room -= widths[column] + len(gutter)
	}
	for _, row := range rows {
		var line strings.Builder
		for column, cell := range row.Cells {
			if cell = Clean(cell); columns(cell) > widths[column] {
				p.wrap(row.Tone, "", cell)
				cell = ""
			}
			line.WriteString(cell + strings.Repeat(" ", widths[column]-columns(cell)) + gutter)
		}
		p.line(row.Tone, line.String())
		for _, note := range row.Notes {
			p.wrap(Faint, gutter, note)
		}
	}
}

func (p *Page) markdownTable(header []string, rows []Row) {
	write := func(cells []string, notes string) {
		for _, cell := range cells {
			p.text.WriteString("| " + escapeMarkdown(cell) + " ")
		}
		p.text.WriteString("| " + escapeMarkdown(notes) + " |\n")
	}
	write(header, "NOTES")
	p.text.WriteString(strings.Repeat("|---", len(header)+1) + "|\n")
	for _, row := range rows {
		write(row.Cells, strings.Join(row.Notes, "; "))
	}
}

// Bar draws part of a whole in 16 cells. Any part above 0 shows.
func Bar(part, whole int64) string {
	const cells = 16
	filled := 0
	if part > 0 {
		filled = max(1, int(math.Round(cells*float64(part)/float64(max(whole, part)))))
	}
	return strings.Repeat("█", filled) + strings.Repeat("·", cells-filled)
}

func columns(text string) int { return utf8.RuneCountInString(text) }

package render

import (
	"bufio"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/kubematch/kubematch/examples/internal/cli"
)

// style is the parameter of an ANSI colour sequence.
type style string

const (
	plain   style = ""
	bold    style = "1"
	faint   style = "2"
	red     style = "1;31"
	green   style = "1;32"
	yellow  style = "1;33"
	blue    style = "1;34"
	magenta style = "1;35"
	cyan    style = "36"
)

const labelWidth = 11

// span is a stretch of text in one style.
type span struct {
	style style
	text  string
}

func (s style) of(format string, args ...any) span { return span{s, fmt.Sprintf(format, args...)} }

// page lays out text. All of it passes through line, which keeps a manifest's control characters
// from the terminal.
type page struct {
	out     *bufio.Writer // keeps the first error until it is flushed
	colour  bool
	label   string // of the last row
	started bool
	// askedServer says that a refusal's message may be a real server's.
	askedServer bool
	// messages holds those of the refusals so far.
	messages map[string]bool
}

func (p *page) line(spans ...span) {
	if len(spans) == 0 && !p.started {
		return
	}
	p.started = true
	for _, s := range spans {
		text := cli.Escape(s.text)
		if p.colour && s.style != plain {
			text = "\x1b[" + string(s.style) + "m" + text + "\x1b[0m"
		}
		_, _ = p.out.WriteString(text)
	}
	_ = p.out.WriteByte('\n')
	p.label = ""
}

// row prints a line beside its label, which it leaves out if the row above has the same.
func (p *page) row(label string, spans ...span) {
	shown := label
	if label == p.label {
		shown = ""
	}
	p.line(append([]span{faint.of("    %-*s ", labelWidth, shown)}, spans...)...)
	p.label = label
}

// sentences prints a long message with a row for each sentence.
func (p *page) sentences(label, message string) {
	for sentence := range strings.SplitAfterSeq(message, ". ") {
		p.row(label, span{plain, strings.TrimSpace(sentence)})
	}
}

func (p *page) heading(title, remark string) {
	p.line()
	if remark == "" {
		p.line(bold.of("━━ %s", title))
	} else {
		p.line(bold.of("━━ %s", title), faint.of("  %s", remark))
	}
}

// more says how many rows were cut from a list, if any.
func (p *page) more(cut int, noun string) {
	if cut > 0 {
		p.line(faint.of("    and %s, which -o json lists", cli.Count(cut, "more "+noun)))
	}
}

// table prints rows in columns, under the first.
func (p *page) table(rows [][]string) {
	var text strings.Builder // cannot fail
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = cli.Escape(row[i])
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush()
	shade := faint
	for line := range strings.Lines(text.String()) {
		p.line(shade.of("    %s", strings.TrimRight(line, " \n")))
		shade = plain
	}
}

// some lists the first few of a total number of names.
func some(names []string, few, total int) string {
	shown := min(len(names), few)
	text := strings.Join(names[:shown], ", ")
	if total > shown {
		text += fmt.Sprintf(" and %d more", total-shown)
	}
	return text
}

package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
)

// batchSize is how much of a list is parsed at once. A YAML tree takes some thirty times the
// memory of its text. An alias cannot reach an anchor in an earlier batch.
const batchSize = 2 << 20

var opensItems = regexp.MustCompile(`^["']?items["']?:\s*(#.*)?\s*$`)

// yamlCutter cuts a stream into pieces that parse alone: documents, and batches of a long list.
type yamlCutter struct {
	emit func(piece) error
	line int // of the next line to add

	piece      piece
	hasContent bool
	inItems    bool
	itemIndent int // of the dashes of the items, or -1 before the first
	headSize   int // of the text before the first item
}

func cutYAML(r io.Reader, line int, emit func(piece) error) error {
	c := yamlCutter{emit: emit, line: line}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxObjectSize)
	for lines.Scan() {
		// Files that were joined with cat keep their byte order marks.
		text := bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		for line := range bytes.SplitSeq(text, []byte("\r")) {
			if err := c.addLine(line); err != nil {
				return err
			}
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = errObjectSize
	}
	if err != nil {
		return emit(piece{line: c.line, err: err})
	}
	return c.endDocument()
}

func (c *yamlCutter) addLine(line []byte) (err error) {
	content := bytes.TrimLeft(line, " \t")
	indent := len(line) - len(content)
	switch {
	case len(content) == 0 || content[0] == '#' || line[0] == '%' && !c.hasContent:
	case opensWith(line, "---") || opensWith(line, "..."):
		err = c.endDocument()
		line = append([]byte("---"), line[3:]...)
		rest := bytes.TrimSpace(line[3:])
		c.hasContent = len(rest) > 0 && rest[0] != '#'
	case c.inItems && opensWith(content, "-") && (c.itemIndent < 0 || indent == c.itemIndent):
		err = c.startItem(indent)
	case indent == 0:
		c.hasContent, c.inItems, c.itemIndent = true, opensItems.Match(line), -1
	default:
		c.hasContent, c.inItems = true, c.inItems && c.itemIndent >= 0
	}
	// To the parser these end a line too, and so a comment.
	c.hasContent = c.hasContent || bytes.ContainsAny(line, "\u0085\u2028\u2029")
	if c.hasContent {
		if c.piece.text == nil {
			c.piece.line = c.line
		}
		c.piece.text = append(append(c.piece.text, line...), '\n')
	}
	c.line++
	if err == nil && len(c.piece.text) > maxObjectSize {
		return c.emit(piece{line: c.piece.line, err: errObjectSize})
	}
	return err
}

func opensWith(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

// startItem ends a batch that is long enough. The next opens with the same lines, which may hold
// the list's kind.
func (c *yamlCutter) startItem(indent int) (err error) {
	if c.itemIndent < 0 {
		c.itemIndent, c.headSize = indent, len(c.piece.text)
	}
	if len(c.piece.text)-c.headSize > batchSize {
		batch, head := c.piece, slices.Clip(c.piece.text[:c.headSize])
		c.piece = piece{text: head, line: c.line - bytes.Count(head, []byte("\n"))}
		batch.isYAML, batch.continues = true, true
		err = c.emit(batch)
	}
	c.piece.itemLines = append(c.piece.itemLines, c.line)
	return err
}

func (c *yamlCutter) endDocument() error {
	document := c.piece
	c.piece, c.hasContent, c.inItems = piece{}, false, false
	if document.text == nil {
		return nil
	}
	document.isYAML = true
	return c.emit(document)
}

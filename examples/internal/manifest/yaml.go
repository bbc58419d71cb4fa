package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// batchSize is how much of a list is parsed at once. A YAML tree takes some thirty times the
// memory of its text. An alias cannot reach an anchor in an earlier batch.
const batchSize = 2 << 20

var (
	opensItems    = regexp.MustCompile(`^["']?items["']?:\s*(#.*)?\s*$`)
	opensAsNoYAML = regexp.MustCompile("(?m)^\\s*(```|//)")
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

// yamlCutter cuts a stream into pieces that parse alone: documents, and batches of a long list.
type yamlCutter struct {
	*file
	piece      []byte
	hasContent bool
	inItems    bool
	itemIndent int       // of the dashes of the items, or -1 before the first
	open       *document // the list that the piece continues
}

func (f *file) readYAML(r *bufio.Reader) error {
	c := yamlCutter{file: f}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxObjectSize)
	for lines.Scan() {
		// Files that were joined with cat keep their byte order marks.
		if err := c.addLine(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))); err != nil {
			return err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return c.here(c.line).wrap(errObjectSize)
	case err != nil:
		return c.here(c.line).wrap(err)
	}
	return c.endDocument()
}

func (c *yamlCutter) addLine(line []byte) error {
	content := bytes.TrimLeft(line, " \t")
	var err error
	switch indent := len(line) - len(content); {
	case len(content) == 0 || content[0] == '#' || line[0] == '%' && !c.hasContent:
	case opensWith(line, "---") || opensWith(line, "..."):
		err = c.endDocument()
		line = append([]byte("---"), line[3:]...)
		rest := bytes.TrimSpace(line[3:])
		c.hasContent = len(rest) > 0 && rest[0] != '#'
	case c.inItems && opensWith(content, "-") && (c.itemIndent < 0 || indent == c.itemIndent):
		if c.itemIndent = indent; len(c.piece) > batchSize {
			err = c.endBatch()
		}
	case indent == 0:
		c.hasContent, c.inItems, c.itemIndent = true, opensItems.Match(line), -1
	default:
		c.hasContent, c.inItems = true, c.inItems && c.itemIndent >= 0
	}
	// To the parser these end a line too, and so a comment.
	c.hasContent = c.hasContent || bytes.ContainsAny(line, "\r\u0085\u2028\u2029")
	if c.piece = append(append(c.piece, line...), '\n'); err == nil && len(c.piece) > maxObjectSize {
		return c.here(c.line).wrap(errObjectSize)
	}
	return err
}

func opensWith(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t')
}

func (c *yamlCutter) endDocument() error {
	if c.hasContent {
		if err := c.parse(false); err != nil {
			return err
		}
	}
	c.discard()
	c.hasContent, c.inItems = false, false
	return nil
}

func (c *yamlCutter) endBatch() error {
	if err := c.parse(true); err != nil {
		return err
	}
	c.discard()
	c.piece = append(c.piece, "items:\n"...)
	c.line--
	return nil
}

func (c *yamlCutter) discard() {
	c.line += bytes.Count(c.piece, []byte("\n"))
	c.piece = c.piece[:0]
}

// parse reads the piece to its end, so that nothing is lost where the parser sees more documents
// than the cutter did.
func (c *yamlCutter) parse(continues bool) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(c.piece)); ; {
		var tree yaml.Node
		switch err := decoder.Decode(&tree); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return c.syntaxError(err)
		}
		root := tree.Content[0]
		if root.ShortTag() == "!!null" {
			continue
		}
		if c.open == nil {
			c.open = &document{loader: c.loader, at: c.here(c.line + root.Line - 1)}
		}
		if err := (&converter{document: c.open, firstLine: c.line}).addRoot(root); err != nil {
			return err
		}
		if continues {
			continue
		}
		if err := c.open.finish(); err != nil {
			return err
		}
		c.open = nil
		c.documents++
	}
}

func (c *yamlCutter) syntaxError(err error) error {
	line, cause := 1, err.Error()
	if match := yamlErrorLine.FindStringSubmatch(cause); match != nil {
		line, _ = strconv.Atoi(match[1])
		cause = cause[len(match[0]):]
	}
	switch {
	case bytes.Contains(c.piece, []byte("{{")):
		cause += "; if this is a template, render it first"
	case bytes.Contains(c.piece, []byte("\n\t")):
		cause += "; YAML is indented with spaces, not tabs"
	case opensAsNoYAML.Match(c.piece):
		cause += "; remove the lines that open with ``` or //"
	case bytes.Contains(c.piece, []byte("\u00a0")):
		cause += "; the text has non-breaking spaces, as if copied from a web page"
	case c.open != nil && bytes.HasPrefix([]byte(cause), []byte("unknown anchor")):
		cause += fmt.Sprintf("; the items of a list over %d MiB cannot share anchors", batchSize>>20)
	}
	return c.here(c.line + max(line, 1) - 1).wrap(errors.New("invalid YAML: " + cause))
}

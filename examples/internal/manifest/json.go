package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"
)

// jsonCutter cuts a stream into documents and the items of their lists. It heeds only brackets and
// quotes, and leaves each fault inside a piece, for the decoder to find.
type jsonCutter struct {
	r    *bufio.Reader
	line int
	emit func(piece) error
	text []byte // what next has read
	err  error  // of reading; io.EOF at the end
}

// cutJSON cuts values for as long as they follow each other, and what comes after them as YAML.
func cutJSON(r *bufio.Reader, emit func(piece) error) error {
	c := &jsonCutter{r: r, line: 1, emit: emit}
	for {
		var err error
		switch c.peek() {
		case '{':
			err = c.cutObject()
		case '[':
			err = c.cutArray()
		default:
			if c.err != nil && !errors.Is(c.err, io.EOF) {
				return emit(piece{line: c.line, err: c.err})
			}
			return cutYAML(r, c.line, emit)
		}
		if err != nil {
			return err
		}
	}
}

// peek skips white space, and returns the byte after it, or 0.
func (c *jsonCutter) peek() byte {
	for c.err == nil {
		var b byte
		b, c.err = c.r.ReadByte()
		switch b {
		case '\n':
			c.line++
		case ' ', '\t', '\r':
		default:
			_ = c.r.UnreadByte() // It fails only after a failed read.
			return b
		}
	}
	return 0
}

func (c *jsonCutter) skip() { _, _ = c.r.Discard(1) } // The byte was peeked.

func (c *jsonCutter) cutArray() error {
	rest := piece{text: []byte(`{"items":[]}`), line: c.line}
	if err := c.cutItems(); err != nil {
		return err
	}
	return c.emit(rest)
}

func (c *jsonCutter) cutObject() error {
	rest := piece{text: []byte{'{'}, line: c.line}
	c.skip()
	for stop := byte(','); (stop == ',' || stop == ':') && len(rest.text) <= maxObjectSize; {
		stop = c.next()
		rest.text = append(rest.text, c.text...)
		if stop == ':' && string(bytes.TrimSpace(c.text)) == `"items":` && c.peek() == '[' {
			if err := c.cutItems(); err != nil {
				return err
			}
			rest.text = append(rest.text, "[]"...)
		}
	}
	return c.send(rest)
}

func (c *jsonCutter) cutItems() error {
	c.skip()
	if c.peek() == ']' {
		c.skip()
		return nil
	}
	for {
		c.peek()
		item := piece{line: c.line, isItem: true}
		stop := c.next()
		item.text = bytes.Clone(c.text)
		if (stop == ',' || stop == ']') && len(item.text) > 1 {
			item.text = item.text[:len(item.text)-1]
		}
		if err := c.send(item); err != nil || stop != ',' {
			return err
		}
	}
}

func (c *jsonCutter) send(p piece) error {
	switch {
	case len(p.text) > maxObjectSize:
		p.err = errObjectSize
	case !errors.Is(c.err, io.EOF):
		p.err = c.err
	}
	return c.emit(p)
}

// next reads through the first comma, colon or closing bracket outside of any value, and returns
// it. It returns 0 if the input ends or grows too long first.
func (c *jsonCutter) next() (stop byte) {
	var n nesting
	c.text = c.text[:0]
	for stop == 0 && c.err == nil && len(c.text) <= maxObjectSize {
		_, c.err = c.r.Peek(1)
		buffered, _ := c.r.Peek(c.r.Buffered())
		var length int
		length, stop = n.scan(buffered)
		c.text = append(c.text, buffered[:length]...)
		_, _ = c.r.Discard(length) // They are buffered.
	}
	c.line += bytes.Count(c.text, []byte("\n"))
	return stop
}

// nesting is how far inside a JSON value some text ends, and what lies before that.
type nesting struct {
	depth, deepest    int
	entries           int  // mappings in lists
	last              byte // of the opening brackets, commas and colons
	inString, escaped bool
}

var isPunctuation = [256]bool{'"': true, '\\': true, '{': true, '}': true, '[': true, ']': true, ',': true, ':': true}

func (n *nesting) scan(text []byte) (length int, stop byte) {
	for i := 0; i < len(text); i++ {
		for !n.escaped && i < len(text)-1 && !isPunctuation[text[i]] {
			i++
		}
		b := text[i]
		if n.inString {
			n.inString, n.escaped = n.escaped || b != '"', !n.escaped && b == '\\'
			continue
		}
		switch b {
		case '"':
			n.inString = true
		case '{', '[':
			if b == '{' && n.depth > 0 && n.last != ':' {
				n.entries++
			}
			n.depth++
			n.deepest, n.last = max(n.deepest, n.depth), b
		case '}', ']':
			n.depth--
			if n.depth < 0 {
				return i + 1, b
			}
		case ',', ':':
			n.last = b
			if n.depth == 0 {
				return i + 1, b
			}
		}
	}
	return len(text), 0
}

// eachEntry visits the members of an object, repeated ones too, or the elements of an array.
func eachEntry(text []byte, visit func(key string, value []byte) error) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	opening, err := decoder.ReadToken()
	isObject := opening.Kind() == '{'
	for err == nil && decoder.StackDepth() > 0 && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var key string
		if isObject {
			token, _ := decoder.ReadToken() // A fault shows again in ReadValue.
			key = token.String()
		}
		var value jsontext.Value
		value, err = decoder.ReadValue()
		if err == nil {
			err = visit(key, value)
		}
	}
	return err
}

package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// jsonStream is a decoder that knows its line, and holds at most one object at a time.
type jsonStream struct {
	*json.Decoder
	source   cappedReader
	newlines lineCounter
}

type lineCounter int

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}

func newJSONStream(r io.Reader) *jsonStream {
	s := &jsonStream{}
	s.source = cappedReader{r: io.TeeReader(r, &s.newlines), left: maxObjectSize, past: errObjectSize}
	s.Decoder = json.NewDecoder(&s.source)
	return s
}

// trickle hands the decoder little at a time, so that looking at what it has buffered stays cheap.
type trickle struct{ io.Reader }

func (t trickle) Read(p []byte) (int, error) { return t.Reader.Read(p[:min(len(p), 4096)]) }

// ahead returns the buffered text from the next value on, and the line where it begins.
func (s *jsonStream) ahead() (text []byte, line int) {
	s.More()
	text, _ = io.ReadAll(s.Buffered())
	text = bytes.TrimLeft(text, ",: \t\r\n")
	return text, 1 + int(s.newlines) - bytes.Count(text, []byte("\n"))
}

func (s *jsonStream) value() (json.RawMessage, error) {
	s.source.left = maxObjectSize
	var text json.RawMessage
	err := s.Decode(&text)
	return text, err
}

// fault places an error of the decoder.
func (s *jsonStream) fault(at position, err error) error {
	text, line := s.ahead()
	at.line = line
	var syntax *json.SyntaxError
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the JSON ends early")
	case errors.As(err, &syntax):
		// The decoder's own offset leaves out what it read as tokens.
		if cause := syntax.Error(); errors.As(json.Unmarshal(text, new(json.RawMessage)), &syntax) && syntax.Error() == cause {
			at.line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		err = fmt.Errorf("invalid JSON: %w", err)
	}
	return at.wrap(err)
}

// readJSON reads values for as long as they follow each other, and what comes after them as YAML.
func (f *file) readJSON(r io.Reader) error {
	s := newJSONStream(trickle{r})
	for {
		s.source.left = maxObjectSize
		text, line := s.ahead()
		if f.line = line; len(text) == 0 || text[0] != '{' && text[0] != '[' {
			return f.readYAML(bufio.NewReader(io.MultiReader(bytes.NewReader(text), r)))
		}
		if err := s.readDocument(&document{loader: f.loader, at: f.here(line)}); err != nil {
			return err
		}
		f.documents++
	}
}

func readNested(text []byte, d *document) error {
	return newJSONStream(trickle{bytes.NewReader(text)}).readDocument(d)
}

func (s *jsonStream) readDocument(d *document) error {
	opening, err := s.Token()
	if err != nil {
		return s.fault(d.at, err)
	}
	read := s.readMembers
	if opening == json.Delim('[') {
		read = s.readItems
	}
	if err := read(d); err != nil {
		return err
	}
	return d.finish()
}

func (s *jsonStream) readMembers(d *document) error {
	return s.untilClosed(d, func() error {
		token, err := s.Token()
		if err != nil {
			return s.fault(d.at, err)
		}
		key, _ := token.(string)
		if key == "items" {
			return s.readListMember(d)
		}
		text, err := s.value()
		if err != nil {
			return s.fault(d.at, err)
		}
		return d.addMember(key, text)
	})
}

func (s *jsonStream) readListMember(d *document) error {
	switch opening, err := s.Token(); {
	case err != nil:
		return s.fault(d.at, err)
	case opening == nil:
		d.isList = true
		return nil
	case opening != json.Delim('['):
		return d.at.wrap(errItems)
	}
	return s.readItems(d)
}

func (s *jsonStream) readItems(d *document) error {
	d.isList = true
	return s.untilClosed(d, func() error {
		text, err := s.value()
		if err != nil {
			return s.fault(d.at, err)
		}
		rest, _ := io.ReadAll(s.Buffered())
		return d.addItem(text, 1+int(s.newlines)-bytes.Count(rest, []byte("\n"))-bytes.Count(text, []byte("\n")))
	})
}

// untilClosed calls next for each entry up to the closing bracket.
func (s *jsonStream) untilClosed(d *document, next func() error) error {
	for s.More() {
		if err := next(); err != nil {
			return err
		}
	}
	if _, err := s.Token(); err != nil {
		return s.fault(d.at, err)
	}
	return nil
}

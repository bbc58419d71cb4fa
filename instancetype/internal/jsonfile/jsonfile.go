// Package jsonfile reads the providers' JSON files within limits, with errors in the file's terms.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

const (
	maxFileSize = 256 << 20
	maxItemSize = 1 << 20
)

// Values calls visit for each JSON value of a UTF-8 text, which must hold at least one.
func Values(r io.Reader, visit func(json.RawMessage) error) error {
	if r == nil {
		return errors.New("the reader is nil")
	}
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case err != nil:
		return err
	case len(text) > maxFileSize:
		return fmt.Errorf("a file may have at most %d MiB", maxFileSize>>20)
	case !utf8.Valid(text):
		return errors.New("the file is not UTF-8 text; if it was saved as UTF-16, save it as UTF-8")
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("the file is empty")
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		err := decoder.Decode(&value)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			end := int64(len(text))
			if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
				end = min(end, syntax.Offset)
			}
			return fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(text[:end], []byte("\n")), err)
		}
		if err := visit(value); err != nil {
			return err
		}
	}
}

// Items decodes the items of a list one at a time. The list's name is for errors.
func Items[T any](name string, list json.RawMessage, visit func(T) error) error {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return fmt.Errorf("%s: must be a list", name)
	}
	for i := 0; decoder.More(); i++ {
		var text json.RawMessage
		err := decoder.Decode(&text)
		if err == nil {
			err = Item(text, visit)
		}
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
	return nil
}

// Item decodes one item and hands it to visit.
func Item[T any](text json.RawMessage, visit func(T) error) error {
	if len(text) > maxItemSize {
		return fmt.Errorf("an item may have at most %d MiB", maxItemSize>>20)
	}
	var item T
	var mismatch *json.UnmarshalTypeError
	switch err := json.Unmarshal(text, &item); {
	case err == nil:
		return visit(item)
	case !errors.As(err, &mismatch):
		return err
	case mismatch.Field == "":
		return fmt.Errorf("cannot be a JSON %.40s", mismatch.Value)
	}
	return fmt.Errorf("%s: cannot be a JSON %.40s", mismatch.Field, mismatch.Value)
}

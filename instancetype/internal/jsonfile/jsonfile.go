// Package jsonfile reads catalogs and the providers' JSON files within limits, with errors in the file's terms.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
)

const (
	maxFileSize = 256 << 20
	maxItemSize = 1 << 20
)

// Text reads UTF-8 of at most that many bytes, and drops a byte order mark.
func Text(r io.Reader, limit int) ([]byte, error) {
	if isNil(r) {
		return nil, errors.New("the reader is nil")
	}
	text, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > limit:
		return nil, fmt.Errorf("a file may have at most %d MiB", limit>>20)
	case !utf8.Valid(text):
		return nil, errors.New("the file is not UTF-8 text; if it was saved as UTF-16, save it as UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty")
	}
	return text, nil
}

// Values calls visit for each JSON value of a UTF-8 text, which must hold at least one.
func Values(r io.Reader, visit func(json.RawMessage) error) error {
	text, err := Text(r, maxFileSize)
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil; {
		var value json.RawMessage
		switch fault := decoder.Decode(&value); {
		case errors.Is(fault, io.EOF):
			return nil
		case fault != nil:
			return Reword(text, fault)
		}
		err = visit(value)
	}
	return err
}

// Reword puts an error of decoding in the terms of the text, not in those of Go.
func Reword(text []byte, err error) error {
	var mismatch *json.UnmarshalTypeError
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &mismatch):
		return at(mismatch.Field, fmt.Errorf("must be %s, but is a JSON %.40s", kindOf(mismatch.Type), mismatch.Value))
	case errors.As(err, &syntax):
		text = text[:min(int64(len(text)), syntax.Offset)]
	case !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	}
	return fmt.Errorf("line %d: not valid JSON: %w", 1+bytes.Count(text, []byte("\n")), err)
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in quotes"
	case reflect.Float64:
		return "a finite number"
	case reflect.Int, reflect.Int32, reflect.Int64:
		return "a whole number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	}
	return "an object"
}

// Items decodes the items of a list one at a time. The list's name is for errors.
func Items[T any](name string, list json.RawMessage, visit func(T) error) error {
	decoder := json.NewDecoder(bytes.NewReader(list))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return at(name, errors.New("must be a list"))
	}
	for i := 0; decoder.More(); i++ {
		var text json.RawMessage
		err := decoder.Decode(&text)
		if err == nil {
			err = Item(text, visit)
		}
		if err != nil {
			return at(fmt.Sprintf("%s[%d]", name, i), err)
		}
	}
	return nil
}

// Item decodes one item and hands it to visit.
func Item[T any](text json.RawMessage, visit func(T) error) error {
	if len(text) > maxItemSize {
		return fmt.Errorf("an item may have at most %d MiB", maxItemSize>>20)
	}
	if raw, isRaw := any(text).(T); isRaw {
		return visit(raw)
	}
	var item T
	if err := json.Unmarshal(text, &item); err != nil {
		return Reword(text, err)
	}
	return visit(item)
}

// Amounts parses quantities, with or without quotes. The list's name is for errors.
func Amounts(name string, texts map[corev1.ResourceName]json.RawMessage) (corev1.ResourceList, error) {
	list := make(corev1.ResourceList, len(texts))
	for _, resource := range slices.Sorted(maps.Keys(texts)) {
		q, err := amount.Parse(string(bytes.Trim(texts[resource], `"`)))
		if err != nil {
			return nil, at(fmt.Sprintf("%s[%+q]", name, resource), err)
		}
		list[resource] = q
	}
	return list, nil
}

type pathError struct {
	path  string
	cause error
}

func (e pathError) Error() string { return e.path + ": " + e.cause.Error() }

// at puts a step, which may be empty, before the path of an error.
func at(step string, err error) error {
	var inner pathError
	switch {
	case step == "":
		return err
	case errors.As(err, &inner):
		return pathError{step + "." + inner.path, inner.cause}
	}
	return pathError{step, err}
}

package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/fields"
)

var (
	// errNoObject is for text that was not meant as an object, unlike one that is only faulty.
	errNoObject = errors.New("this is not a Kubernetes object")
	errTwoKinds = errors.New("kind is given twice; is a --- missing between two objects?")
	errEnough   = errors.New("no more entries are needed")
)

// entry is a decoded document, or an item of its list.
type entry struct {
	line   int
	isItem bool
	err    error

	objects []object.Object // one, or those of a list
	notes   []note
	excess  int // see maxExcess
	// untyped is the text of an item without a kind, and listType that of a list, which such items take.
	untyped  []byte
	listType metav1.TypeMeta
}

// note is a warning that has yet to be placed.
type note struct {
	line    int // 0 for that of its entry
	message string
	invalid bool
	// topic, if set, lets only the first of its notes through.
	topic string
}

// lineError is a fault on a line of its own, inside a piece.
type lineError struct {
	line int
	error
}

func (e lineError) Unwrap() error { return e.error }

// decoder turns pieces into entries. Several can run at once.
type decoder struct {
	typed   *typedOptions
	entries []*entry
	notes   []note // for the next entry
	room    int    // what the current piece may still expand to
	excess  int
	charged int // how much of the excess is in the entries
}

// decodeAll stops at the first fault.
func decodeAll(typed *typedOptions, pieces ...piece) []*entry {
	d := &decoder{typed: typed}
	for _, p := range pieces {
		d.room = expansion * len(p.text)
		decode := d.decodeJSON
		if p.isYAML {
			decode = d.decodeYAML
		}
		if err := decode(p); err != nil {
			at := lineError{line: p.line}
			errors.As(err, &at)
			// An entry that failed comes before this one, and so has the say.
			return append(d.entries, &entry{line: at.line, err: err})
		}
	}
	return d.entries
}

func (d *decoder) spend(size int) error {
	d.excess, d.room = d.excess+max(size-d.room, 0), max(d.room-size, 0)
	if d.excess > maxExcess {
		return errExpansion
	}
	return nil
}

func (d *decoder) decodeJSON(p piece) error {
	e := &entry{line: p.line, isItem: p.isItem, err: p.err}
	if e.err == nil {
		e.err = d.read(e, p)
	}
	if e.err != nil {
		e.line, e.err = syntaxFault(p, e.err)
	}
	e.notes, e.excess = d.notes, d.excess-d.charged
	d.entries, d.notes, d.charged = append(d.entries, e), nil, d.excess
	return e.err
}

// syntaxFault puts a fault of syntax first, since it may be why the piece was cut wrong.
func syntaxFault(p piece, other error) (line int, err error) {
	var syntax *json.SyntaxError
	switch {
	case !errors.As(json.Unmarshal(p.text, new(json.RawMessage)), &syntax), errors.Is(other, errDepth):
		return p.line, other
	case !strings.HasPrefix(syntax.Error(), "unexpected end"):
		return p.line + bytes.Count(p.text[:syntax.Offset-1], []byte("\n")), fmt.Errorf("invalid JSON: %w", syntax)
	case p.err != nil:
		return p.line, other
	}
	return p.line + bytes.Count(p.text, []byte("\n")), errors.New("the JSON ends early")
}

func (d *decoder) read(e *entry, p piece) error {
	if !p.isItem {
		return d.readAny(e, p.text, typeOf(p.text, metav1.TypeMeta{}), 0)
	}
	t := typeOf(p.text, p.listType)
	if t.Kind == "" {
		e.untyped = p.text
		_, err := headerOf(p.text)
		return err
	}
	return d.readAny(e, p.text, t, 1)
}

// typeOf returns the type that an object names, or else that of its list's items. It reads no further
// than it must. Faults show when the whole is decoded.
func typeOf(text []byte, list metav1.TypeMeta) (t metav1.TypeMeta) {
	_ = eachEntry(text, func(key string, value []byte) error {
		switch key {
		case "kind":
			_ = json.Unmarshal(value, &t.Kind)
		case "apiVersion":
			_ = json.Unmarshal(value, &t.APIVersion)
		}
		if t.Kind != "" && t.APIVersion != "" {
			return errEnough
		}
		return nil
	})
	if t.Kind == "" {
		return metav1.TypeMeta{APIVersion: list.APIVersion, Kind: strings.TrimSuffix(list.Kind, "List")}
	}
	return t
}

// header is what tells a list from an object, and either from other text.
type header struct {
	metav1.TypeMeta
	Metadata json.RawMessage `json:"metadata"`
	Items    json.RawMessage `json:"items"`
}

func headerOf(text []byte) (h header, err error) {
	if len(text) > 0 && text[0] != '{' {
		return h, fmt.Errorf("%w, but %s", errNoObject, fields.Describe(text))
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(text, &h) != nil {
		return h, errors.New("kind and apiVersion must be text")
	}
	return h, nil
}

// lacking is the error for text without a field that every object has.
func lacking(field string, text []byte) error {
	if h, _ := headerOf(text); h.Metadata == nil {
		return fmt.Errorf("%w: it has no %s", errNoObject, field)
	}
	return errors.New("the object has no " + field)
}

// readAny reads an object, or a list that lies within depth others.
func (d *decoder) readAny(e *entry, text []byte, t metav1.TypeMeta, depth int) error {
	if t.Kind != "" && !strings.HasSuffix(t.Kind, "List") {
		return d.readObject(e, text, t)
	}
	h, err := headerOf(text)
	switch {
	case err != nil:
		return err
	case h.Items == nil && t.Kind == "":
		return lacking("kind", text)
	case h.Items == nil && t.Kind == "List":
		return errors.New("the List has no items")
	case h.Items == nil:
		return d.readObject(e, text, t)
	case depth == maxListDepth:
		return errListDepth
	case h.Items[0] != '[' && h.Items[0] != 'n':
		return errors.New("items: must be a list")
	}
	e.listType = t
	return eachEntry(h.Items, func(_ string, item []byte) error {
		return d.readAny(e, item, typeOf(item, t), depth+1)
	})
}

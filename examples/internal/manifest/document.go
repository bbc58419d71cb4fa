package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

// maxListDepth bounds lists within lists, each level of which parses its text again.
const maxListDepth = 8

var (
	errNoKind   = errors.New("this is not a Kubernetes object: it has no kind")
	errItems    = errors.New("items: must be a list")
	errTwoKinds = errors.New("kind is given twice; is a --- missing between two objects?")
)

// document is an object or a list, which arrives member by member and item by item, as JSON.
type document struct {
	loader *Loader
	at     position
	depth  int // of the lists around it

	members []byte // all but the items, without braces
	hasKind bool
	isList  bool
	items   int
	// untyped holds the items that take their kind from the list's, which may come after them.
	untyped []item
}

type item struct {
	text []byte
	at   position
}

// header is what tells how to decode the rest.
type header struct {
	metav1.TypeMeta
	Items json.RawMessage `json:"items"`
}

func (d *document) addMember(key string, value []byte) error {
	if key == "kind" {
		if d.hasKind {
			return d.at.wrap(errTwoKinds)
		}
		d.hasKind = true
	}
	if len(d.members) > 0 {
		d.members = append(d.members, ',')
	}
	d.members = append(append(appendString(d.members, key), ':'), value...)
	if len(d.members) > maxObjectSize {
		return d.at.wrap(errObjectSize)
	}
	return nil
}

func (d *document) addItem(text []byte, line int) error {
	d.items++
	at := d.at
	if d.depth == 0 {
		at.item, at.line = d.items, line
	}
	var h header
	typed := kjson.UnmarshalCaseSensitivePreserveInts(text, &h) == nil && h.Kind != "" // addUntyped reports a fault
	switch {
	case d.items > maxObjects:
		return at.wrap(errObjects)
	case !typed:
		d.untyped = append(d.untyped, item{text, at})
		return nil
	case h.Items == nil:
		return d.loader.add(h.TypeMeta, text, at)
	case d.depth == maxListDepth:
		return at.wrap(fmt.Errorf("lists may be nested at most %d deep", maxListDepth))
	}
	return readNested(text, &document{loader: d.loader, at: at, depth: d.depth + 1})
}

func (d *document) finish() error {
	text := append(append([]byte{'{'}, d.members...), '}')
	var h header
	if _, err := decode(text, &h); err != nil {
		return d.at.wrap(err)
	}
	itemKind, namedList := strings.CutSuffix(h.Kind, "List")
	switch {
	case h.Kind == "List" && !d.isList:
		return d.at.wrap(errors.New("the List has no items"))
	case d.isList && (namedList || h.Kind == ""):
		return d.addUntyped(metav1.TypeMeta{APIVersion: h.APIVersion, Kind: itemKind})
	}
	return d.loader.add(h.TypeMeta, text, d.at)
}

func (d *document) addUntyped(itemType metav1.TypeMeta) error {
	for i, it := range d.untyped {
		if _, err := decode(it.text, &header{}); err != nil {
			return it.at.wrap(err)
		}
		if err := d.loader.add(itemType, it.text, it.at); err != nil {
			return err
		}
		d.untyped[i] = item{}
	}
	return nil
}

func appendString(dst []byte, s string) []byte {
	quoted, _ := json.Marshal(s) // A string always encodes.
	return append(dst, quoted...)
}

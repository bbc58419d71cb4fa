package instancetype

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
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/amount"
)

const (
	formatVersion = "1"
	maxFileSize   = 64 << 20
)

// Read reads a catalog file of at most 64 MiB, in the format that docs/catalog-format.md describes.
// The text is UTF-8, with or without a byte order mark. Unknown fields are ignored, and an unknown
// version is refused.
func Read(r io.Reader) (*Catalog, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	entries, err := splitTypes(text)
	if err != nil {
		return nil, err
	}
	types := make([]Type, len(entries))
	for i, entry := range entries {
		if types[i], err = decodeType(entry, field.NewPath(typesField).Index(i)); err != nil {
			return nil, err
		}
	}
	return NewCatalog(types)
}

// Write writes the catalog in the format that [Read] reads, one type to a line and sorted by name.
func (c *Catalog) Write(w io.Writer) error {
	if w == nil {
		return errors.New("the writer is nil")
	}
	text := fmt.Appendf(nil, `{"version":%s,%q:[`, formatVersion, typesField)
	for i, t := range c.Types() {
		line, err := json.Marshal(t)
		if err != nil {
			return fmt.Errorf("encoding %s: %w", t.Name, err)
		}
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(text, '\n'), line...)
	}
	_, err := w.Write(append(text, "\n]}\n"...))
	return err
}

func readText(r io.Reader) ([]byte, error) {
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	text, err := io.ReadAll(io.LimitReader(r, maxFileSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the catalog: %w", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("a catalog may have at most %d MiB", maxFileSize>>20)
	case !utf8.Valid(text):
		return nil, errors.New("the catalog is not UTF-8 text; if it was saved as UTF-16, save it as UTF-8")
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// splitTypes judges the version before anything else, since a later one may change any shape.
func splitTypes(text []byte) ([]json.RawMessage, error) {
	var file struct{ Version, InstanceTypes json.RawMessage }
	if err := decode(text, &file, nil); err != nil {
		return nil, err
	}
	if version := bytes.Trim(file.Version, `"`); file.Version != nil && string(version) != formatVersion {
		return nil, fmt.Errorf("version: catalog format %.40q is unknown; this release reads version %s", version, formatVersion)
	}
	path := field.NewPath(typesField)
	if file.InstanceTypes == nil {
		return nil, field.Required(path, "this is not a kubematch catalog")
	}
	return decodeList(file.InstanceTypes, maxTypes, path)
}

// decodeList stops at the limit, so that a long list of tiny items cannot fill memory.
func decodeList(text json.RawMessage, limit int, path *field.Path) ([]json.RawMessage, error) {
	if text == nil || string(text) == "null" {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('[') {
		return nil, fmt.Errorf("%s: must be a list", path)
	}
	var items []json.RawMessage
	for decoder.More() {
		if len(items) == limit {
			return nil, fmt.Errorf("%s: must have at most %d items", path, limit)
		}
		items = append(items, nil)
		if err := decoder.Decode(&items[len(items)-1]); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return items, nil
}

func decodeType(text json.RawMessage, path *field.Path) (Type, error) {
	var entry struct {
		Name        string                                  `json:"name"`
		Labels      map[string]string                       `json:"labels"`
		Capacity    map[corev1.ResourceName]json.RawMessage `json:"capacity"`
		Allocatable map[corev1.ResourceName]json.RawMessage `json:"allocatable"`
		Offerings   json.RawMessage                         `json:"offerings"`
	}
	err := decode(text, &entry, path)
	if err != nil {
		return Type{}, err
	}
	t := Type{Name: entry.Name, Labels: entry.Labels}
	if t.Capacity, err = decodeAmounts(entry.Capacity, path.Child("capacity")); err != nil {
		return Type{}, err
	}
	if t.Allocatable, err = decodeAmounts(entry.Allocatable, path.Child("allocatable")); err != nil {
		return Type{}, err
	}
	t.Offerings, err = decodeOfferings(entry.Offerings, path.Child("offerings"))
	return t, err
}

func decodeAmounts(texts map[corev1.ResourceName]json.RawMessage, path *field.Path) (corev1.ResourceList, error) {
	list := make(corev1.ResourceList, len(texts))
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		q, err := amount.Parse(string(bytes.Trim(texts[name], `"`)))
		if err != nil {
			return nil, fmt.Errorf("%s[%+q]: %w", path, name, err)
		}
		list[name] = q
	}
	return list, nil
}

func decodeOfferings(text json.RawMessage, path *field.Path) ([]Offering, error) {
	items, err := decodeList(text, maxDistinctNames, path)
	if err != nil {
		return nil, err
	}
	offerings := make([]Offering, len(items))
	for i, item := range items {
		if err := decode(item, &offerings[i], path.Index(i)); err != nil {
			return nil, err
		}
	}
	return offerings, nil
}

// decode is json.Unmarshal with errors in the file's terms, not Go's. A nil path is the whole file.
func decode[T any](text []byte, into *T, path *field.Path) error {
	err := json.Unmarshal(text, into)
	if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
		line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
		return fmt.Errorf("the catalog is not valid JSON: line %d: %w", line, err)
	}
	var mismatch *json.UnmarshalTypeError
	switch {
	case !errors.As(err, &mismatch):
		return err
	case path == nil:
		return fmt.Errorf("a catalog is a JSON object with the field %s, but this is a JSON %s", typesField, mismatch.Value)
	case mismatch.Field != "":
		path = path.Child(mismatch.Field)
	}
	return fmt.Errorf("%s: must be %s, but is a JSON %.40s", path, jsonKind(mismatch.Type), mismatch.Value)
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in quotes"
	case reflect.Float64:
		return "a finite number"
	case reflect.Bool:
		return "true or false"
	}
	return "an object"
}

type offeringJSON struct {
	Zone         string   `json:"zone,omitempty"`
	CapacityType string   `json:"capacityType,omitempty"`
	Price        *float64 `json:"price,omitempty"`
	Available    bool     `json:"available"`
}

// MarshalJSON leaves out a price that is unknown.
func (o Offering) MarshalJSON() ([]byte, error) {
	wire := offeringJSON{Zone: o.Zone, CapacityType: o.CapacityType, Available: o.Available}
	if !o.PriceUnknown {
		wire.Price = &o.Price
	}
	return json.Marshal(wire)
}

// UnmarshalJSON takes a missing price as unknown, and an offering as available unless it says not.
func (o *Offering) UnmarshalJSON(text []byte) error {
	if o == nil {
		return errors.New("cannot decode into a nil Offering")
	}
	wire := offeringJSON{Available: true}
	if err := json.Unmarshal(text, &wire); err != nil {
		return err
	}
	*o = Offering{Zone: wire.Zone, CapacityType: wire.CapacityType, PriceUnknown: wire.Price == nil, Available: wire.Available}
	if wire.Price != nil {
		o.Price = *wire.Price
	}
	return nil
}

package instancetype

import (
	"bytes"
	"cmp"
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

	"github.com/kubematch/kubematch/internal/api/amount"
)

const maxFileSize = 64 << 20

// version is that of the format. The second adds traits, zone IDs and reservations.
type version string

const (
	version1 version = "1"
	version2 version = "2"
)

// Read reads a catalog file of at most 64 MiB, in the format that docs/catalog-format.md describes.
// The text is UTF-8, with or without a byte order mark. Unknown fields are ignored, and an unknown
// version is refused.
func Read(r io.Reader) (*Catalog, error) {
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	v, entries, err := splitTypes(text)
	if err != nil {
		return nil, err
	}
	types := make([]Type, len(entries))
	for i, entry := range entries {
		types[i], err = v.decodeType(entry, field.NewPath(typesField).Index(i))
		if err != nil {
			return nil, err
		}
	}
	return NewCatalog(types)
}

// Write writes the catalog in the format that [Read] reads, one type to a line and sorted by name.
// It uses the oldest version of the format that holds all of the catalog.
func (c *Catalog) Write(w io.Writer) error {
	if w == nil {
		return errors.New("the writer is nil")
	}
	types, v := c.Types(), version1
	if slices.ContainsFunc(types, needsVersion2) {
		v = version2
	}
	text := fmt.Appendf(nil, `{"version":%s,%q:[`, v, typesField)
	for i, t := range types {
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

func needsVersion2(t Type) bool {
	return len(t.Traits) > 0 || slices.ContainsFunc(t.Offerings, func(o Offering) bool { return o.ZoneID != "" || o.ReservationID != "" })
}

// MarshalJSON encodes what [Catalog.Write] writes.
func (c *Catalog) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	err := c.Write(&text)
	return text.Bytes(), err
}

// UnmarshalJSON decodes what [Read] reads, into a catalog that is not yet shared.
func (c *Catalog) UnmarshalJSON(text []byte) error {
	switch {
	case c == nil:
		return errors.New("cannot decode into a nil Catalog")
	case string(text) == "null":
		return nil
	}
	decoded, err := Read(bytes.NewReader(text))
	if err != nil {
		return err
	}
	*c = *decoded
	return nil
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
func splitTypes(text []byte) (version, []json.RawMessage, error) {
	var file struct{ Version, InstanceTypes json.RawMessage }
	if err := decode(text, &file, nil); err != nil {
		return "", nil, err
	}
	v, path := version1, field.NewPath(typesField)
	if file.Version != nil {
		v = version(bytes.Trim(file.Version, `"`))
	}
	switch {
	case v != version1 && v != version2:
		return "", nil, fmt.Errorf("version: catalog format %.40q is unknown; this release reads versions %s and %s", v, version1, version2)
	case file.InstanceTypes == nil:
		return "", nil, field.Required(path, "this is not a kubematch catalog")
	}
	entries, err := decodeList(file.InstanceTypes, maxTypes, path)
	return v, entries, err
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

func (v version) decodeType(text json.RawMessage, path *field.Path) (Type, error) {
	var entry struct {
		Name        string                                  `json:"name"`
		Labels      map[string]string                       `json:"labels"`
		Capacity    map[corev1.ResourceName]json.RawMessage `json:"capacity"`
		Allocatable map[corev1.ResourceName]json.RawMessage `json:"allocatable"`
		Offerings   json.RawMessage                         `json:"offerings"`
		Traits      json.RawMessage                         `json:"traits"`
	}
	err := decode(text, &entry, path)
	if err != nil {
		return Type{}, err
	}
	t := Type{Name: entry.Name, Labels: entry.Labels}
	var errs [4]error
	t.Capacity, errs[0] = decodeAmounts(entry.Capacity, path.Child("capacity"))
	t.Allocatable, errs[1] = decodeAmounts(entry.Allocatable, path.Child("allocatable"))
	t.Offerings, errs[2] = v.decodeOfferings(entry.Offerings, path.Child("offerings"))
	if v != version1 && entry.Traits != nil {
		errs[3] = decode(entry.Traits, &t.Traits, path.Child("traits"))
	}
	return t, cmp.Or(errs[:]...)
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

func (v version) decodeOfferings(text json.RawMessage, path *field.Path) ([]Offering, error) {
	items, err := decodeList(text, maxDistinctNames, path)
	if err != nil {
		return nil, err
	}
	offerings := make([]Offering, len(items))
	for i, item := range items {
		var wire offeringJSON
		err := decode(item, &wire.offeringV1, path.Index(i))
		if err == nil && v != version1 {
			err = decode(item, &wire.offeringV2, path.Index(i))
		}
		if err != nil {
			return nil, err
		}
		offerings[i] = wire.offering()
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
	case reflect.Int:
		return "a whole number"
	case reflect.Bool:
		return "true or false"
	}
	return "an object"
}

package instancetype

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
)

const maxFileSize = 64 << 20

// version is that of the format. The second adds traits, zone IDs and reservations.
type version string

const (
	version1 version = "1"
	version2 version = "2"
)

// Read reads a catalog file of at most 64 MiB, in the format that docs/catalogs.md describes.
// The text is UTF-8, with or without a byte order mark. It refuses an unknown version, a misspelt
// field, and a field of a later version than the file's. Other unknown fields are ignored.
func Read(r io.Reader) (*Catalog, error) {
	text, err := jsonfile.Text(r, maxFileSize)
	if err != nil {
		return nil, err
	}
	var file map[string]json.RawMessage
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("this is not a kubematch catalog: %w", jsonfile.Reword(text, err))
	}
	// The version is judged before anything else, since a later one may change any shape.
	v, entries := version(cmp.Or(string(bytes.Trim(fieldOf(file, "version"), `"`)), string(version1))), fieldOf(file, typesField)
	if v != version1 && v != version2 {
		return nil, fmt.Errorf("version: catalog format %.40q is unknown; this release reads versions %s and %s", v, version1, version2)
	}
	if err := v.checkFields(file, fileFields); err != nil {
		return nil, err
	}
	var types []Type
	switch {
	case entries == nil:
		return nil, field.Required(field.NewPath(typesField), "this is not a kubematch catalog")
	case string(entries) != "null":
		err = jsonfile.Items(typesField, entries, func(entry json.RawMessage) error {
			if len(types) == maxTypes {
				return fmt.Errorf("a catalog may have at most %d types", maxTypes)
			}
			t, err := v.decodeType(entry)
			types = append(types, t)
			return err
		})
	}
	if err != nil {
		return nil, err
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

package instancetype

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/internal/label/spelling"
)

// fields holds the names that an object of the format has had from version 1 on, and from version 2 on.
type fields struct{ first, second []string }

var (
	fileFields     = fields{first: []string{"version", typesField}}
	typeFields     = fields{[]string{"name", "labels", "capacity", "allocatable", "offerings"}, []string{"traits"}}
	offeringFields = fields{[]string{"zone", "capacityType", "price", "available"}, []string{"zoneID", "reservationID", "reservationType", "reservationCapacity", "interruptible"}}
)

// fieldOf ignores case, as package json does.
func fieldOf(object map[string]json.RawMessage, name string) json.RawMessage {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if strings.EqualFold(key, name) {
			return object[key]
		}
	}
	return nil
}

// checkFields refuses an unknown field whose loss would change what the catalog sells.
func (v version) checkFields(object map[string]json.RawMessage, known fields) error {
	all := slices.Concat(known.first, known.second)
	for _, key := range slices.Sorted(maps.Keys(object)) {
		isKey := func(name string) bool { return strings.EqualFold(key, name) }
		switch meant, near := spelling.Nearest(key, all); {
		case v == version1 && slices.ContainsFunc(known.second, isKey):
			return fmt.Errorf(`%s is a field of version %s; add "version": %[2]s to the catalog`, key, version2)
		case near && fieldOf(object, meant) == nil:
			return fmt.Errorf("%q is no field of a catalog; did you mean %s?", key, meant)
		}
	}
	return nil
}

func (v version) checkTypeFields(text json.RawMessage) error {
	var entry map[string]json.RawMessage
	if err := json.Unmarshal(text, &entry); err != nil {
		return jsonfile.Reword(text, err)
	}
	offerings := fieldOf(entry, "offerings")
	if err := v.checkFields(entry, typeFields); err != nil || offerings == nil || string(offerings) == "null" {
		return err
	}
	return jsonfile.Items("offerings", offerings, func(o json.RawMessage) error {
		return cmp.Or(
			jsonfile.Item(o, func(named map[string]json.RawMessage) error { return v.checkFields(named, offeringFields) }),
			jsonfile.Item(o, func(offeringJSON) error { return nil }))
	})
}

type typeJSON struct {
	Name        string                                  `json:"name"`
	Labels      map[string]string                       `json:"labels"`
	Capacity    map[corev1.ResourceName]json.RawMessage `json:"capacity"`
	Allocatable map[corev1.ResourceName]json.RawMessage `json:"allocatable"`
	Offerings   []offeringJSON                          `json:"offerings"`
	Traits      map[string]string                       `json:"traits"`
}

// decodeType looks at the names of the fields only if a strict decoder or the version objects, as that is slow.
func (v version) decodeType(text json.RawMessage) (t Type, err error) {
	var entry typeJSON
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	objection := strict.Decode(&entry)
	if len(entry.Offerings) > maxDistinctNames {
		return Type{}, fmt.Errorf("offerings: must have at most %d items", maxDistinctNames)
	}
	later := entry.Traits != nil || slices.ContainsFunc(entry.Offerings, func(o offeringJSON) bool { return o.offeringV2 != offeringV2{} })
	if objection != nil || later && v == version1 {
		if err := cmp.Or(v.checkTypeFields(text), jsonfile.Reword(text, json.Unmarshal(text, &entry))); err != nil {
			return Type{}, err
		}
	}
	t = Type{Name: entry.Name, Labels: entry.Labels, Traits: entry.Traits, Offerings: make([]Offering, len(entry.Offerings))}
	for i := range entry.Offerings {
		t.Offerings[i] = entry.Offerings[i].offering()
	}
	var errs [2]error
	t.Capacity, errs[0] = jsonfile.Amounts("capacity", entry.Capacity)
	t.Allocatable, errs[1] = jsonfile.Amounts("allocatable", entry.Allocatable)
	return t, cmp.Or(errs[:]...)
}

package expr

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// Name is the full name of an attribute or a capacity. The zero Name stands for all of them.
type Name struct {
	Capacity   bool
	Domain, ID string
}

// AttributeName reads a name, whose domain is the driver if it has none.
func AttributeName(driver string, name resourcev1.QualifiedName) Name {
	if domain, id, ok := strings.Cut(string(name), "/"); ok {
		return Name{Domain: domain, ID: id}
	}
	return Name{Domain: driver, ID: string(name)}
}

// Names returns the names of a device's attributes, and then of its capacities, each sorted.
func Names(driver string, d *resourcev1.Device) []Name {
	names := make([]Name, 0, len(d.Attributes)+len(d.Capacity))
	for _, key := range slices.Sorted(maps.Keys(d.Attributes)) {
		names = append(names, AttributeName(driver, key))
	}
	for _, key := range slices.Sorted(maps.Keys(d.Capacity)) {
		name := AttributeName(driver, key)
		name.Capacity = true
		names = append(names, name)
	}
	return names
}

// Lookup finds a name among a device's attributes or capacities.
func Lookup[T any](values map[resourcev1.QualifiedName]T, driver string, name Name) (T, bool) {
	value, ok := values[resourcev1.QualifiedName(name.Domain+"/"+name.ID)]
	if !ok && name.Domain == driver && !strings.Contains(name.ID, "/") {
		value, ok = values[resourcev1.QualifiedName(name.ID)]
	}
	return value, ok
}

// CheckAttributes fails on an attribute that cannot be read. The scheduler does so whether or not
// the expression reads it.
func CheckAttributes(d *resourcev1.Device) error {
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		if err, failed := attributeValue(d.Attributes[name]).(*types.Err); failed {
			return fmt.Errorf("attribute %s: %w", name, err.Unwrap())
		}
	}
	return nil
}

func attributeValue(a resourcev1.DeviceAttribute) ref.Val {
	switch {
	case a.IntValue != nil:
		return types.Int(*a.IntValue)
	case a.BoolValue != nil:
		return types.Bool(*a.BoolValue)
	case a.StringValue != nil:
		return types.String(*a.StringValue)
	case a.VersionValue != nil:
		return newSemver(*a.VersionValue, false)
	default:
		return types.WrapErr(unsupported("a value other than one int, bool, string or version"))
	}
}

var deviceType = types.NewObjectType("kubernetes.DRADevice")

// deviceProvider adds the type of the variable device to a provider.
type deviceProvider struct{ types.Provider }

func (p deviceProvider) FindStructType(name string) (*types.Type, bool) {
	if name != deviceType.TypeName() {
		return p.Provider.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(deviceType), true
}

func (p deviceProvider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	if name != deviceType.TypeName() {
		return p.Provider.FindStructFieldType(name, field)
	}
	byName := func(t *types.Type) *types.Type {
		return types.NewMapType(types.StringType, types.NewMapType(types.StringType, t))
	}
	switch field {
	case "driver":
		return &types.FieldType{Type: types.StringType}, true
	case "allowMultipleAllocations":
		return &types.FieldType{Type: types.BoolType}, true
	case "attributes":
		return &types.FieldType{Type: byName(types.AnyType)}, true
	case "capacity":
		return &types.FieldType{Type: byName(quantityType)}, true
	default:
		return nil, false
	}
}

func deviceValue(driver string, d *resourcev1.Device, read func(Name)) map[string]any {
	s := &source{driver, d, read}
	return map[string]any{
		"driver":                   driver,
		"allowMultipleAllocations": d.AllowMultipleAllocations != nil && *d.AllowMultipleAllocations,
		"attributes":               &nameMap{source: s, ofDomains: true},
		"capacity":                 &nameMap{source: s, ofDomains: true, prefix: Name{Capacity: true}},
	}
}

type source struct {
	driver string
	device *resourcev1.Device
	read   func(Name)
}

// nameMap is device.attributes or device.capacity, or one domain of either. It reports what is read.
type nameMap struct {
	*source
	prefix    Name
	ofDomains bool
}

func (m *nameMap) Find(key ref.Val) (ref.Val, bool) {
	text, ok := key.(types.String)
	switch {
	case m.ofDomains && ok:
		// A domain that the device lacks is an empty map.
		return &nameMap{source: m.source, prefix: Name{Capacity: m.prefix.Capacity, Domain: string(text)}}, true
	case m.ofDomains:
		return types.NewRefValMap(types.DefaultTypeAdapter, nil), true
	case !ok:
		return nil, false
	}
	name := m.prefix
	name.ID = string(text)
	m.read(name)
	if name.Capacity {
		capacity, found := Lookup(m.device.Capacity, m.driver, name)
		if found {
			return quantity{amount: amount.Tame(capacity.Value)}, true
		}
	} else if attribute, found := Lookup(m.device.Attributes, m.driver, name); found {
		return attributeValue(attribute), true
	}
	return nil, false
}

func (m *nameMap) Contains(key ref.Val) ref.Val {
	if m.ofDomains {
		return m.whole().Contains(key)
	}
	_, found := m.Find(key)
	return types.Bool(found)
}

// keys returns the keys in order, so that a comprehension always gives the same result.
func (m *nameMap) keys() []string {
	m.read(Name{})
	var keys []string
	for _, name := range Names(m.driver, m.device) {
		switch {
		case name.Capacity != m.prefix.Capacity:
		case m.ofDomains:
			keys = append(keys, name.Domain)
		case name.Domain == m.prefix.Domain:
			keys = append(keys, name.ID)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// whole returns m as an ordinary map, for whatever looks at more than one key.
func (m *nameMap) whole() traits.Mapper {
	entries := map[ref.Val]ref.Val{}
	for _, key := range m.keys() {
		entries[types.String(key)], _ = m.Find(types.String(key))
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

func (m *nameMap) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, m.keys()).Iterator()
}

func (m *nameMap) Get(key ref.Val) ref.Val                     { return m.whole().Get(key) }
func (m *nameMap) Size() ref.Val                               { return types.Int(len(m.keys())) }
func (m *nameMap) IsZeroValue() bool                           { return !m.ofDomains && len(m.keys()) == 0 }
func (m *nameMap) Equal(other ref.Val) ref.Val                 { return m.whole().Equal(other) }
func (m *nameMap) ConvertToNative(t reflect.Type) (any, error) { return m.whole().ConvertToNative(t) }
func (m *nameMap) ConvertToType(t ref.Type) ref.Val            { return convertToType(m, t) }
func (m *nameMap) Type() ref.Type                              { return types.MapType }
func (m *nameMap) Value() any                                  { return m }

// convertToType gives what type(value) asks for, and refuses any real conversion.
func convertToType(value ref.Val, to ref.Type) ref.Val {
	switch to {
	case value.Type():
		return value
	case types.TypeType:
		return value.Type().(ref.Val)
	default:
		return types.NewErr("type conversion error from '%s' to '%s'", value.Type().TypeName(), to.TypeName())
	}
}

func cannotConvert(value ref.Val, to reflect.Type) error {
	return fmt.Errorf("type conversion error from '%s' to '%v'", value.Type().TypeName(), to)
}

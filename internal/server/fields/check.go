package fields

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

// Findings is what the fields of a written object show.
type Findings struct {
	// Unknown holds the fields that the release lacks, for which the server refuses the object.
	Unknown []Unknown
	// NotChecked names the fields that the release may have, and that no rule has looked at.
	NotChecked []reason.Reason
}

// Unknown is a field that the release lacks.
type Unknown struct {
	Path, Pointer string
	Value         any
	// Meant is the field of the same object that it is a typo of, if any, and MeantPointer its place.
	Meant, MeantPointer string
}

// Check looks at each field of an object's JSON content, or of a part of it at a path. like is a value
// of its Go type.
func Check[T any](content map[string]any, like T, at *fieldpath.Path, r release.Release) Findings {
	t := reflect.Indirect(reflect.ValueOf(like)).Type()
	// Of the kinds that share a name with a class, only those of a pod's own API group are meant by it.
	_, classed := table[t.Name()]
	c := checker{release: r}
	c.walk(content, t, at, classed && !strings.Contains(t.PkgPath(), "/resource/"))
	return c.Findings
}

type checker struct {
	Findings
	release release.Release
}

// walk checks a value. classed says that each of its fields must be in the table.
func (c *checker) walk(value any, t reflect.Type, at *fieldpath.Path, classed bool) {
	t = indirect(t)
	switch value := value.(type) {
	case []any:
		for i := 0; i < len(value) && t.Kind() == reflect.Slice; i++ {
			c.walk(value[i], t.Elem(), at.Index(i), classed)
		}
	case map[string]any:
		if t.Kind() == reflect.Struct && !decodesItself(t) {
			c.members(value, t, at, classed)
			return
		}
		if t.Kind() == reflect.Map && t.Elem().Kind() == reflect.Struct {
			for _, key := range slices.Sorted(maps.Keys(value)) {
				c.walk(value[key], t.Elem(), at.Key(key), classed)
			}
		}
	}
}

func (c *checker) members(content map[string]any, t reflect.Type, at *fieldpath.Path, classed bool) {
	types := fieldsOf(t)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		info, here := infos()[member{t.Name(), name}], at.Child(name)
		fieldType, linked := types[name]
		switch mayHave := !c.release.Known() || c.release == (release.Release{}) && info.added > 0; {
		case !mayHave && (!c.release.AtLeast(info.added) || !linked && info.added == 0):
			c.noteUnknown(content, name, types, at)
		case content[name] == nil, name == "status", info.class == inert && !linked:
		case !classed && (linked || info.added > 0), info.class == inert, infos()[member{t.Name(), "*"}].class == inert:
			if linked {
				c.walk(content[name], fieldType, here, false)
			}
		case info.class == checked && c.release.AtLeast(info.added):
			if linked {
				c.walk(content[name], fieldType, here, true)
			}
		default:
			c.NotChecked = append(c.NotChecked, reason.Reason{Code: reason.NotChecked, Field: here.String(), Subject: "the field " + name})
		}
	}
}

func (c *checker) noteUnknown(content map[string]any, name string, types map[string]reflect.Type, at *fieldpath.Path) {
	u := Unknown{Path: at.Child(name).String(), Pointer: at.Child(name).Pointer(), Value: content[name]}
	if meant, near := spelling.Nearest(name, slices.Sorted(maps.Keys(types))); near && content[meant] == nil {
		u.Meant, u.MeantPointer = meant, at.Child(meant).Pointer()
	}
	c.Unknown = append(c.Unknown, u)
}

type class uint8

const (
	unclassed class = iota
	checked
	inert
	unchecked
)

// member is a field of a Go type.
type member struct{ of, name string }

// info is what the tables say of a field.
type info struct {
	class class
	added int
}

var infos = sync.OnceValue(func() map[member]info {
	all := map[member]info{}
	for of, c := range table {
		for class, names := range map[class]string{checked: c.checked, inert: c.inert, unchecked: c.unchecked} {
			for name := range strings.FieldsSeq(names) {
				all[member{of, name}] = info{class: class}
			}
		}
	}
	for minor, names := range added {
		for qualified := range strings.FieldsSeq(names) {
			of, name, _ := strings.Cut(qualified, ".")
			all[member{of, name}] = info{all[member{of, name}].class, minor}
		}
	}
	return all
})

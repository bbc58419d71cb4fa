// Package fieldpath names the fields of an object while it is checked.
package fieldpath

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Path is the path of a field. Unlike a [field.Path] it stays on the stack, so a valid object costs no
// memory to check, and it can be written as a JSON pointer. Nil is the object itself.
type Path struct {
	parent *Path
	name   string
	index  int
	step   step
}

type step uint8

const (
	child step = iota
	index
	key
)

// New returns the path of a field of the object itself.
func New(name string) *Path { return &Path{name: name} }

// Child returns the path of a member.
func (p *Path) Child(name string) *Path { return &Path{parent: p, name: name} }

// Index returns the path of a list's item.
func (p *Path) Index(i int) *Path { return &Path{parent: p, index: i, step: index} }

// Key returns the path of a map's entry.
func (p *Path) Key(name string) *Path { return &Path{parent: p, name: name, step: key} }

// String writes the path as the API server does.
func (p *Path) String() string { return strings.TrimPrefix(string(p.appendText(nil)), ".") }

// Field returns the path for apimachinery's helpers.
func (p *Path) Field() *field.Path { return field.NewPath(p.String()) }

func (p *Path) appendText(text []byte) []byte {
	if p == nil {
		return text
	}
	text = p.parent.appendText(text)
	switch p.step {
	case index:
		return append(strconv.AppendInt(append(text, '['), int64(p.index), 10), ']')
	case key:
		return append(append(append(text, '['), p.name...), ']')
	}
	return append(append(text, '.'), p.name...)
}

// Pointer writes the path as a JSON pointer (RFC 6901).
func (p *Path) Pointer() string {
	if p == nil {
		return ""
	}
	if p.step == index {
		return p.parent.Pointer() + "/" + strconv.Itoa(p.index)
	}
	// The copy keeps the path from escaping to the heap.
	return p.parent.Pointer() + "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(string([]byte(p.name)))
}

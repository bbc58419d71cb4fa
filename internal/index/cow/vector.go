// Package cow has a vector and a map that are copied on write, a page at a time, and that give
// memory back as they shrink. Nothing in it locks; its users do.
//
// Fork returns a copy in constant time. The original must not be written afterwards, and may then be
// read and forked from any goroutine. To go on writing to both, fork twice.
//
// An element whose pointer type has a method Fork, returning the element's type, is forked when its
// page is copied. So these containers nest. Anything else that an element points to is shared, and
// must not change.
//
// A pointer to an element is valid until the next write. Zero values are empty and ready to use.
package cow

import (
	"iter"
	"math/bits"
	"slices"
	"unsafe"
)

// pageBytes bounds what one write copies.
const pageBytes = 2048

// Vector is a list with access by position.
type Vector[T any] struct {
	pages    [][]T  // all full
	owned    []bool // by page; nil while even the list of pages is shared
	tail     []T    // the last page, apart so that a short vector is one slice
	ownsTail bool
}

// pageShift returns the logarithm of a page's length, which is at least 8. The compiler reduces it to a constant.
func pageShift[T any]() int {
	return bits.Len(uint(pageBytes/2/max(unsafe.Sizeof(*new(T)), 1)) | 4)
}

// Fork returns a copy that shares v's storage.
func (v *Vector[T]) Fork() Vector[T] { return Vector[T]{pages: v.pages, tail: v.tail} }

// Len returns the number of elements.
func (v *Vector[T]) Len() int { return len(v.pages)<<pageShift[T]() + len(v.tail) }

// At returns an element.
func (v *Vector[T]) At(i int) T { return *v.Ref(i) }

// Ref returns an element for reading.
func (v *Vector[T]) Ref(i int) *T {
	shift := pageShift[T]()
	if page := i >> shift; uint(page) < uint(len(v.pages)) {
		return &v.pages[page][i&(1<<shift-1)]
	}
	return &v.tail[i-len(v.pages)<<shift]
}

// from returns the rest of the page that has position i.
func (v *Vector[T]) from(i int) []T {
	shift := pageShift[T]()
	if page := i >> shift; page < len(v.pages) {
		return v.pages[page][i&(1<<shift-1):]
	}
	return v.tail[i-len(v.pages)<<shift:]
}

// Edit returns an element for writing.
func (v *Vector[T]) Edit(i int) *T {
	page := i >> pageShift[T]()
	if page >= len(v.pages) {
		v.ownTail()
		return v.Ref(i)
	}
	v.ownPages()
	if !v.owned[page] {
		v.pages[page], v.owned[page] = forkPage(v.pages[page]), true
	}
	return v.Ref(i)
}

// All yields the positions and the elements, for reading.
func (v *Vector[T]) All() iter.Seq2[int, *T] {
	return func(yield func(int, *T) bool) {
		for i := range v.Len() {
			if !yield(i, v.Ref(i)) {
				return
			}
		}
	}
}

// Append adds an element at the end.
func (v *Vector[T]) Append(element T) {
	if size := 1 << pageShift[T](); len(v.tail) == size {
		v.ownPages()
		v.pages, v.owned = append(v.pages, v.tail), append(v.owned, v.ownsTail)
		v.tail, v.ownsTail = make([]T, 0, size), true
	}
	v.ownTail()
	v.tail = append(v.tail, element)
}

// SwapDelete removes an element by moving the last one into its place.
func (v *Vector[T]) SwapDelete(i int) {
	last := v.Edit(v.Len() - 1)
	*v.Edit(i) = *last
	*last = *new(T)
	v.tail = v.tail[:len(v.tail)-1]
	if len(v.tail) > 0 {
		return
	}
	if len(v.pages) == 0 {
		*v = Vector[T]{}
		return
	}
	v.ownPages()
	end := len(v.pages) - 1
	v.tail, v.ownsTail = v.pages[end], v.owned[end]
	v.pages[end] = nil
	v.pages, v.owned = Shrink(v.pages[:end]), Shrink(v.owned[:end])
}

func (v *Vector[T]) ownPages() {
	if v.owned == nil {
		v.pages, v.owned = slices.Clone(v.pages), make([]bool, len(v.pages))
	}
}

func (v *Vector[T]) ownTail() {
	if !v.ownsTail {
		v.tail, v.ownsTail = forkPage(v.tail), true
	}
}

type forker[T any] interface{ Fork() T }

func forkPage[T any](page []T) []T {
	page = slices.Clone(page)
	if _, nested := any((*T)(nil)).(forker[T]); nested {
		for i := range page {
			page[i] = any(&page[i]).(forker[T]).Fork()
		}
	}
	return page
}

// Shrink returns s, in a smaller array if most of its own is unused.
func Shrink[S ~[]E, E any](s S) S {
	if cap(s) > 16 && len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}

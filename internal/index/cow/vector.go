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

// chunkPages is the number of pages in a chunk. With one list of all pages, the first write to a fork of a
// long vector would copy far more of that list than of its elements.
const chunkPages = 32

// Vector is a list with access by position.
type Vector[T any] struct {
	chunks []chunkRef[T]
	paged  int // the number of elements in the chunks, whose pages are all full
	tail   []T // the last page, apart so that a short vector is one slice

	ownsChunks, ownsTail bool
}

type chunkRef[T any] struct {
	*chunk[T]
	ownsChunk bool // means nothing while the list of chunks is shared
}

type chunk[T any] struct {
	pages [chunkPages][]T
	owned [chunkPages]bool
}

// pageShift returns the logarithm of a page's length, which is at least 8. The compiler reduces it to a constant.
func pageShift[T any]() int {
	return bits.Len(uint(pageBytes/2/max(unsafe.Sizeof(*new(T)), 1)) | 4)
}

// Fork returns a copy that shares v's storage.
func (v *Vector[T]) Fork() Vector[T] {
	return Vector[T]{chunks: v.chunks, paged: v.paged, tail: v.tail}
}

// Len returns the number of elements.
func (v *Vector[T]) Len() int { return v.paged + len(v.tail) }

// At returns an element.
func (v *Vector[T]) At(i int) T { return *v.Ref(i) }

// Ref returns an element for reading.
func (v *Vector[T]) Ref(i int) *T {
	if i >= v.paged {
		return &v.tail[i-v.paged]
	}
	shift := pageShift[T]()
	page := uint(i) >> shift
	return &v.chunks[page/chunkPages].pages[page%chunkPages][i&(1<<shift-1)]
}

// Edit returns an element for writing.
func (v *Vector[T]) Edit(i int) *T {
	if i >= v.paged {
		v.ownTail()
		return &v.tail[i-v.paged]
	}
	c, page := v.ownChunk(i)
	if !c.owned[page] {
		c.pages[page], c.owned[page] = forkPage(c.pages[page]), true
	}
	return &c.pages[page][i&(1<<pageShift[T]()-1)]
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
		c, page := v.ownChunk(v.paged)
		c.pages[page], c.owned[page] = v.tail, v.ownsTail
		v.paged += size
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
	if v.paged == 0 {
		*v = Vector[T]{}
		return
	}
	v.paged -= 1 << pageShift[T]()
	c, page := v.ownChunk(v.paged)
	v.tail, v.ownsTail, c.pages[page] = c.pages[page], c.owned[page], nil
	if page == 0 {
		end := len(v.chunks) - 1
		v.chunks = Shrink(slices.Delete(v.chunks, end, end+1))
	}
}

// ownChunk returns, for writing, the chunk that has a position or is to have it, and the page in that.
func (v *Vector[T]) ownChunk(i int) (c *chunk[T], page uint) {
	if !v.ownsChunks {
		v.chunks, v.ownsChunks = slices.Clone(v.chunks), true
		for at := range v.chunks {
			v.chunks[at].ownsChunk = false
		}
	}
	page = uint(i) >> pageShift[T]()
	at := int(page / chunkPages)
	switch {
	case at == len(v.chunks):
		v.chunks = append(v.chunks, chunkRef[T]{new(chunk[T]), true})
	case !v.chunks[at].ownsChunk:
		v.chunks[at] = chunkRef[T]{&chunk[T]{pages: v.chunks[at].pages}, true}
	}
	return v.chunks[at].chunk, page % chunkPages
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

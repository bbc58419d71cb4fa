package manifest

import (
	"fmt"
	"runtime"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// jobSize is how much text one goroutine decodes.
const jobSize = 256 << 10

// piece is text that can be decoded alone. The items of a list come before the rest of its document.
type piece struct {
	text []byte
	line int
	// err, if set, is why the file could be cut no further.
	err error

	// A piece of JSON is a document, or one item.
	isItem   bool
	listType metav1.TypeMeta // for an item that names none

	// A piece of YAML is a document, or some of its items under the lines that open it.
	isYAML    bool
	itemLines []int
	continues bool
}

// collector has the pieces of one file decoded in parallel, and takes in the results in order.
type collector struct {
	loader *Loader
	name   string

	job     []piece
	size    int
	running []chan []*entry

	documents, items int // how many are finished
	// untyped holds the items that take their kind from the list's, which may come after them.
	untyped []untypedItem
}

type untypedItem struct {
	text []byte
	at   position
}

func (c *collector) add(p piece) error {
	c.job, c.size = append(c.job, p), c.size+len(p.text)
	if p.err != nil {
		return c.finish()
	}
	if c.size < jobSize {
		return nil
	}
	c.start()
	return c.waitUntil(2 * runtime.GOMAXPROCS(0))
}

func (c *collector) finish() error {
	c.start()
	return c.waitUntil(0)
}

func (c *collector) start() {
	job, done := c.job, make(chan []*entry, 1)
	go func() { done <- decodeAll(c.loader.typed, job...) }()
	c.job, c.size, c.running = nil, 0, append(c.running, done)
}

func (c *collector) waitUntil(running int) error {
	for len(c.running) > running {
		entries := <-c.running[0]
		c.running = c.running[1:]
		for _, e := range entries {
			if err := c.accept(e); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) accept(e *entry) error {
	at := position{file: c.name, document: c.documents + 1, line: e.line}
	if e.isItem {
		c.items++
		at.item = c.items
	}
	if c.items > maxObjects {
		return at.wrap(errObjects)
	}
	if err := c.loader.add(e, at); err != nil {
		return err
	}
	if e.untyped != nil {
		c.untyped = append(c.untyped, untypedItem{e.untyped, at})
	}
	if e.isItem {
		return nil
	}
	c.documents, c.items = c.documents+1, 0
	return c.acceptUntyped(e.listType)
}

func (c *collector) acceptUntyped(listType metav1.TypeMeta) error {
	for i, item := range c.untyped {
		e := decodeAll(c.loader.typed, piece{text: item.text, isItem: true, listType: listType})[0]
		switch {
		case e.untyped != nil && listType.Kind == "":
			return item.at.wrap(fmt.Errorf("%w: neither it nor its list has a kind", errNoObject))
		case e.untyped != nil:
			return item.at.wrap(lacking("kind", item.text))
		}
		if err := c.loader.add(e, item.at); err != nil {
			return err
		}
		c.untyped[i] = untypedItem{}
	}
	c.untyped = nil
	return nil
}

package manifest

import (
	"fmt"
	"io"
)

// The limits on input. The API server takes objects of at most 3 MiB, and a cluster has at most
// 150,000 pods.
const (
	maxFileSize   = 4 << 30
	maxObjectSize = 8 << 20
	maxObjects    = 1_000_000
	maxDepth      = 200
	// maxListDepth bounds lists within lists, each level of which parses its text again.
	maxListDepth = 8
	// maxEntries bounds the mappings in the lists of one object: its containers, their variables, and so on.
	maxEntries = 20_000
)

// Aliases multiply text, and the two bytes {} may become a whole Container. So each piece of input
// may expand to a multiple of its size, and all of them together by maxExcess more.
const (
	expansion = 10
	maxExcess = 16 << 20
	entrySize = 400 // what a mapping in a list counts as
)

var (
	errFileSize   = fmt.Errorf("a file may have at most %d GiB", maxFileSize>>30)
	errObjectSize = fmt.Errorf("an object may have at most %d MiB, with its aliases expanded; a longer list must be JSON or block-style YAML", maxObjectSize>>20)
	errObjects    = fmt.Errorf("the input may hold at most %d objects", maxObjects)
	errDepth      = fmt.Errorf("values may be nested at most %d deep", maxDepth)
	errListDepth  = fmt.Errorf("lists may be nested at most %d deep", maxListDepth)
	errEntries    = fmt.Errorf("the lists of an object may hold at most %d mappings", maxEntries)
	errExpansion  = fmt.Errorf("with its aliases expanded, and %d bytes for each mapping in a list, the input may grow to at most %d times its size and %d MiB more",
		entrySize, expansion, maxExcess>>20)
)

// cappedReader is an io.LimitedReader that fails at its limit, where that one pretends to end.
type cappedReader struct {
	r    io.Reader
	left int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	if c.left < 0 {
		return 0, errFileSize
	}
	n, err := c.r.Read(p[:min(int64(len(p)), c.left+1)])
	c.left -= int64(n)
	return n, err
}

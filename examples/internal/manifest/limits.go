package manifest

import (
	"bytes"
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

// shape is what must be known of an object's JSON before it is safe to decode.
type shape struct {
	entries int // mappings in lists
	// hugeNumber is set for a value such as 1e-999999999, on which a Quantity would spend minutes.
	hugeNumber bool
}

func measure(text []byte) (s shape, err error) {
	var inList [maxDepth + 1]bool
	depth := 0
	for i := 0; i < len(text); i++ {
		switch b := text[i]; b {
		case ' ', '\n', ':', ',':
		case '{', '[':
			if depth == maxDepth {
				return s, errDepth
			}
			if b == '{' && inList[depth] {
				s.entries++
			}
			depth++
			inList[depth] = b == '['
		case '}', ']':
			depth = max(depth-1, 0)
		case '"':
			length := stringLength(text[i+1:])
			s.hugeNumber = s.hugeNumber || isHugeNumber(bytes.TrimSpace(text[i+1:][:length]))
			i += length + 1
		default:
			length := numberLength(text[i:])
			s.hugeNumber = s.hugeNumber || isHugeNumber(text[i:][:length])
			i += max(length-1, 0)
		}
	}
	return s, nil
}

// stringLength returns how much of the text comes before the quote that closes a JSON string.
func stringLength(text []byte) int {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			return i
		case '\\':
			i++
		}
	}
	return len(text)
}

func numberLength(text []byte) int {
	for i, b := range text {
		if (b < '0' || b > '9') && b != '.' && b != '+' && b != '-' && b != 'e' && b != 'E' {
			return i
		}
	}
	return len(text)
}

func isHugeNumber(word []byte) bool {
	const longMantissa, longExponent = 100, 3
	length := numberLength(word)
	if length > longMantissa || length < len(word) {
		return length > longMantissa
	}
	e := bytes.LastIndexAny(word, "eE")
	return e >= 0 && length-e > longExponent
}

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

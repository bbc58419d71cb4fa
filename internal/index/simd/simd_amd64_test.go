//go:build !purego && !race

package simd

import "testing"

func TestAnOlderProcessorGetsPlainGo(t *testing.T) {
	defer func(detected bool) { hasAVX2 = detected }(hasAVX2)
	hasAVX2 = false
	TestKernelsAgreeWithPlainGo(t)
}

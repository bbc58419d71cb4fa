//go:build !purego && !race

package simd

// hasAVX2 is read by the assembly, which goes to the plain functions without it.
var hasAVX2 = detectAVX2()

// detectAVX2 reports whether the processor has AVX2 and POPCNT, and the system saves their registers.
func detectAVX2() bool

//go:noescape
func and(dst, src []uint64)

//go:noescape
func andNot(dst, src []uint64)

//go:noescape
func or(dst, src []uint64)

//go:noescape
func count(words []uint64) int

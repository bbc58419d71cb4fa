//go:build !amd64 || purego || race

package simd

func and(dst, src []uint64)    { plainAnd(dst, src) }
func andNot(dst, src []uint64) { plainAndNot(dst, src) }
func or(dst, src []uint64)     { plainOr(dst, src) }
func count(words []uint64) int { return plainCount(words) }

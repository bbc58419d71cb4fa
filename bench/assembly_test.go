//go:build unix && amd64 && !purego && !race

package bench_test

import (
	"testing"
	_ "unsafe"

	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/internal/testing/scene"
)

// The build tag purego would be no fair comparison, as it also changes which values escape to the heap.
//
//go:linkname hasAVX2 github.com/kubematch/kubematch/internal/index/simd.hasAVX2
var hasAVX2 bool

// BenchmarkAssembly sets a whole Check on 5,000 nodes beside the same with the vector instructions off.
func BenchmarkAssembly(b *testing.B) {
	if !hasAVX2 {
		b.Skip("the processor has no AVX2")
	}
	defer func() { hasAVX2 = true }()
	s := scene.New(5000)
	cluster, pods := s.Cluster(b), s.Pending(scene.Plain)
	check := func(vectors bool) func(int) int {
		return func(i int) int {
			hasAVX2 = vectors
			return cluster.Check(pods[i%len(pods)]).Count()
		}
	}
	race.Run(b, "Check", len(pods), check(false), check(true))
}

package bench_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/simulate"
)

// BenchmarkMemory has 1,000 nodes and 30,000 pods that share no memory, as those of an informer do not. It
// reports what each structure adds beside those objects, and what it keeps alive once they are gone.
func BenchmarkMemory(b *testing.B) {
	for _, row := range []struct {
		name  string
		build func(b *testing.B, s *scene.Scene) any
	}{
		{"Index", func(_ *testing.B, s *scene.Scene) any { return indexOf(s.Pods) }},
		{"Cluster", func(b *testing.B, s *scene.Scene) any { b.Helper(); return s.Cluster(b) }},
		{"World", func(b *testing.B, s *scene.Scene) any {
			b.Helper()
			world, err := simulate.New(simulate.Config{}, s.Objects()...)
			require.NoError(b, err)
			return world
		}},
	} {
		b.Run(row.name, func(b *testing.B) {
			for b.Loop() {
				empty, s := liveHeap(), scene.New(1000)
				s.Nodes, s.Pods = scene.Decoded(s.Nodes), scene.Decoded(s.Pods)
				objects := liveHeap()
				built := row.build(b, s)
				b.ReportMetric((liveHeap()-objects)/mebibyte, "MiB-beside")
				runtime.KeepAlive(s)
				b.ReportMetric((liveHeap()-empty)/mebibyte, "MiB-alone")
				runtime.KeepAlive(built)
				b.ReportMetric((objects-empty)/mebibyte, "MiB-objects")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

// Package bench_test times each call of the library alone, on objects as large as real ones.
package bench_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/selector"
)

const mebibyte = 1 << 20

// timeCall runs one sub-benchmark, with its allocations.
func timeCall(b *testing.B, name string, call func()) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			call()
		}
	})
}

// liveHeap returns the bytes in use. It collects twice, as a sync.Pool outlives one collection.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func parseSelector(b *testing.B, text string) selector.Selector {
	b.Helper()
	s, err := selector.Parse(text)
	require.NoError(b, err)
	return s
}

func newPod(app string, rules ...pt.Rule) *corev1.Pod {
	return scene.Pod("squad-0", app, "cpu=250m memory=512Mi", rules...)
}

// choosyPod has a term of three expressions, which about a third of the nodes meet.
func choosyPod() *corev1.Pod {
	return newPod("web", pt.Requires(pt.Zone+" In eu-west-1a eu-west-1b", scene.AWS+"category NotIn r", scene.AWS+"generation Gt 5"))
}

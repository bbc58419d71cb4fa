package bench_test

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/bench/internal/objects"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/taint"
)

func BenchmarkLimits(b *testing.B) {
	written := objects.LimitRange()
	ranges := limits.Compile(written)
	b.Run("Compile", func(b *testing.B) {
		for b.Loop() {
			limits.Compile(written)
		}
	})
	for name, pod := range map[string]*corev1.Pod{"stated": objects.SubmittedPod(true), "defaulted": objects.SubmittedPod(false)} {
		b.Run("DeepCopy/"+name, func(b *testing.B) {
			for b.Loop() {
				pod.DeepCopy()
			}
		})
		b.Run("Admit/"+name, func(b *testing.B) {
			for b.Loop() {
				if _, err := ranges.Admit(pod); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	pod := objects.SubmittedPod(true)
	b.Run("Resize", func(b *testing.B) {
		requests := map[string]corev1.ResourceList{"app": {"cpu": resource.MustParse("3"), "memory": resource.MustParse("1Gi")}}
		for b.Loop() {
			if _, err := ranges.Resize(pod, requests); err != nil {
				b.Fatal(err)
			}
		}
	})
	timeCall(b, "CheckBounds", func() { _ = ranges.CheckBounds(pod) })
	for _, n := range []int{100, 1000} {
		many := make([]corev1.LimitRange, n)
		for i := range many {
			many[i] = *written.DeepCopy()
			many[i].Name = strconv.Itoa(i)
		}
		timeCall(b, "Lint/"+strconv.Itoa(n), func() { limits.Lint(many) })
	}
	b.Run("Totals", func(b *testing.B) {
		for b.Loop() {
			limits.Totals{SkipOverhead: true}.Requests(pod)
		}
	})
}

func BenchmarkAllUntolerated(b *testing.B) {
	tolerations := taint.ForDaemon(nil)
	taints := []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: "NoExecute"}, {Key: "gpu", Effect: "NoSchedule"}, {Key: "spot", Effect: "PreferNoSchedule"}}
	for b.Loop() {
		count := 0
		for range taint.AllUntolerated(tolerations, taints) {
			count++
		}
		if count != 2 {
			b.Fatal(count)
		}
	}
}

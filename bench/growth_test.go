package bench_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/selector"
)

// Each benchmark here has two sizes. The larger is ten times the smaller, and should take about ten times as long.
var growthSizes = []int{500, 5000}

// BenchmarkClusterGrowth has that many nodes. All pods share a namespace, so no budget is ruled out by that.
func BenchmarkClusterGrowth(b *testing.B) {
	for _, nodes := range growthSizes {
		s := scene.New(nodes)
		probe, urgent := s.Pending(scene.ZoneSpread)[0], s.Urgent()
		for _, pod := range s.Pods {
			pod.Namespace = probe.Namespace
		}
		for _, app := range s.Apps {
			app.Budget.Namespace = probe.Namespace
		}
		cluster := s.Cluster(b)
		timeCall(b, fmt.Sprint("build/", nodes), func() { s.Cluster(b) })
		timeCall(b, fmt.Sprint("preempt-with-budgets/", nodes), func() { cluster.Preempt(urgent) })
		timeCall(b, fmt.Sprint("replicas/", nodes), func() { cluster.Replicas(probe) })
		timeCall(b, fmt.Sprint("rank-explain-fixes/", nodes), func() {
			_, _ = cluster.Rank(probe)
			cluster.Explain(urgent)
			cluster.Fixes(urgent)
		})
	}
}

// BenchmarkWidePodGrowth has a pod with that many of one thing.
func BenchmarkWidePodGrowth(b *testing.B) {
	s := scene.New(20)
	cluster := s.Cluster(b)
	for _, row := range []struct {
		name  string
		widen func(spec *corev1.PodSpec, key string)
	}{
		{"selector", func(spec *corev1.PodSpec, key string) { spec.NodeSelector[key] = "v" }},
		{"containers", func(spec *corev1.PodSpec, key string) {
			spec.Containers = append(spec.Containers, corev1.Container{Name: key, Resources: spec.Containers[0].Resources})
		}},
		{"terms", func(spec *corev1.PodSpec, key string) {
			terms := &spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			*terms = append(*terms, corev1.PodAffinityTerm{TopologyKey: key})
		}},
	} {
		for _, width := range growthSizes {
			pod := s.Urgent()
			pod.Spec.NodeSelector, pod.Spec.Affinity = map[string]string{}, &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}}
			for i := range width {
				row.widen(&pod.Spec, "key-"+strconv.Itoa(i))
			}
			timeCall(b, fmt.Sprintf("%s/%d", row.name, width), func() {
				cluster.Explain(pod).Summary()
				cluster.Fixes(pod)
				cluster.Replicas(pod)
			})
		}
	}
}

// BenchmarkSelectorGrowth parses and compares a selector with that many keys, and as many values of one more.
func BenchmarkSelectorGrowth(b *testing.B) {
	for _, size := range growthSizes {
		terms := make([]string, size)
		for i := range terms {
			terms[i] = fmt.Sprintf("key-%d in (a,b),shared!=value-%[1]d", i)
		}
		text := strings.Join(terms, ",")
		parseSelector(b, text)
		timeCall(b, strconv.Itoa(size), func() {
			s, _ := selector.Parse(text)
			s.Overlaps(s)
			s.Implies(s)
			s.Canonical()
			s.Explain(nil)
		})
	}
}

// BenchmarkLintGrowth has that many workloads with one selector, and a pod with as many terms that clash.
func BenchmarkLintGrowth(b *testing.B) {
	for _, size := range growthSizes {
		labels := map[string]string{"app": "web"}
		workloads := slices.Repeat([]selector.Workload{{Selector: selector.FromMap(labels), Template: labels}}, size)
		timeCall(b, fmt.Sprint("workloads/", size), func() { selector.Lint(workloads) })

		terms := make([]corev1.PodAffinityTerm, size)
		for i := range terms {
			terms[i] = corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": strconv.Itoa(i)})}
		}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Affinity: &corev1.Affinity{
			PodAffinity:     &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms},
			PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms},
		}}}
		timeCall(b, fmt.Sprint("terms/", size), func() { affinity.Lint(pod) })
	}
}

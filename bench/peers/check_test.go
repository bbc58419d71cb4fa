package peers_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/resource"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubematch/kubematch/bench/internal/fleet"
)

// loop is what a careful author writes with component-helpers: free resources are summed, and the
// rules of running pods compiled, beforehand.
type loop struct {
	hosts     []*host
	repellers []repeller
}

type host struct {
	node                *corev1.Node
	cpu, memory, places int64
	pods                []*corev1.Pod
}

// repeller is a running pod's anti-affinity by hostname.
type repeller struct {
	host      *host
	namespace string
	pods      labels.Selector
}

// question is a pod with its rules parsed and its requests summed.
type question struct {
	pod           *corev1.Pod
	rules         nodeaffinity.RequiredNodeAffinity
	cpu, memory   int64
	spread, avoid labels.Selector
}

func compiled(b *testing.B, s *metav1.LabelSelector) labels.Selector {
	b.Helper()
	selector, err := metav1.LabelSelectorAsSelector(s)
	require.NoError(b, err)
	return selector
}

func avoided(b *testing.B, pod *corev1.Pod) labels.Selector {
	b.Helper()
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return compiled(b, pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector)
}

func requests(pod *corev1.Pod) (cpu, memory int64) {
	total := resource.PodRequests(pod, resource.PodResourcesOptions{})
	return total.Cpu().MilliValue(), total.Memory().Value()
}

func newLoop(b *testing.B, f fleet.Fleet) *loop {
	b.Helper()
	l, byName := &loop{}, map[string]*host{}
	for _, node := range f.Nodes {
		offered := node.Status.Allocatable
		byName[node.Name] = &host{node: node, cpu: offered.Cpu().MilliValue(), memory: offered.Memory().Value(), places: offered.Pods().Value()}
		l.hosts = append(l.hosts, byName[node.Name])
	}
	for _, pod := range f.Pods {
		h := byName[pod.Spec.NodeName]
		cpu, memory := requests(pod)
		h.cpu, h.memory, h.places, h.pods = h.cpu-cpu, h.memory-memory, h.places-1, append(h.pods, pod)
		if s := avoided(b, pod); s != nil {
			l.repellers = append(l.repellers, repeller{h, pod.Namespace, s})
		}
	}
	return l
}

func newQuestion(b *testing.B, pod *corev1.Pod) *question {
	b.Helper()
	q := &question{pod: pod, rules: nodeaffinity.GetRequiredNodeAffinity(pod), avoid: avoided(b, pod)}
	q.cpu, q.memory = requests(pod)
	for _, c := range pod.Spec.TopologySpreadConstraints {
		q.spread = compiled(b, c.LabelSelector)
	}
	return q
}

func (q *question) selects(h *host) bool {
	matches, _ := q.rules.Match(h.node)
	return matches
}

func (q *question) tolerates(h *host) bool {
	_, blocked := helpers.FindMatchingUntoleratedTaint(h.node.Spec.Taints, q.pod.Spec.Tolerations, func(t *corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule
	})
	return !blocked
}

func (q *question) hasRoom(h *host) bool {
	return h.places > 0 && q.cpu <= h.cpu && q.memory <= h.memory
}

// check runs the filters in the scheduler's order, which is what its reason counts depend on.
func (l *loop) check(feasible []*host, q *question) []*host {
	for _, h := range l.hosts {
		if !h.node.Spec.Unschedulable && q.tolerates(h) && q.selects(h) && q.hasRoom(h) {
			feasible = append(feasible, h)
		}
	}
	return feasible
}

// checkSociable adds zone spread and hostname anti-affinity. It visits each node once, and only the
// pods of the nodes that the pod selects.
func (l *loop) checkSociable(feasible []*host, q *question) []*host {
	repelled, inZone := map[*host]bool{}, map[string]int{}
	for _, r := range l.repellers {
		if r.namespace == q.pod.Namespace && r.pods.Matches(labels.Set(q.pod.Labels)) {
			repelled[r.host] = true
		}
	}
	for _, h := range l.hosts {
		if !q.selects(h) {
			continue
		}
		counted, clash := 0, repelled[h]
		for _, p := range h.pods {
			if p.Namespace == q.pod.Namespace {
				clash = clash || q.avoid.Matches(labels.Set(p.Labels))
				if q.spread.Matches(labels.Set(p.Labels)) {
					counted++
				}
			}
		}
		inZone[h.node.Labels[corev1.LabelTopologyZone]] += counted
		if !clash && !h.node.Spec.Unschedulable && q.tolerates(h) && q.hasRoom(h) {
			feasible = append(feasible, h)
		}
	}
	fewest := slices.Min(slices.Collect(maps.Values(inZone)))
	return slices.DeleteFunc(feasible, func(h *host) bool { return inZone[h.node.Labels[corev1.LabelTopologyZone]] > fewest })
}

func BenchmarkCheck(b *testing.B) {
	f := fleet.New(5000, 0, 20)
	benchmarkCheck(b, f, f.Probes(), newLoop(b, f).check, count)
}

func BenchmarkFeasible(b *testing.B) {
	f := fleet.New(5000, 0, 20)
	benchmarkCheck(b, f, f.Probes(), newLoop(b, f).check, newList)
}

// BenchmarkAll has the names as the peer finds them: unsorted, and in a list that is used again.
func BenchmarkAll(b *testing.B) {
	f := fleet.New(5000, 0, 20)
	benchmarkCheck(b, f, f.Probes(), newLoop(b, f).check, reusedList)
}

func BenchmarkFeasibleForAPlainPod(b *testing.B) {
	f := fleet.New(5000, 0, 20)
	probes := f.Probes()
	for _, pod := range probes {
		pod.Spec = corev1.PodSpec{Containers: pod.Spec.Containers}
	}
	benchmarkCheck(b, f, probes, newLoop(b, f).check, newList)
}

func BenchmarkCheckWithSpreadAndAntiAffinity(b *testing.B) {
	f := fleet.New(5000, 30, 30)
	benchmarkCheck(b, f, f.SociableProbes(), newLoop(b, f).checkSociable, count)
}

// answer is what the caller wants of the feasible nodes.
type answer int

const (
	count answer = iota
	newList
	reusedList
)

// appendNames is the peer's list of names. It is not sorted, as ours is.
func appendNames(names []string, hosts []*host) []string {
	for _, h := range hosts {
		names = append(names, h.node.Name)
	}
	return names
}

func benchmarkCheck(b *testing.B, f fleet.Fleet, probes []*corev1.Pod, check func([]*host, *question) []*host, want answer) {
	b.Helper()
	cluster := f.Cluster()
	var questions []*question
	var feasible []*host
	var names []string
	for i, pod := range probes {
		questions = append(questions, newQuestion(b, pod))
		feasible = check(feasible[:0], questions[i])
		require.NotEmpty(b, feasible)
		require.Equal(b, slices.Sorted(slices.Values(appendNames(nil, feasible))), cluster.Check(pod).Feasible())
	}
	b.Run("peer", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			feasible = check(feasible[:0], questions[i%len(probes)])
			switch want {
			case count:
			case newList:
				names = appendNames(make([]string, 0, len(feasible)), feasible)
			case reusedList:
				names = appendNames(names[:0], feasible)
			}
		}
	})
	b.Run("kubematch", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			result := cluster.Check(probes[i%len(probes)])
			switch want {
			case count:
			case newList:
				names = result.Feasible()
			case reusedList:
				names = slices.AppendSeq(names[:0], result.All())
			}
		}
	})
}

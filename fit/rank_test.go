package fit_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/taint"
)

func each(nodes []*corev1.Node, score func(*corev1.Node) int64) (raw []int64) {
	for _, n := range nodes {
		raw = append(raw, score(n))
	}
	return raw
}

func (w world) company(pod *corev1.Pod, n *corev1.Node) (raw int64) {
	add := func(term affinity.PodTerm, selected, neighbour *corev1.Pod, weight int64) {
		if w.selects(term, selected) && slices.Contains(w.near(n, term.TopologyKey()), neighbour) {
			raw += weight
		}
	}
	for _, p := range w.Pods {
		for _, term := range affinity.CompilePod(pod).Preferred() {
			add(term, p, p, term.Weight())
		}
		for _, term := range affinity.CompilePod(p).Preferred() {
			add(term, pod, p, term.Weight())
		}
		for _, term := range affinity.CompilePod(p).Affinity() {
			add(term, pod, p, 1)
		}
	}
	return raw
}

func (w world) crowding(pod *corev1.Pod, n *corev1.Node, scored []*corev1.Node) int64 {
	var raw float64
	for _, s := range spreads(pod, false) {
		domains := map[string]bool{}
		for _, other := range scored {
			domains[other.Labels[s.TopologyKey]] = true
		}
		count := w.spreadCounts(pod, s)[n.Labels[s.TopologyKey]]
		if s.TopologyKey == corev1.LabelHostname {
			count = w.counted(pod, s, n)
		}
		raw += float64(count)*math.Log(float64(len(domains)+2)) + float64(s.MaxSkew-1)
	}
	return int64(math.Round(raw))
}

// scores gives the four parts that are relative to the other nodes.
func (w world) scores(pod *corev1.Pod) map[string][4]int64 {
	var nodes, scored []*corev1.Node
	for _, name := range w.feasible(pod) {
		if nodes = append(nodes, w.node(name)); len(spreads(pod, false)) > 0 && hasKeys(w.node(name), spreads(pod, false)) {
			scored = append(scored, w.node(name))
		}
	}
	liking := each(nodes, affinity.CompileNode(&pod.Spec).Score)
	penalty := each(nodes, func(n *corev1.Node) int64 { return int64(taint.Penalty(pod.Spec.Tolerations, n.Spec.Taints)) })
	company := each(nodes, func(n *corev1.Node) int64 { return w.company(pod, n) })
	crowding := each(scored, func(n *corev1.Node) int64 { return w.crowding(pod, n, scored) })
	scores := map[string][4]int64{}
	for i, n := range nodes {
		parts := [4]int64{100 * liking[i] / max(slices.Max(liking), 1), 100 - 100*penalty[i]/max(slices.Max(penalty), 1)}
		if low, high := slices.Min(company), slices.Max(company); high > low {
			parts[2] = int64(100 * (float64(company[i]-low) / float64(high-low)))
		}
		if at := slices.Index(scored, n); at >= 0 {
			if parts[3] = 100; slices.Max(crowding) > 0 {
				parts[3] = 100 * (slices.Max(crowding) + slices.Min(crowding) - crowding[at]) / slices.Max(crowding)
			}
		}
		scores[n.Name] = parts
	}
	return scores
}

func TestRankAgreesWithTheModel(t *testing.T) {
	proptest.ForAll(t, 200, drawScene, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			scores, err := c.Rank(pod)
			invalid := slices.ContainsFunc(affinity.CompileNode(&pod.Spec).Preferred(), func(term affinity.NodeTerm) bool { return term.Err() != nil })
			if invalid && len(s.feasible(pod)) > 1 {
				require.ErrorContains(t, err, "preferredDuringSchedulingIgnoredDuringExecution")
				continue
			}
			require.NoError(t, err)
			got := map[string][4]int64{}
			for _, n := range scores {
				got[n.Node] = [4]int64{n.NodeAffinity, n.TaintToleration, n.InterPodAffinity, n.PodTopologySpread}
				require.Equal(t, 2*n.NodeAffinity+3*n.TaintToleration+2*n.InterPodAffinity+2*n.PodTopologySpread+n.NodeResourcesFit+n.BalancedAllocation, n.Total)
			}
			require.Equal(t, s.scores(pod), got)
			best, _ := c.Best(pod)
			require.Equal(t, append(scores, fit.NodeScore{})[0].Node, best)
			require.True(t, slices.IsSortedFunc(scores, func(a, b fit.NodeScore) int {
				return cmp.Or(cmp.Compare(b.Total, a.Total), cmp.Compare(a.Node, b.Node))
			}))
		}
	})
}

func TestResourceScores(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", "")}, podOf("load", "", "nodeName: a, "+requesting("cpu: 1, memory: 1Gi")))
	for requests, want := range map[string][2]int64{
		"cpu: 1, memory: 3Gi": {50, 100},
		"cpu: 3, memory: 1Gi": {37, 62},
		"cpu: 1":              {67, 81}, // only NodeResourcesFit assumes 200Mi
		"":                    {78, 0},  // BalancedAllocation skips a pod without requests
	} {
		scores, err := c.Rank(podOf("p", "", requesting(requests)))
		require.NoError(t, err)
		assert.Equal(t, want, [2]int64{scores[0].NodeResourcesFit, scores[0].BalancedAllocation}, requests)
	}
}

package framework_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// model is a state, and the same objects in plain maps.
type model struct {
	state *framework.State
	nodes map[string]*corev1.Node
	pods  map[string]*corev1.Pod
}

func newModel(t require.TestingT) model {
	state, err := framework.NewState(&framework.Config{})
	require.NoError(t, err)
	return model{state, map[string]*corev1.Node{}, map[string]*corev1.Pod{}}
}

func (m model) fork() model { return model{m.state.Fork(), maps.Clone(m.nodes), maps.Clone(m.pods)} }

// change sets or deletes a node or a pod. Some pods pile up on a few nodes, and some have labels of their own.
func (m model) change(t require.TestingT, r *rand.Rand) {
	node, pod := fmt.Sprint("n", r.Intn(proptest.Pick(r, 3, 200, 200, 200))), fmt.Sprint("p", r.Intn(500))
	switch r.Intn(12) {
	case 0:
		m.state.DeleteNode(node)
		delete(m.nodes, node)
	case 1:
		m.state.DeletePod("", pod)
		delete(m.pods, pod)
	case 2, 3, 4, 5:
		labels := map[string]string{"host": node, "zone": fmt.Sprint(r.Intn(3)), "rack": fmt.Sprint(r.Intn(80))}
		delete(labels, proptest.Pick(r, "host", "zone", "rack", "", "", ""))
		m.nodes[node] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: labels}}
		require.NoError(t, m.state.SetNode(m.nodes[node], m.nodes[node]))
	default:
		labels := map[string]string{"app": proptest.Pick(r, "web", "web", "db"), "index": proptest.Pick(r, "", "", "", pod)}
		p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pod, Namespace: proptest.Pick(r, "", "default"), Labels: labels}}
		*proptest.Pick(r, &p.Spec.NodeName, &p.Spec.NodeName, &p.Spec.NodeName, &p.Status.NominatedNodeName) = node
		p.DeletionTimestamp = proptest.Pick(r, nil, nil, nil, &metav1.Time{})
		m.pods[pod] = p
		m.state.SetPod(p, newer.PodLevelStatus{})
	}
}

// requireCounts counts the web pods that do not terminate, but for the one that is asked about.
func (m model) requireCounts(t require.TestingT, r *rand.Rand, key string) {
	asked := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", r.Intn(500))}}
	c := m.state.StartToRun(asked, m.state.ProfileFor(asked))
	defer c.Done()
	eligible, domains, want := c.NewBits(), map[string]bool{}, map[string]int{}
	for slot := range c.Total {
		if domain, keyed := m.nodes[c.Names.At(slot)].Labels[key]; proptest.Chance(r, 0.8) {
			eligible.Add(slot)
			if keyed {
				domains[domain] = true
			}
		}
	}
	for name, p := range m.pods {
		slot, bound := c.Names.Slot(p.Spec.NodeName)
		if bound && eligible.Has(slot) && name != asked.Name && p.Labels["app"] == "web" && p.DeletionTimestamp == nil {
			want[m.nodes[p.Spec.NodeName].Labels[key]]++
		}
	}

	counts := c.NewCounts(key)
	for g := range c.Matching("default", constraint.OfLabels(map[string]string{"app": "web"})) {
		if !g.Terminating {
			counts.AddGroup(g)
		}
	}
	counts.Sum(eligible)
	for range r.Intn(20) {
		slot := r.Intn(c.Total)
		counts.Raise(slot, 1)
		want[m.nodes[c.Names.At(slot)].Labels[key]]++
	}

	delete(want, "")
	var wantAt, gotAt []int
	for slot := range c.Total {
		wantAt, gotAt = append(wantAt, want[m.nodes[c.Names.At(slot)].Labels[key]]), append(gotAt, counts.At(slot))
	}
	require.Equal(t, wantAt, gotAt, key)
	wantLevels, gotLevels := map[int]int{}, map[int]int{}
	for _, pods := range want {
		wantLevels[pods]++
	}
	for _, level := range counts.Levels {
		gotLevels[level.Pods] = level.Domains
	}
	require.Equal(t, wantLevels, gotLevels, key)
	require.Equal(t, len(domains), counts.DomainsOf(eligible, math.MaxInt), key)
}

func TestCountsAgreeWithTheModel(t *testing.T) {
	proptest.ForAll(t, 15, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r, m := rand.New(rand.NewSource(seed)), newModel(t)
		for range 8 {
			earlier := m
			m = m.fork()
			for range 250 {
				m.change(t, r)
			}
			for _, key := range []string{"host", "zone", "rack", "unknown"} {
				m.requireCounts(t, r, key)
				if len(earlier.nodes) > 0 {
					earlier.requireCounts(t, r, key)
				}
			}
		}
	})
}

func TestNamesStaySortedAsNodesComeAndGo(t *testing.T) {
	proptest.ForAll(t, 15, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r, m := rand.New(rand.NewSource(seed)), newModel(t)
		for range 40 {
			for range proptest.Pick(r, 0, 5, 5, 20, 20, 300) {
				m.change(t, r)
			}
			c, want := m.state.Schedule(&corev1.Pod{}), []string{}
			for slot := range c.Total {
				if proptest.Chance(r, 0.2) {
					c.Feasible.Remove(slot)
				} else {
					want = append(want, c.Names.At(slot))
				}
			}
			slices.Sort(want)
			require.Equal(t, want, c.Names.Share().Sorted(c.Feasible, len(want)))
			c.Done()
		}
	})
}

func TestAWriterDoesNotWaitForALongQuery(t *testing.T) {
	var store framework.Store
	set := func(name string) (written *framework.State) {
		store.Write(func() *framework.State { return newModel(t).state }, func(s *framework.State) {
			s.SupposeNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
			written = s
		})
		return written
	}
	long := func(*framework.State) bool { return true }
	first := set("a")
	store.Borrow(long, func(*framework.State) {})
	require.Same(t, first, set("b"), "a query that is over costs no fork")
	require.True(t, store.Borrow(long, func(s *framework.State) {
		require.Equal(t, 3, set("c").Names.Len())
		require.Equal(t, 2, s.Names.Len())
	}))
}

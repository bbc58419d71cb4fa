package fit_test

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// answers is everything that a cluster says about one pod.
type answers struct {
	Feasible, Moves []string
	Rejections      []fit.Rejection
	Explanation     fit.Explanation
	Scores          []fit.NodeScore
	Preemption      fit.Preemption
	Replicas        int
	Fixes           string
}

func ask(c *fit.Cluster, pod *corev1.Pod) answers {
	a := answers{
		Feasible: c.Check(pod).Feasible(), Moves: c.CheckMove(pod).Feasible(), Rejections: c.Check(pod).Rejections(),
		Explanation: c.Explain(pod), Replicas: c.Replicas(pod), Fixes: fmt.Sprint(c.Fixes(pod)),
	}
	a.Scores, _ = c.Rank(pod)
	a.Preemption, _ = c.Preempt(pod)
	return a
}

func requireSameAnswers(t require.TestingT, want, got *fit.Cluster, probes []*corev1.Pod) {
	require.Equal(t, want.Nodes(), got.Nodes())
	for _, name := range want.Nodes() {
		require.Equal(t, want.Node(name), got.Node(name))
		require.Equal(t, want.PodsOn(name), got.PodsOn(name))
	}
	for _, pod := range probes {
		require.Equal(t, ask(want, pod), ask(got, pod))
	}
}

// history is events that set and delete the objects of several scenes, whose names overlap.
type history struct {
	events []func(*fit.Cluster)
	scene  // what is left at the end
}

func drawHistory(r *rand.Rand) history {
	h, all := history{scene: drawScene(r)}, drawScene(r)
	all.Nodes, all.Pods = append(all.Nodes, h.Nodes...), append(all.Pods, h.Pods...)
	nodes, pods, labelled := map[string]*corev1.Node{}, map[string]*corev1.Pod{}, false
	for range 150 {
		n, namespace := proptest.Pick(r, all.Nodes...), all.Namespaces[0]
		p := proptest.Pick(r, append(all.Pods, h.Probes[0])...).DeepCopy()
		p.Namespace = proptest.Pick(r, "default", p.Namespace)
		var event func(*fit.Cluster)
		switch key := p.Namespace + "/" + p.Name; r.Intn(12) {
		case 0:
			event, labelled = func(c *fit.Cluster) { c.SetNamespace(namespace) }, true
		case 1:
			event, labelled = func(c *fit.Cluster) { c.DeleteNamespace(namespace.Name) }, false
		case 2:
			event = func(c *fit.Cluster) { c.DeleteNode(n.Name) }
			delete(nodes, n.Name)
		case 3, 4, 5:
			event, nodes[n.Name] = func(c *fit.Cluster) { c.SetNode(n) }, n
		case 6, 7:
			event = func(c *fit.Cluster) { c.DeletePod(p.Namespace, p.Name) }
			delete(pods, key)
		default:
			event, pods[key] = func(c *fit.Cluster) { c.SetPod(p) }, p
		}
		h.events = append(h.events, event)
	}
	h.Nodes, h.Pods = inKeyOrder(nodes), inKeyOrder(pods)
	if !labelled {
		h.Namespaces = nil
	}
	return h
}

func inKeyOrder[T any](objects map[string]T) (all []T) {
	for _, key := range slices.Sorted(maps.Keys(objects)) {
		all = append(all, objects[key])
	}
	return all
}

func TestAnyOrderOfEventsGivesTheAnswersOfAFreshBuild(t *testing.T) {
	proptest.ForAll(t, 100, drawHistory, func(t require.TestingT, h history) {
		var c fit.Cluster
		for _, event := range h.events {
			event(&c)
		}
		requireSameAnswers(t, h.build(), &c, h.Probes)
		requireSameAnswers(t, h.build(), c.Clone(), h.Probes)
	})
}

func TestResultsAndClonesOutliveChanges(t *testing.T) {
	proptest.ForAll(t, 50, drawHistory, func(t require.TestingT, h history) {
		c := h.build()
		clone, result, want := c.Clone(), c.Check(h.Probes[1]), h.feasible(h.Probes[1])
		for _, event := range h.events {
			event(c)
		}
		require.Equal(t, want, result.Feasible())
		requireSameAnswers(t, h.build(), clone, h.Probes[1:2])
	})
}

// Each clone is written to as well, in turn with the others that share its memory.
func TestClonesAreIndependent(t *testing.T) {
	proptest.ForAll(t, 30, drawHistory, func(t require.TestingT, h history) {
		clones, next := []*fit.Cluster{fit.NewCluster()}, []int{0}
		for turn := 0; slices.Min(next) < len(h.events); turn++ {
			at := turn % len(clones)
			if next[at] < len(h.events) {
				h.events[next[at]](clones[at])
				next[at]++
			}
			if turn%41 == 40 && len(clones) < 5 {
				clones, next = append(clones, clones[at].Clone()), append(next, next[at])
			}
		}
		for _, c := range clones {
			requireSameAnswers(t, h.build(), c, h.Probes[1:3])
		}
	})
}

// Meant for -race.
func TestReadersBesideAWriter(t *testing.T) {
	proptest.ForAll(t, 10, drawHistory, func(t require.TestingT, h history) {
		c := fit.NewCluster()
		var running sync.WaitGroup
		for i, pod := range h.Probes {
			running.Add(1)
			go func() {
				defer running.Done()
				for range 10 {
					ask(c, pod)
					c.CheckNode(c.Clone().Node(fmt.Sprint("node-", i)))
				}
			}()
		}
		for i, event := range h.events {
			if event(c); i%15 == 0 {
				ask(c, h.Probes[0]) // gives the readers time
			}
		}
		running.Wait()
		requireSameAnswers(t, h.build(), c, h.Probes)
	})
}

func TestWhatAPodOccupies(t *testing.T) {
	const resized = "containerStatuses: [{name: app, resources: {requests: {cpu: 1}}, allocatedResources: {cpu: %d}}]"
	for name, c := range map[string]struct {
		metadata, node, status string
		free                   int
	}{
		"running":                       {node: "a", free: 2},
		"terminating":                   {node: "a", metadata: `deletionTimestamp: "2026-01-01T00:00:00Z"`, free: 2},
		"succeeded":                     {node: "a", status: "phase: Succeeded", free: 4},
		"failed":                        {node: "a", status: "phase: Failed", free: 4},
		"pending":                       {free: 4},
		"nominated":                     {status: "nominatedNodeName: a", free: 2},
		"replaced on another node":      {node: "b", free: 4},
		"shrinking in place":            {node: "a", status: fmt.Sprintf(resized, 3), free: 1},
		"growing, which is infeasible":  {node: "a", status: fmt.Sprintf(resized, 1) + `, conditions: [{type: PodResizePending, status: "True", reason: Infeasible}]`, free: 3},
		"growing, which waits for room": {node: "a", status: fmt.Sprintf(resized, 1) + `, conditions: [{type: PodResizePending, status: "True", reason: Deferred}]`, free: 2},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterOf([]*corev1.Node{nodeOf("a", "")}, podOf("load", "", "nodeName: a, "+requesting("cpu: 4")))
			cluster.SetPod(fromYAML[corev1.Pod](fmt.Sprintf("{metadata: {name: load, %s}, spec: {nodeName: %q, %s}, status: {%s}}", c.metadata, c.node, requesting("cpu: 2"), c.status)))
			assert.Equal(t, c.free, cluster.Replicas(podOf("p", "", requesting("cpu: 1"))))
		})
	}
}

func TestPodsComeBeforeTheirNodeAndOutlastIt(t *testing.T) {
	c, probe := clusterOf(nil, podOf("load", "", "nodeName: a, "+requesting("cpu: 3"))), podOf("p", "", requesting("cpu: 1"))
	for range 2 {
		assert.Equal(t, []types.NamespacedName{{Namespace: "default", Name: "load"}}, c.PodsOn("a"))
		assert.Nil(t, c.Node("a"))
		c.SetNode(nodeOf("a", ""))
		assert.Equal(t, 1, c.Replicas(probe))
		c.DeleteNode("a")
	}
}

func TestHugeAmountsSaturateAndComeOutAgain(t *testing.T) {
	c, probe := clusterOf([]*corev1.Node{nodeOf("a", "")}, podOf("small", "", "nodeName: a, "+requesting("cpu: 1"))), podOf("p", "", requesting("cpu: 1"))
	huge := podOf("huge", "", "nodeName: a, "+requesting("cpu: 1"))
	huge.Spec.Containers[0].Resources.Requests["cpu"] = *resource.NewScaledQuantity(1, 999999999)
	for _, huge.Name = range []string{"one", "two", "three"} {
		c.SetPod(huge)
	}
	assert.Zero(t, c.Replicas(probe))
	for _, name := range []string{"one", "two", "three"} {
		c.DeletePod("default", name)
	}
	assert.Equal(t, 3, c.Replicas(probe))
	huge.Spec.NodeName = ""
	assert.Equal(t, "0/1 nodes are available: 1 Insufficient cpu.", c.Check(huge).Message())
	assert.Empty(t, c.Fixes(huge), "no fix takes most of a request")
}

func TestANodeWithoutAllocatableOffersItsCapacity(t *testing.T) {
	n := nodeOf("a", "")
	n.Status.Capacity, n.Status.Allocatable = n.Status.Allocatable, nil
	assert.Equal(t, 4, clusterOf([]*corev1.Node{n}).Replicas(podOf("p", "", requesting("cpu: 1"))))
}

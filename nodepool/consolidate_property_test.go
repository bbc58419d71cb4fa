package nodepool_test

import (
	"context"
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/nodepool"
)

// checkConsolidation carries out the actions on a cluster of its own, one pod at a time.
func checkConsolidation(t require.TestingT, e *estate, c nodepool.Consolidation) {
	cluster, pods, fates := fit.NewCluster(), map[string]*corev1.Pod{}, map[string]int{}
	for _, node := range e.Nodes {
		cluster.SetNode(node)
	}
	for _, pod := range e.Pods {
		cluster.SetPod(pod)
		pods[pod.Name] = pod
	}
	var savings float64
	received := map[string]bool{}
	for _, a := range c.Actions {
		for _, name := range a.Nodes {
			require.False(t, received[name], "%s goes after it took pods", name)
			for _, pod := range cluster.PodsOn(name) {
				moved := slices.ContainsFunc(a.Moves, func(m nodepool.Move) bool { return m.Pod == pod && m.From == name })
				staysBehind := len(pods[pod.Name].OwnerReferences) > 0 || pods[pod.Name].DeletionTimestamp != nil
				require.True(t, moved || staysBehind, "%s is lost", pod)
				cluster.DeletePod(pod.Namespace, pod.Name)
			}
			cluster.DeleteNode(name)
			fates[name]++
		}
		if r := a.Replacement; r != nil {
			require.Positive(t, a.Savings)
			require.Empty(t, orPanic(nodepool.New(e.Config)).Drift([]*corev1.Node{r.Node}))
			cluster.SetNode(r.Node)
			for i, daemon := range e.Config.Daemons {
				daemon = daemon.DeepCopy()
				daemon.Name, daemon.Spec.NodeName = fmt.Sprint(r.Node.Name, "-daemon-", i), r.Node.Name
				cluster.SetPod(daemon)
			}
		}
		for _, m := range a.Moves {
			pod := pods[m.Pod.Name].DeepCopy()
			pod.Spec.NodeName, pod.DeletionTimestamp, pod.Status = "", nil, corev1.PodStatus{}
			require.Contains(t, cluster.Check(pod).Feasible(), m.To, "%+v: %v", m, cluster.Explain(pod).Summary())
			pod.Spec.NodeName, received[m.To] = m.To, true
			cluster.SetPod(pod)
		}
		savings += a.Savings
	}
	require.InDelta(t, savings, c.Savings, 1e-9)
	for _, kept := range c.Kept {
		require.NotEmpty(t, kept.Reasons, kept.Node)
		for _, r := range kept.Reasons {
			require.NotContains(t, r.String(), string(r.Code)+":", "the code has no sentence")
		}
		fates[kept.Node]++
	}
	for _, node := range e.Nodes {
		require.Equal(t, 1, fates[node.Name], node.Name)
	}
}

func drawEstate(r *rand.Rand) *estate {
	e := newEstate()
	e.Options.SpotToSpot = proptest.Chance(r, 0.5)
	e.Config.Daemons = proptest.Some(r, 0, 1, shopPod("cpu: 300m", ""))
	e.pool("disruption: {consolidationPolicy: " + proptest.Pick(r, "Balanced", "WhenEmptyOrUnderutilized") + ", budgets: " + proptest.Pick(r, "[]", "[]", "[{nodes: 50%}]") + "}")
	if proptest.Chance(r, 0.3) {
		e.allowingSpot()
	}
	rules := []string{"", "", "spec: {nodeSelector: {shop/family: g}}", "spec: {nodeSelector: {topology.kubernetes.io/zone: b}}", daemonOwner, "spec: {nodeName: ''}", hostPort80}
	for _, key := range []string{corev1.LabelHostname, instancetype.ZoneLabel, instancetype.CapacityTypeLabel} {
		term := "{topologyKey: " + key + ", labelSelector: {matchLabels: {app: web}}"
		rules = append(rules,
			"spec: {topologySpreadConstraints: ["+term+", maxSkew: 1, whenUnsatisfiable: "+proptest.Pick(r, "DoNotSchedule", "ScheduleAnyway")+"}]}",
			"spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+term+"}]}}}",
			"spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: ["+term+"}]}}}")
	}
	rules = proptest.Some(r, 1, 4, rules...)
	for i := range 1 + r.Intn(proptest.Pick(r, 4, 8, 8, 8, 12, 12, 70)) {
		node := shopNode(fmt.Sprint("n", i), proptest.Pick(r, shopTypes()...).Name, proptest.Pick(r, "a", "a", "b"))
		e.Nodes = append(e.Nodes, node)
		e.node(i+1, proptest.Pick(r, "", "", "", "", "", spotNode, unmanaged, "spec: {unschedulable: true}", "spec: {unschedulable: true}", terminating))
		for range r.Intn(4) {
			pod := shopPod("cpu: "+proptest.Pick(r, "100m", "1", "1100m", "2"), "nodeName: "+node.Name)
			pod.Name, pod.Labels = fmt.Sprint("p", len(e.Pods)), map[string]string{"app": proptest.Pick(r, "web", "db")}
			e.Pods = append(e.Pods, pod)
			e.pod(len(e.Pods), proptest.Pick(r, "", proptest.Pick(r, rules...)))
		}
	}
	return e
}

func TestFitAcceptsEveryMove(t *testing.T) {
	t.Parallel()
	var deletions, replacements, merges int
	proptest.ForAll(t, 150, drawEstate, func(t require.TestingT, e *estate) {
		before := e.String()
		got, err := e.consolidate(context.Background())
		require.NoError(t, err)
		require.Equal(t, before, e.String())
		checkConsolidation(t, e, got)

		slices.Reverse(e.Nodes)
		slices.Reverse(e.Pods)
		require.Equal(t, got, orPanic(e.consolidate(context.Background())))
		for _, a := range got.Actions {
			switch {
			case len(a.Nodes) > 1:
				merges++
			case a.Replacement != nil:
				replacements++
			case !a.Empty:
				deletions++
			}
		}
	})
	assert.Positive(t, min(deletions, replacements, merges), "a kind of action was never drawn")
}

// The model is one node's fate alone: with one pod it can go exactly when some other node takes that pod.
func TestANodeGoesWheneverItsPodFitsElsewhere(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) *estate {
		e := newEstate("m.small")
		e.Nodes[0].Spec.Unschedulable, e.Config.IgnorePreferences = true, true
		for range 1 + r.Intn(12) {
			nodes, _ := sample.Cluster(r)
			for _, node := range nodes {
				node.Name = fmt.Sprint("other-", len(e.Nodes))
				e.Nodes = append(e.Nodes, node)
			}
		}
		e.Pods = []*corev1.Pod{sample.Probe(r, "p1")}
		return e.pod(1, "spec: {nodeName: n1}")
	}
	proptest.ForAll(t, 100, draw, func(t require.TestingT, e *estate) {
		others, pod := fit.NewCluster(), e.Pods[0].DeepCopy()
		for _, node := range e.Nodes[1:] {
			others.SetNode(node)
		}
		pod.Spec.NodeName = ""
		got := orPanic(e.consolidate(context.Background()))
		if feasible := others.Check(pod).Feasible(); len(feasible) == 0 {
			require.Empty(t, got.Actions)
		} else {
			require.Len(t, got.Actions, 1)
			require.Equal(t, feasible[0], got.Actions[0].Moves[0].To)
		}
	})
}

func TestConsolidateTakesAnyObjects(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) *estate {
		e := drawEstate(r)
		e.Nodes, e.Namespaces = append(e.Nodes, fromFlow[corev1.Node]("metadata: {name: replacement-1}")), []*corev1.Namespace{nil, {}}
		for i := range 6 {
			pod := proptest.Pick(r, sample.DoubtfulPod(r), sample.Probe(r, ""), sample.DrawScales(r).Resizing(r), shopPod("cpu: 1e100", ""), new(corev1.Pod))
			pod.Name, pod.Spec.NodeName = fmt.Sprint("odd-", i), proptest.Pick(r, e.Nodes...).Name
			e.Pods = append(e.Pods, pod)
		}
		return e
	}
	proptest.ForAll(t, 50, draw, func(t require.TestingT, e *estate) {
		before := e.String()
		got := orPanic(e.consolidate(context.Background()))
		checkConsolidation(t, e, got)
		for _, a := range got.Actions {
			if a.Replacement != nil {
				clear(a.Replacement.Node.Labels)
				clear(a.Replacement.Node.Status.Allocatable)
			}
		}
		require.Equal(t, before, e.String())
		require.Equal(t, outline(got), outline(orPanic(e.consolidate(context.Background()))))
	})
}

package fit_test

import (
	"cmp"
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

// overBudget returns those of the pods that overdraw a budget, when they are charged in order.
func overBudget(pods []*corev1.Pod, budgets []policyv1.PodDisruptionBudget) (over []*corev1.Pod) {
	used := make([]int32, len(budgets))
	for _, p := range pods {
		for i, b := range budgets {
			s, _ := metav1.LabelSelectorAsSelector(b.Spec.Selector)
			if _, counted := b.Status.DisruptedPods[p.Name]; counted || len(p.Labels) == 0 || s.Empty() || !s.Matches(labels.Set(p.Labels)) {
				continue
			}
			if used[i]++; used[i] > b.Status.DisruptionsAllowed && !slices.Contains(over, p) {
				over = append(over, p)
			}
		}
	}
	return over
}

// victims returns the pods to remove from one node, most important first, and how many go over a budget.
func (w world) victims(pod *corev1.Pod, n *corev1.Node, budgets []policyv1.PodDisruptionBudget) (victims []*corev1.Pod, violations int) {
	lower := slices.DeleteFunc(w.on(n), func(p *corev1.Pod) bool { return priority(p) >= priority(pod) })
	first, rest := w.refusals(pod, n)[0], w.without(lower...)
	if strings.HasSuffix(first, "match pod affinity rules") || len(rest.refusals(pod, n)) > 0 {
		return nil, 0
	}
	slices.SortFunc(lower, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(priority(b), priority(a)), a.Status.StartTime.Compare(b.Status.StartTime.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	over := overBudget(lower, budgets)
	for _, protected := range []bool{true, false} {
		for _, p := range lower {
			switch {
			case slices.Contains(over, p) != protected:
			case len(rest.with(p).refusals(pod, n)) == 0:
				rest = rest.with(p)
			case protected:
				violations++
			}
		}
	}
	return slices.DeleteFunc(lower, func(p *corev1.Pod) bool { return slices.Contains(rest.Pods, p) }), violations
}

func (w world) preempt(pod *corev1.Pod, budgets ...policyv1.PodDisruptionBudget) (best fit.Preemption) {
	if w = w.asSeenBy(pod); len(w.feasible(pod)) > 0 {
		return best
	}
	var least []int64
	for _, n := range w.Nodes {
		victims, violations := w.victims(pod, n, budgets)
		if len(victims) == 0 {
			continue
		}
		candidate, sum := fit.Preemption{Node: n.Name, BudgetViolations: violations}, int64(0)
		for _, p := range victims {
			sum += int64(priority(p)) + 1<<31
			candidate.Victims = append(candidate.Victims, types.NamespacedName{Namespace: p.Namespace, Name: p.Name})
		}
		harm := []int64{int64(violations), int64(priority(victims[0])), sum, int64(len(victims)), -victims[0].Status.StartTime.Unix()}
		if least == nil || cmp.Or(slices.Compare(harm, least), cmp.Compare(n.Name, best.Node)) < 0 {
			least, best = harm, candidate
		}
	}
	return best
}

func TestAPortIsFreeOnlyOnceAllItsHoldersAreGone(t *testing.T) {
	const port = "containers: [{ports: [{hostPort: 80}]}]"
	c := clusterOf([]*corev1.Node{nodeOf("a", "")}, podOf("low", "", "nodeName: a, "+port), podOf("high", "", "nodeName: a, priority: 5, "+port))
	_, ok := c.Preempt(podOf("p", "", "priority: 5, "+port))
	assert.False(t, ok)
	both, _ := c.Preempt(podOf("p", "", "priority: 6, "+port))
	assert.Len(t, both.Victims, 2)
}

func TestPreemptAgreesWithTheModel(t *testing.T) {
	crowded := func(r *rand.Rand) scene {
		s := drawScene(r)
		for _, n := range s.Nodes {
			n.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(int64(len(s.on(n))), resource.DecimalSI)
		}
		return s
	}
	preempted := 0
	proptest.ForAll(t, 200, crowded, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			want := s.preempt(pod)
			got, ok := c.Preempt(pod)
			require.Equal(t, want.Node, got.Node, pod.Name)
			require.ElementsMatch(t, want.Victims, got.Victims)
			require.Equal(t, want.Node != "", ok)
			preempted += len(got.Victims)
		}
	})
	assert.Greater(t, preempted, 100)
}

func TestPreempt(t *testing.T) {
	filler := func(name, node string, level int) *corev1.Pod {
		return podOf(name, "app: "+name, fmt.Sprintf("nodeName: %s, priority: %d, %s", node, level, requesting("cpu: 2")))
	}
	pods := []*corev1.Pod{filler("low", "a", 1), filler("middle", "a", 2), filler("high", "b", 3), filler("equal", "b", 10)}
	nodes := []*corev1.Node{nodeOf("a", ""), nodeOf("b", "")}
	urgent := podOf("urgent", "", "priority: 10, "+requesting("cpu: 2"))
	budget := func(namespace, selector, status string) policyv1.PodDisruptionBudget {
		return *fromYAML[policyv1.PodDisruptionBudget](fmt.Sprintf("{metadata: {namespace: %s}, spec: {selector: {%s}}, status: {%s}}", namespace, selector, status))
	}
	const low, onA = "matchLabels: {app: low}", "matchExpressions: [{key: app, operator: In, values: [low, middle]}]"
	for name, c := range map[string]struct {
		budget     policyv1.PodDisruptionBudget
		victim     string
		violations int
	}{
		"the lowest priority goes":         {victim: "low"},
		"a budget shifts the choice":       {budget: budget("default", low, ""), victim: "middle"},
		"to another node if need be":       {budget: budget("default", onA, ""), victim: "high"},
		"a budget with room does not":      {budget: budget("default", low, "disruptionsAllowed: 1"), victim: "low"},
		"important pods use it up first":   {budget: budget("default", onA, "disruptionsAllowed: 1"), victim: "middle"},
		"a disrupted pod uses none":        {budget: budget("default", low, "disruptedPods: {low: null}"), victim: "low"},
		"another namespace's does nothing": {budget: budget("other", low, ""), victim: "low"},
		"an empty selector matches no pod": {budget: budget("default", "", ""), victim: "low"},
		"a budget never forbids":           {budget: budget("default", "matchExpressions: [{key: app, operator: Exists}]", ""), victim: "low", violations: 1},
	} {
		t.Run(name, func(t *testing.T) {
			p, ok := clusterOf(nodes, pods...).Preempt(urgent, c.budget)
			require.True(t, ok)
			assert.Equal(t, []types.NamespacedName{{Namespace: "default", Name: c.victim}}, p.Victims)
			assert.Equal(t, c.violations, p.BudgetViolations)
		})
	}
	t.Run("policy Never", func(t *testing.T) {
		_, ok := clusterOf(nodes, pods...).Preempt(podOf("polite", "", "priority: 10, preemptionPolicy: Never, "+requesting("cpu: 2")))
		assert.False(t, ok)
	})
	t.Run("no second round while a victim terminates", func(t *testing.T) {
		c, waiting, victim := clusterOf(nodes, pods...), urgent.DeepCopy(), pods[0].DeepCopy()
		waiting.Status.NominatedNodeName, victim.DeletionTimestamp = "a", &metav1.Time{}
		c.SetPod(waiting)
		c.SetPod(victim)
		_, ok := c.Preempt(waiting)
		assert.True(t, ok, "it terminates for another reason")
		victim.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler}}
		c.SetPod(victim)
		_, ok = c.Preempt(waiting)
		assert.False(t, ok)
	})
	t.Run("no waiting for a node that has become too small", func(t *testing.T) {
		c, waiting, victim, shrunk := clusterOf(nodes, pods...), urgent.DeepCopy(), pods[0].DeepCopy(), nodeOf("a", "")
		waiting.Status.NominatedNodeName, victim.DeletionTimestamp = "a", &metav1.Time{}
		victim.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler}}
		shrunk.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("1")
		c.SetPod(victim)
		c.SetNode(shrunk)
		p, _ := c.Preempt(waiting)
		assert.Equal(t, "b", p.Node)
	})
}

func TestPreemptSaysWhyNot(t *testing.T) {
	victim := podOf("victim", "", "nodeName: a, "+requesting("cpu: 4"))
	victim.DeletionTimestamp = &metav1.Time{}
	victim.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: corev1.PodReasonPreemptionByScheduler}}
	c := clusterOf([]*corev1.Node{nodeOf("a", "")}, victim)
	for spec, want := range map[string]reason.Code{
		"":                                     reason.PreemptionNotNeeded,
		requesting("cpu: 1"):                   reason.PreemptionNotHelpful,
		"priority: 1, " + requesting("cpu: 1"): reason.PreemptionUnderWay,
		"priority: 1, " + requesting("cpu: 5"): reason.PreemptionNotHelpful,
		"priority: 1, preemptionPolicy: Never, " + requesting("cpu: 1"): reason.PreemptionNotAllowed,
		"priority: 1, nodeName: a, " + requesting("cpu: 1"):             reason.PreemptionNotAllowed,
	} {
		pod := podOf("p", "", spec)
		pod.Status.NominatedNodeName = "a"
		p, ok := c.Preempt(pod)
		assert.False(t, ok, spec)
		assert.Equal(t, want, p.Reason.Code, spec)
	}
}

func TestBudgetsMayBeSetOrGiven(t *testing.T) {
	budget := func(name, labels string, allowed int) *policyv1.PodDisruptionBudget {
		return fromYAML[policyv1.PodDisruptionBudget](fmt.Sprintf("{metadata: {name: %s}, spec: {selector: {matchLabels: {%s}}}, status: {disruptionsAllowed: %d}}", name, labels, allowed))
	}
	w := world{Nodes: []*corev1.Node{nodeOf("a", "")}, Pods: []*corev1.Pod{
		podOf("first", "app: web, tier: gold", "nodeName: a, priority: 2, "+requesting("cpu: 2")),
		podOf("second", "app: web", "nodeName: a, priority: 1, "+requesting("cpu: 2")),
	}}
	urgent := podOf("p", "", "priority: 9, "+requesting("cpu: 4"))
	// From 1.37 the first pod, which overdraws one budget, is not charged to the next.
	for name, want := range map[string]int{"1.36": 2, "1.37": 1} {
		c := w.buildWith(fit.Config{Release: version(name)})
		require.NoError(t, c.Set(budget("web", "app: web", 1)))
		require.NoError(t, c.Set(budget("gold", "tier: gold", 0)))
		p, _ := c.Preempt(urgent)
		assert.Equal(t, want, p.BudgetViolations, name)
		p, _ = c.Preempt(urgent, *budget("gold", "tier: gold", 1), *budget("web", "app: web", 2))
		assert.Zero(t, p.BudgetViolations, name)
	}
}

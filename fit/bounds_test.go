package fit_test

import (
	"fmt"
	"math/rand"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Best and Preempt pass over the nodes that a bound rules out. Those bounds are on resources, so these
// tests draw clusters in which resources decide.

func drawSized(r *rand.Rand, name, node string) *corev1.Pod {
	level := proptest.Pick[int32](r, 0, 0, 0, 5)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	pod.Spec.NodeName, pod.Spec.Priority, pod.Status.StartTime = node, &level, &metav1.Time{Time: time.Unix(r.Int63n(4), 0)}
	pod.Spec.Containers = []corev1.Container{{Image: "app:1", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
		"cpu":    resource.MustParse(proptest.Pick(r, "0", "100m", "250m", "500m", "1")),
		"memory": resource.MustParse(proptest.Pick(r, "0", "256Mi", "1Gi", "2Gi")),
	}}}}
	return pod
}

func drawLoaded(r *rand.Rand, nodes int) (s scene) {
	for i := range nodes {
		n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", r.Intn(100), "-", i)}}
		n.Status.Allocatable = corev1.ResourceList{
			"cpu":    resource.MustParse(proptest.Pick(r, "2", "4", "4", "5")),
			"memory": resource.MustParse(proptest.Pick(r, "0", "4Gi", "8Gi", "8Gi", "9Gi", "16Gi")),
			"pods":   resource.MustParse("110"),
		}
		n.Status.Images = []corev1.ContainerImage{{Names: []string{proptest.Pick(r, "app:1", "other:1", "other:2")}, SizeBytes: 200 << 20}}
		s.Nodes = append(s.Nodes, n)
		for j := range 1 + r.Intn(8) {
			s.Pods = append(s.Pods, drawSized(r, fmt.Sprint("p", i, "-", j), n.Name))
		}
	}
	for i := range 4 {
		s.Probes = append(s.Probes, drawSized(r, fmt.Sprint("probe-", i), ""))
	}
	return s
}

func TestBestIsTheFirstOfRankAsResourcesChange(t *testing.T) {
	for _, strategy := range []string{
		"type: LeastAllocated",
		"type: LeastAllocated, resources: [{name: memory, weight: 2}, {name: cpu, weight: 2}]",
		"type: LeastAllocated, resources: [{name: cpu, weight: 9}, {name: memory}]",
		"type: MostAllocated",
	} {
		profiles, err := fit.ReadProfiles(strings.NewReader(configHeader + withArgs("NodeResourcesFit", "scoringStrategy: {"+strategy+"}")))
		require.NoError(t, err)
		proptest.ForAll(t, 20, func(r *rand.Rand) scene { return drawLoaded(r, 2+r.Intn(90)) }, func(t require.TestingT, s scene) {
			for _, name := range []string{"1.34", "1.36"} {
				c := s.buildWith(fit.Config{Profiles: profiles, Release: version(name)})
				for i, pod := range s.Probes {
					scores, err := c.Rank(pod)
					require.NoError(t, err)
					best, _ := c.Best(pod)
					require.Equal(t, append(scores, fit.NodeScore{})[0].Node, best)
					c = c.Clone()
					c.Bind(pod, best)
					c.DeletePod("default", s.Pods[i%len(s.Pods)].Name)
					c.DeleteNode(s.Nodes[i%len(s.Nodes)].Name)
				}
			}
		})
	}
}

// drawAlike draws nodes that differ in one way at most, if at all.
func drawAlike(r *rand.Rand) (s scene) {
	for i := range 12 {
		name := fmt.Sprint("n", r.Intn(100), "-", i)
		n, requests := nodeOf(name, ""), "cpu: 100m, memory: 200Mi"
		n.Status.Allocatable["example.com/gpu"] = resource.MustParse("8")
		switch r.Intn(12) {
		case 0:
			n.Status.Allocatable["cpu"] = resource.MustParse("64")
		case 1:
			n.Status.Allocatable["example.com/gpu"] = resource.MustParse("2")
		case 2:
			requests = "" // It is scored as the others are.
		case 3:
			requests = "cpu: 0, memory: 0"
		}
		s.Nodes, s.Pods = append(s.Nodes, n), append(s.Pods, podOf(name, "", "nodeName: "+name+", "+requesting(requests)))
	}
	s.Probes = []*corev1.Pod{podOf("p", "", requesting("cpu: 1, example.com/gpu: 1"))}
	return s
}

func TestBestIsTheFirstOfRankAmongNodesThatAreAlike(t *testing.T) {
	const withGPUs = "resources: [{name: cpu}, {name: example.com/gpu}]"
	for _, args := range []string{
		withArgs("NodeResourcesFit", "scoringStrategy: {type: LeastAllocated}"),
		withArgs("NodeResourcesFit", "scoringStrategy: {type: MostAllocated, "+withGPUs+"}"),
		withArgs("NodeResourcesBalancedAllocation", withGPUs),
	} {
		profiles, err := fit.ReadProfiles(strings.NewReader(configHeader + args))
		require.NoError(t, err)
		proptest.ForAll(t, 100, drawAlike, func(t require.TestingT, s scene) {
			c := s.buildWith(fit.Config{Profiles: profiles})
			scores, err := c.Rank(s.Probes[0])
			require.NoError(t, err)
			best, _ := c.Best(s.Probes[0])
			require.Equal(t, scores[0].Node, best)
		})
	}
}

func TestPreemptForResourcesAgreesWithTheModel(t *testing.T) {
	several := 0
	proptest.ForAll(t, 40, func(r *rand.Rand) scene { return drawLoaded(r, 8) }, func(t require.TestingT, s scene) {
		c := s.build()
		for i, pod := range s.Probes {
			*pod.Spec.Priority = int32(3 + i)
			pod.Spec.Containers[0].Resources.Requests["cpu"] = *resource.NewMilliQuantity(3500+500*int64(i), resource.DecimalSI)
			want := s.preempt(pod)
			got, _ := c.Preempt(pod)
			require.Equal(t, want.Node, got.Node)
			require.ElementsMatch(t, want.Victims, got.Victims)
			if len(got.Victims) > 1 {
				several++
			}
		}
	})
	assert.Greater(t, several, 10)
}

// budgetEvent sets a budget, or deletes it, and gives one pod other labels.
type budgetEvent struct {
	Budget  policyv1.PodDisruptionBudget
	Deleted bool
	Pod     int
	Labels  map[string]string
}

func drawAppLabels(r *rand.Rand) map[string]string {
	return proptest.Pick(r, map[string]string{"app": "a"}, map[string]string{"app": "b"}, map[string]string{"app": "a", "tier": "gold"}, nil)
}

func drawBudgetEvent(r *rand.Rand, pods []*corev1.Pod) budgetEvent {
	e := budgetEvent{Deleted: r.Intn(6) == 0, Pod: r.Intn(len(pods)), Labels: drawAppLabels(r)}
	e.Budget.Name, e.Budget.Spec.Selector = proptest.Pick(r, "x", "y", "z"), &metav1.LabelSelector{MatchLabels: drawAppLabels(r)}
	if r.Intn(3) == 0 {
		e.Budget.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "tier", Operator: metav1.LabelSelectorOpDoesNotExist}}
	}
	e.Budget.Status.DisruptionsAllowed = proptest.Pick[int32](r, 0, 0, 0, 1, 2)
	e.Budget.Status.DisruptedPods = map[string]metav1.Time{proptest.Pick(r, pods...).Name: {}}
	return e
}

// A cluster remembers which budgets select a pod, so these are changed between questions, on clones too.
func TestPreemptAgreesWithTheModelAsBudgetsChange(t *testing.T) {
	type changing struct {
		scene
		Events []budgetEvent
	}
	draw := func(r *rand.Rand) changing {
		s := changing{scene: drawLoaded(r, 4)}
		for _, p := range s.Pods {
			p.Labels = drawAppLabels(r)
		}
		for range 15 {
			s.Events = append(s.Events, drawBudgetEvent(r, s.Pods))
		}
		return s
	}
	violations := 0
	proptest.ForAll(t, 60, draw, func(t require.TestingT, s changing) {
		pod, c, budgets := s.Probes[0], s.build(), map[string]policyv1.PodDisruptionBudget{}
		*pod.Spec.Priority, pod.Spec.Containers[0].Resources.Requests["cpu"] = 3, resource.MustParse("4")
		check := func(c *fit.Cluster, given ...policyv1.PodDisruptionBudget) {
			want := s.preempt(pod, inKeyOrder(budgets)...)
			got, _ := c.Preempt(pod, given...)
			require.Equal(t, want.Node, got.Node)
			require.ElementsMatch(t, want.Victims, got.Victims)
			require.Equal(t, want.BudgetViolations, got.BudgetViolations)
			violations += want.BudgetViolations
		}
		for _, e := range s.Events {
			before := c.Clone()
			was, _ := before.Preempt(pod)
			s.Pods[e.Pod].Labels, budgets[e.Budget.Name] = e.Labels, e.Budget
			c.SetPod(s.Pods[e.Pod])
			check(c, e.Budget)
			require.NoError(t, c.Set(&e.Budget))
			if e.Deleted {
				delete(budgets, e.Budget.Name)
				require.NoError(t, c.Remove(&e.Budget))
			}
			check(c)
			check(s.build(), inKeyOrder(budgets)...)
			still, _ := before.Preempt(pod)
			require.Equal(t, was, still)
		}
	})
	assert.Greater(t, violations, 50)
}

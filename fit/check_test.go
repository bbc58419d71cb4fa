package fit_test

import (
	"fmt"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/taint"
)

func requireSameVerdict(t require.TestingT, w world, pod *corev1.Pod, result fit.Result) {
	want := w.feasible(pod)
	require.Equal(t, want, result.Feasible(), pod.Name)
	require.Equal(t, len(want), result.Count())
	if !strings.Contains(pod.Spec.Affinity.String(), "metadata.name,Operator:In") && len(w.Nodes) > 0 {
		require.Equal(t, w.message(pod), result.Message(), pod.Name)
	}
}

func TestCheckAgreesWithTheModel(t *testing.T) {
	proptest.ForAll(t, 400, drawScene, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			requireSameVerdict(t, s.world, pod, c.Check(pod))
		}
	})
}

// Enough nodes for several words of bits, for sparse sets, and for many rungs on each ladder.
func TestCheckAgreesWithTheModelOnALargeCluster(t *testing.T) {
	draw := func(r *rand.Rand) scene {
		s := drawScene(r)
		for len(s.Nodes) < 300 {
			nodes, _ := sample.Cluster(r)
			for _, n := range nodes {
				n.Name = fmt.Sprint("more-", len(s.Nodes))
				n.Labels[corev1.LabelHostname] = n.Name
				n.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(r.Int63n(2500), resource.DecimalSI)
				s.Nodes = append(s.Nodes, n)
			}
		}
		r.Shuffle(len(s.Nodes), func(i, j int) { s.Nodes[i], s.Nodes[j] = s.Nodes[j], s.Nodes[i] })
		return s
	}
	proptest.ForAll(t, 8, draw, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			requireSameVerdict(t, s.world, pod, c.Check(pod))
		}
	})
}

func TestCheckAgreesWithTheModelAmongManyTaints(t *testing.T) {
	draw := func(r *rand.Rand) scene {
		s := drawScene(r)
		hoarder := nodeOf("hoarder", "")
		for i := range 100 {
			hoarder.Spec.Taints = append(hoarder.Spec.Taints, corev1.Taint{Key: "owner", Value: fmt.Sprint(i), Effect: corev1.TaintEffectNoSchedule})
		}
		s.Nodes = append(s.Nodes, hoarder)
		return s
	}
	proptest.ForAll(t, 100, draw, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			requireSameVerdict(t, s.world, pod, c.Check(pod))
		}
		for _, n := range s.Nodes {
			c.SetNode(nodeOf(n.Name, ""))
		}
		c.SetNode(s.Nodes[len(s.Nodes)-1])
		require.Equal(t, len(s.Nodes)-1, c.Check(&corev1.Pod{}).Count())
	})
}

func TestCheckMoveIsACheckWithoutThePod(t *testing.T) {
	proptest.ForAll(t, 200, drawScene, func(t require.TestingT, s scene) {
		for i, pod := range s.Probes {
			running := bound(pod, s.Nodes[i%len(s.Nodes)].Name)
			requireSameVerdict(t, s.world, pod, s.with(running).build().CheckMove(running))
		}
	})
}

func TestCheckWithinKeepsTheSelectedNodes(t *testing.T) {
	fast := selector.FromMap(map[string]string{"disk": "ssd"})
	proptest.ForAll(t, 100, drawScene, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			want := slices.DeleteFunc(s.feasible(pod), func(name string) bool { return !fast.Matches(s.node(name).Labels) })
			require.Equal(t, want, c.CheckWithin(pod, fast).Feasible())
		}
	})
}

func TestMessage(t *testing.T) {
	var twelve []*corev1.Node
	for i := range 12 {
		twelve = append(twelve, nodeOf(fmt.Sprint("n", i), "", fmt.Sprint("unschedulable: ", i < 2)))
	}
	named := func(names ...string) string {
		fields := ""
		for _, name := range names {
			fields += "{key: metadata.name, operator: In, values: [" + name + "]}, "
		}
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [" + fields + "]}]}}}"
	}
	for name, c := range map[string]struct {
		nodes      []*corev1.Node
		spec, want string
	}{
		"no nodes": {nil, "", "no nodes available to schedule pods"},
		"fits":     {twelve, "", ""},
		"entries sort as text, and resources all count": {twelve, requesting("cpu: 5, memory: 9Gi, example.com/gpu: 1"),
			"0/12 nodes are available: 10 Insufficient cpu, 10 Insufficient example.com/gpu, 10 Insufficient memory, 2 node(s) were unschedulable."},
		"node name":             {twelve, "nodeName: gone", "0/12 nodes are available: 12 node(s) didn't match the requested node name."},
		"narrowed by name":      {twelve, named("n0"), "0/12 nodes are available: 1 node(s) were unschedulable, 11 node(s) didn't satisfy plugin(s) [NodeAffinity]."},
		"names that conflict":   {twelve, named("n3", "n4"), "0/12 nodes are available: pod affinity terms conflict."},
		"an amount beyond 2^63": {twelve[2:3], requesting(`memory: "18446744073709551616"`), "0/1 nodes are available: 1 Insufficient memory."},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, clusterOf(c.nodes).Check(podOf("p", "", c.spec)).Message())
		})
	}
}

func TestRejectionsAreTheMessageAsData(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", ""), nodeOf("b", "", "taints: [{key: k, effect: NoSchedule}]")})
	assert.Equal(t, []fit.Rejection{
		{Code: reason.TaintNotTolerated, Text: "node(s) had untolerated taint(s)", Nodes: 1},
		{Code: reason.InsufficientResource, Resource: "cpu", Text: "Insufficient cpu", Nodes: 1},
	}, c.Check(podOf("p", "", requesting("cpu: 4001m"))).Rejections())
}

func TestNotChecked(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", "")})
	pod := podOf("p", "", `schedulerName: other, resourceClaims: [{name: c}],
		volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]`)
	var fields []string
	for _, r := range c.Check(pod).NotChecked() {
		assert.Equal(t, reason.NotChecked, r.Code)
		fields = append(fields, r.Field)
	}
	assert.ElementsMatch(t, []string{"spec.volumes", "spec.resourceClaims", "spec.schedulerName"}, fields)
	assert.Equal(t, 1, c.Check(pod).Count())
	assert.Empty(t, c.Check(podOf("p", "", "schedulerName: default-scheduler")).NotChecked())
}

func TestNumericTolerationsAreAnOption(t *testing.T) {
	pod := podOf("p", "", `tolerations: [{key: sla, operator: Gt, value: "900"}]`)
	for want, c := range []*fit.Cluster{fit.NewCluster(), fit.NewCluster(taint.Numeric)} {
		c.SetNode(nodeOf("a", "", `taints: [{key: sla, value: "950", effect: NoSchedule}]`))
		assert.Equal(t, want, c.Check(pod).Count())
		assert.Equal(t, want, c.Clone().Check(pod).Count())
	}
}

// A live scheduler showed this.
func TestANomineeRepelsOnlyBesideAnotherInterPodRule(t *testing.T) {
	nominee := podOf("nominee", "", relatingByZone("podAntiAffinity", "app: web"))
	nominee.Status.NominatedNodeName = "a"
	c, web := clusterOf([]*corev1.Node{nodeOf("a", "zone: a"), nodeOf("b", "zone: b")}, nominee), podOf("p", "app: web", "")
	assert.Equal(t, []string{"a", "b"}, c.Check(web).Feasible())
	assert.Equal(t, []string{"b"}, c.Check(podOf("p", "app: web", relatingByZone("podAntiAffinity", "app: other"))).Feasible())
	c.SetPod(podOf("guard", "", "nodeName: b, "+relatingByZone("podAntiAffinity", "app: web")))
	assert.Empty(t, c.Check(web).Feasible())
}

func TestPitfallAbsentReadAsUnknown(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("bare", ""), nodeOf("big", "size: 24xlarge")})
	assert.Equal(t, []string{"big"}, c.Check(podOf("p", "", requiring("{key: size, operator: In, values: [24xlarge]}"))).Feasible())
}

func TestPitfallAbsentReadAsEmpty(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", `dev/main: ""`), nodeOf("b", "")})
	assert.Equal(t, []string{"a"}, c.Check(podOf("p", "", `nodeSelector: {dev/main: ""}`)).Feasible())
}

func TestAResultOutlivesLaterChecksAtAnySize(t *testing.T) {
	node, even, odd := nodeOf("", ""), podOf("p", "", `nodeSelector: {odd: "0"}`), podOf("p", "", `nodeSelector: {odd: "1"}`)
	c := fit.NewCluster()
	var want []string
	// A Result holds 5,056 nodes within itself, and more on the heap.
	for i := range 5060 {
		node.Name, node.Labels = fmt.Sprintf("%04d", i), map[string]string{"odd": fmt.Sprint(i % 2)}
		if c.SetNode(node); i%2 == 0 {
			want = append(want, node.Name)
		}
		if i >= 5050 {
			result := c.Check(even)
			c.Check(odd)
			require.Equal(t, want, result.Feasible(), "%d nodes", i+1)
		}
	}
}

func TestAPlainCheckDoesNotAllocate(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", `size: "8"`), nodeOf("b", `size: "2"`)})
	pod := podOf("p", "", requesting("cpu: 1")+", "+requiring(`{key: size, operator: Gt, values: ["4"]}`))
	fitting := 0
	assert.Zero(t, testing.AllocsPerRun(200, func() { fitting = c.Check(pod).Count() }))
	assert.Equal(t, 1, fitting)
}

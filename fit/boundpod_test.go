package fit_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

func TestAPodThatTheClusterHoldsIsNeverItsOwnObstacle(t *testing.T) {
	proptest.ForAll(t, 100, drawScene, func(t require.TestingT, s scene) {
		without := s.build()
		for i, pod := range s.Probes {
			running, with := bound(pod, s.Nodes[i%len(s.Nodes)].Name), without.Clone()
			with.SetPod(running)
			require.Equal(t, ask(without, running), ask(with, running))
			require.Equal(t, ask(without, pod), ask(with, pod))
			require.Contains(t, fmt.Sprint(with.PodsOn(running.Spec.NodeName)), pod.Name)
		}
	})
}

func TestAPodAloneOnItsNodeFitsThere(t *testing.T) {
	pod := podOf("p", "", "nodeName: a, "+requesting("cpu: 3"))
	c := clusterOf([]*corev1.Node{nodeOf("a", "")}, pod)
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict())
	assert.Empty(t, c.Explain(pod).Nodes[0].Reasons)
	assert.Empty(t, c.Fixes(pod))
	assert.Zero(t, c.Check(podOf("q", "", requesting("cpu: 3"))).Count())
}

func TestAPodThatNamesItsNodeGetsTheKubeletsChecks(t *testing.T) {
	const port = "containers: [{ports: [{hostPort: 80}]}]"
	node := nodeOf("a", "zone: a, kubernetes.io/os: linux", "unschedulable: true, taints: [{key: k, effect: NoSchedule}]")
	node.Status.Allocatable["example.com/none-left"] = node.Status.Allocatable["absent"]
	nominee := podOf("nominee", "", requesting("cpu: 4"))
	nominee.Status.NominatedNodeName = "a"
	c := clusterOf([]*corev1.Node{node}, nominee, podOf("guard", "app: web", "nodeName: a, "+port+", "+relatingByZone("podAntiAffinity", "app: web")))
	for spec, want := range map[string][]reason.Code{
		requesting("cpu: 4"):                      nil,
		relatingByZone("podAffinity", "app: db"):  nil,
		spreading("app: web", "rack"):             nil,
		"schedulerName: other, os: {name: linux}": nil,
		requesting("example.com/unlisted: 1"):     nil,

		requesting("example.com/none-left: 1"): {reason.InsufficientResource},
		requesting("hugepages-2Mi: 2Mi"):       {reason.InsufficientResource},
		requesting("cpu: 5"):                   {reason.InsufficientResource},
		port:                                   {reason.HostPortTaken},
		"nodeSelector: {zone: b}":              {reason.LabelMismatch},
		"os: {name: windows}":                  {reason.LabelMismatch},

		"securityContext: {supplementalGroupsPolicy: Strict}": {reason.NodeFeatureMissing},
	} {
		pod := podOf("p", "app: web", "nodeName: a, "+spec)
		assert.Equal(t, want, codes(c.Explain(pod).Nodes[0].Reasons), spec)
		assert.Equal(t, want == nil, c.Check(pod).Verdict() == reason.Yes, spec)
		assert.Zero(t, c.CheckOn(pod, "a").Count(), "the scheduler would refuse")
	}

	c.SetNode(nodeOf("a", "", "taints: [{key: k, effect: NoExecute}]"))
	pod := podOf("p", "", "nodeName: a")
	assert.Equal(t, "0/1 nodes are available: 1 node(s) had untolerated taint(s).", c.Check(pod).Message())
	pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "static"}
	assert.Equal(t, 1, c.Check(pod).Count())
}

func TestSpreadCountsAgreeWithTheModel(t *testing.T) {
	proptest.ForAll(t, 150, drawScene, func(t require.TestingT, s scene) {
		for _, pod := range s.Probes {
			running := bound(pod, s.Nodes[0].Name)
			w := s.with(running)
			var want []fit.SpreadCount
			for _, c := range append(spreads(pod, true), spreads(pod, false)...) {
				want = append(want, fit.SpreadCount{Constraint: c, Domains: w.spreadCounts(pod, c)})
			}
			require.Equal(t, want, w.build().SpreadCounts(running))
		}
	})
}

func TestBindingCopiesTheNodesZoneOntoThePod(t *testing.T) {
	pod, follower := podOf("p", "app: web", ""), podOf("follower", "", relatingByZone("podAffinity", "topology.kubernetes.io/zone: z1"))
	for name, want := range map[string]int{"1.34": 0, "1.35": 1} {
		c := world{Nodes: []*corev1.Node{nodeOf("a", "zone: a, topology.kubernetes.io/zone: z1")}}.buildWith(fit.Config{Release: version(name)})
		c.Bind(pod, "a")
		assert.Len(t, c.PodsOn("a"), 1)
		assert.Equal(t, want, c.Check(follower).Count(), name)
	}
	assert.Equal(t, podOf("p", "app: web", ""), pod)
}

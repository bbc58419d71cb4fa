package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/testing/toyrule"
	"github.com/kubematch/kubematch/reason"
)

func seated(pod *corev1.Pod) *corev1.Pod {
	pod.Annotations = map[string]string{toyrule.NeedsSeat: "yes"}
	return pod
}

func TestEveryQuestionObeysARuleFromOneFile(t *testing.T) {
	for way, c := range toyrule.Clusters() {
		t.Run(way, func(t *testing.T) { askAboutSeats(t, c) })
	}
}

func askAboutSeats(t *testing.T, empty *fit.Cluster) {
	t.Helper()
	const tainted = "taints: [{key: k, effect: NoSchedule}]"
	c := world{
		Nodes: []*corev1.Node{
			nodeOf("none", "zone: a"), nodeOf("taken", "zone: a, example.com/seats: '1'"),
			nodeOf("three", "zone: b, example.com/seats: '3'", tainted), nodeOf("two", "zone: c, example.com/seats: '2'", tainted),
			nodeOf("other", "zone: c", "taints: [{key: other, effect: NoSchedule}]"),
		},
		Pods: []*corev1.Pod{podOf("standing", "", "nodeName: taken"), seated(podOf("sitting", "", "nodeName: taken"))},
	}.fill(empty)
	pod := seated(podOf("p", "", "priority: 1"))

	assert.Equal(t, "0/5 nodes are available: 2 node(s) had no free seat, 3 node(s) had untolerated taint(s).", c.Check(pod).Message())
	assert.Equal(t, 2, c.Check(podOf("p", "", "")).Count())
	assert.Equal(t, []reason.Code{toyrule.NoSeat}, codes(c.Explain(pod).Nodes[0].Reasons))
	assert.Equal(t, []string{"taken"}, c.CheckMove(seated(podOf("sitting", "", "nodeName: taken"))).Feasible())

	preemption, _ := c.Preempt(pod)
	assert.Equal(t, fit.Preemption{Node: "taken", Victims: []types.NamespacedName{{Namespace: "default", Name: "sitting"}}}, preemption)

	fixes := c.Fixes(pod)
	require.Len(t, fixes, 1, "tolerating the other taint would not help")
	assert.Equal(t, "tolerate the taint k:NoSchedule, if the pod belongs on these reserved nodes", fixes[0].String())

	const tolerant = "tolerations: [{key: k, operator: Exists}], "
	assert.Equal(t, 5, c.Replicas(seated(podOf("p", "", tolerant))))
	assert.Equal(t, 2, c.Replicas(seated(podOf("p", "app: web", tolerant+spreading("app: web", "zone")))), "zone a takes none")

	filter, unchecked := framework.Open(c).Snapshot().NewNodeFilter(pod)
	assert.Empty(t, unchecked)
	assert.Equal(t, []reason.Code{toyrule.NoSeat}, codes(filter(nodeOf("new", ""))))
	assert.Empty(t, filter(nodeOf("new", "example.com/seats: '1'", tainted)), "taints are left to provision")
}

func TestConfigKeepsTheExtensions(t *testing.T) {
	again, err := fit.New(toyrule.Clusters()["extension"].Config())
	require.NoError(t, err)
	again.SetNode(nodeOf("none", ""))
	assert.Zero(t, again.Check(seated(podOf("p", "", ""))).Count())
}

func TestAnEmptyExtensionIsAnError(t *testing.T) {
	_, err := fit.New(fit.Config{Extensions: []fit.Extension{{}}})
	assert.ErrorContains(t, err, "Extensions[0]")
}

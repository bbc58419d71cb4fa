package fit_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

func TestExplainGivesReasonsForExactlyTheNodesThatFail(t *testing.T) {
	proptest.ForAll(t, 200, drawScene, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			explanation, unexplained := c.Explain(pod), []string{}
			for _, n := range explanation.Nodes {
				if len(n.Reasons) == 0 {
					unexplained = append(unexplained, n.Node)
				}
			}
			require.Len(t, explanation.Nodes, len(s.Nodes))
			require.Equal(t, s.feasible(pod), unexplained)
			require.Equal(t, c.Check(pod).Message(), explanation.Message)
		}
	})
}

func TestExplainListsEveryRuleThatFails(t *testing.T) {
	const port = "containers: [{name: app, ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 3}}}]"
	c := clusterOf(
		[]*corev1.Node{nodeOf("secret-node", "disk: secret-disk, zone: secret-zone", "unschedulable: true, taints: [{key: secret-taint, effect: NoExecute}]")},
		podOf("secret-pod", "app: web", "nodeName: secret-node, "+port+", "+relatingByZone("podAntiAffinity", "app: web")),
	)
	explanation := c.Explain(podOf("p", "app: web", "nodeSelector: {disk: ssd}, "+port+", "+relatingByZone("podAffinity", "app: db")+", "+spreading("app: web", "rack")))
	assert.Equal(t, []reason.Reason{
		{Code: reason.NodeCordoned, Field: "spec.tolerations"},
		{Code: reason.TaintNotTolerated, Field: "spec.tolerations", Found: "secret-taint:NoExecute"},
		{Code: reason.LabelMismatch, Field: "spec.nodeSelector[disk]", Subject: "disk", Want: "disk=ssd", Found: "disk=secret-disk"},
		{Code: reason.HostPortTaken, Field: "spec.containers", Subject: "80/TCP", Found: "80/TCP", Object: "Pod/default/secret-pod"},
		{Code: reason.InsufficientResource, Field: "spec.containers[0].resources.requests[cpu]", Subject: "cpu", Want: "3", Found: "1"},
		{Code: reason.TopologyKeyMissing, Field: "spec.topologySpreadConstraints[0]", Subject: "rack"},
		{
			Code: reason.PodAffinityUnmet, Field: "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[0]",
			Subject: "zone", Want: "app=db", Found: "zone=secret-zone",
		},
		{Code: reason.RepelledByPod, Field: "metadata.labels", Object: "Pod/default/secret-pod", Found: "Pod/default/secret-pod avoids app=web in the same zone"},
	}, explanation.Nodes[0].Reasons)

	summary, err := json.Marshal(explanation.Summary())
	require.NoError(t, err)
	assert.Len(t, explanation.Summary(), 8)
	assert.NotContains(t, string(summary), "secret")
}

func TestSummaryCountsANodeOnceForEachReason(t *testing.T) {
	const twoTaints = "taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoSchedule}]"
	c := clusterOf([]*corev1.Node{nodeOf("a", "", "unschedulable: true", twoTaints), nodeOf("b", "", twoTaints)})
	summary := c.Explain(podOf("p", "", "")).Summary()
	require.Len(t, summary, 2)
	assert.Equal(t, reason.TaintNotTolerated, summary[0].Reason.Code)
	assert.Equal(t, []int{2, 1}, []int{summary[0].Nodes, summary[1].Nodes})
}

func TestPitfallBadInputShownAsAMismatch(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", `version: "500"`)})
	reasons := c.Explain(podOf("p", "", requiring(`{key: version, operator: Gt, values: ["150.1"]}`))).Nodes[0].Reasons
	require.Len(t, reasons, 1)
	assert.Equal(t, reason.InvalidTerm, reasons[0].Code)
	assert.Contains(t, reasons[0].String(), "integer")
}

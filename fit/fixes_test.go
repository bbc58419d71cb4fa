package fit_test

import (
	"encoding/json"
	"path"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/reason"
)

func TestFixes(t *testing.T) {
	const dedicated = "taints: [{key: dedicated, value: db, effect: NoSchedule}, {key: soft, effect: PreferNoSchedule}]"
	small, full := nodeOf("small", ""), nodeOf("full", "")
	small.Status.Allocatable["cpu"], full.Status.Allocatable["pods"] = resource.MustParse("1500m"), resource.MustParse("0")
	one := []*corev1.Node{nodeOf("a", "zone: z1, cores: '8', kubernetes.io/arch: amd64")}
	web := podOf("web", "app: web", "nodeName: a, containers: [{ports: [{hostPort: 80}, {hostPort: 81}]}]")
	tainted := func(key string) *corev1.Node {
		return nodeOf(path.Base(key), "", "taints: [{key: "+key+", effect: NoSchedule}]")
	}
	guard := podOf("guard", "", "nodeName: a, "+relatingByZone("podAntiAffinity", "app: web"))
	for name, c := range map[string]struct {
		nodes   []*corev1.Node
		running *corev1.Pod
		spec    string
		want    []string
	}{
		"a pod that fits": {nodes: one},
		"a full node":     {nodes: []*corev1.Node{full}},
		"a node name":     {nodes: one, spec: "nodeName: gone"},
		"lowering comes last, even after several steps": {
			nodes: []*corev1.Node{small, nodeOf("big", "", "unschedulable: true", dedicated)}, spec: requesting("cpu: 2"),
			want: []string{"tolerate the taint dedicated=db:NoSchedule, and uncordon the node big", "lower the cpu request of container app from 2 to 1500m"},
		},
		"an ailing node is a last resort": {
			nodes: []*corev1.Node{tainted("node.kubernetes.io/disk-pressure")}, want: []string{"tolerate the taint node.kubernetes.io/disk-pressure:NoSchedule"},
		},
		"no ailing node beside a reserved one": {
			nodes: []*corev1.Node{tainted("node.kubernetes.io/disk-pressure"), nodeOf("b", "", dedicated)},
			want:  []string{"tolerate the taint dedicated=db:NoSchedule"},
		},
		"each taint is a way of its own": {
			nodes: []*corev1.Node{tainted("one"), tainted("two")}, want: []string{"tolerate the taint one:NoSchedule", "tolerate the taint two:NoSchedule"},
		},
		"no node that is down or leaving": {nodes: []*corev1.Node{tainted("node.kubernetes.io/unreachable"), tainted("karpenter.sh/disrupted")}},
		"the control plane comes after another port": {
			nodes: []*corev1.Node{one[0], tainted("node-role.kubernetes.io/control-plane")}, running: web, spec: "containers: [{ports: [{hostPort: 80}]}]",
			want: []string{"use the host port 82 in place of 80", "tolerate the taint node-role.kubernetes.io/control-plane:NoSchedule"},
		},
		"a deep cut comes after a slight one of more steps": {
			nodes: []*corev1.Node{small, nodeOf("big", "", dedicated)}, spec: requesting("cpu: 5"),
			want: []string{
				"tolerate the taint dedicated=db:NoSchedule, and lower the cpu request of container app from 5 to 4",
				"lower the cpu request of container app from 5 to 1500m",
			},
		},
		"no fix that holds a smaller one": {
			nodes: []*corev1.Node{nodeOf("a", "", dedicated, "unschedulable: true"), nodeOf("b", "", dedicated)},
			want:  []string{"tolerate the taint dedicated=db:NoSchedule"},
		},
		"a taint without a key is not tolerated": {nodes: []*corev1.Node{nodeOf("a", "", "taints: [{effect: NoSchedule}]")}},
		"a missing label": {
			nodes: one, spec: "nodeSelector: {disk: ssd}", want: []string{"label the node a disk=ssd", "remove disk=ssd from the nodeSelector"},
		},
		"a label that is a fact": {
			nodes: one, spec: "nodeSelector: {kubernetes.io/arch: arm64}",
			want: []string{"change kubernetes.io/arch=arm64 in the nodeSelector to kubernetes.io/arch=amd64"},
		},
		"a value to add": {
			nodes: one, spec: requiring("{key: zone, operator: In, values: [z2]}"),
			want: []string{`change "zone In [z2]" in the node affinity to "zone In [z2, z1]"`, "label the node a zone=z2 in place of zone=z1"},
		},
		"a bound that is no integer": {
			nodes: one, spec: requiring("{key: cores, operator: Gt, values: ['1.5']}"),
			want: []string{`change "cores Gt [1.5]" in the node affinity to "cores Gt [7]"`},
		},
		"a port":        {nodes: one, running: web, spec: "containers: [{ports: [{hostPort: 80}]}]", want: []string{"use the host port 82 in place of 80"}},
		"anti-affinity": {nodes: one, running: web, spec: relatingByZone("podAntiAffinity", "app: web"), want: []string{"make the required pod anti-affinity over zone a preferred one"}},
		"affinity":      {nodes: one, spec: relatingByZone("podAffinity", "app: db"), want: []string{"make the required pod affinity over zone a preferred one"}},
		"a spread key":  {nodes: one, spec: spreading("app: web", "rack"), want: []string{"make the spread over rack ScheduleAnyway"}},
		"a skew": {
			nodes: []*corev1.Node{one[0], full}, running: web, spec: spreading("app: web", corev1.LabelHostname),
			want: []string{"raise the maxSkew over kubernetes.io/hostname from 1 to 2"},
		},
		"a device that no node has": {
			nodes: one, spec: "containers: [{name: app, resources: {requests: {example.com/gpu: 1}, limits: {example.com/gpu: 1}}}]",
			want: []string{"lower the example.com/gpu request and limit of container app from 1 to 0"},
		},
		"a pod that repels": {nodes: one, running: guard, want: []string{"remove the pod's label app=web, if no selector needs it"}},
		"no last resort beside another fix": {
			nodes: []*corev1.Node{one[0], small}, running: guard, spec: requesting("cpu: 2"), want: []string{"lower the cpu request of container app from 2 to 1500m"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, fix := range clusterOf(c.nodes, c.running).Fixes(podOf("p", "app: web", c.spec)) {
				got = append(got, fix.String())
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestAFixPatchesThePodAndTheNode(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a", "", "taints: [{key: gpu, effect: NoSchedule}]")})
	fix := c.Fixes(podOf("p", "", "nodeSelector: {example.com/disk: ssd}"))[0]
	assert.Equal(t, reason.Outcome{Nodes: 1}, fix.Outcome)
	edits, err := json.Marshal(fix.Edits)
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"kind": "Pod", "namespace": "default", "name": "p", "summary": "tolerate the taint gpu:NoSchedule",
		 "patch": [{"op": "add", "path": "/spec/tolerations", "value": [{"key": "gpu", "operator": "Equal", "effect": "NoSchedule"}]}]},
		{"kind": "Node", "name": "a", "summary": "label the node a example.com/disk=ssd",
		 "patch": [{"op": "add", "path": "/metadata/labels/example.com~1disk", "value": "ssd"}]}]`, string(edits))
	assert.NotContains(t, c.Node("a").Labels, "example.com/disk")
}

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
	const repair = "taints: [{key: repair, effect: NoSchedule}]"
	const reserved, otherPort = ", if the pod belongs on these reserved nodes", "use the host port 82 in place of 80, if its clients can use another port"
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
			want: []string{"tolerate the taint dedicated=db:NoSchedule, and uncordon the node big" + reserved + " and it is not being drained", "lower the cpu request of container app from 2 to 1500m"},
		},
		"two remedies, of which one lifts two failures": {
			nodes: []*corev1.Node{nodeOf("a", "", "unschedulable: true", "taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]")}, spec: requesting("cpu: 5"),
			want: []string{"lower the cpu request of container app from 5 to 4, and uncordon the node a, if it is not being drained"},
		},
		"not three remedies":    {nodes: []*corev1.Node{nodeOf("a", "", dedicated)}, spec: "nodeSelector: {disk: ssd}, " + requesting("cpu: 5")},
		"not three tolerations": {nodes: []*corev1.Node{nodeOf("a", "", "taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoSchedule}, {key: c, effect: NoSchedule}]")}},
		"not three labels":      {nodes: one, spec: "nodeSelector: {team: ml, tier: web, env: dev}"},
		"no ailing node":        {nodes: []*corev1.Node{tainted("node.kubernetes.io/disk-pressure")}},
		"no ailing node beside a reserved one": {
			nodes: []*corev1.Node{tainted("node.kubernetes.io/disk-pressure"), nodeOf("b", "", dedicated)},
			want:  []string{"tolerate the taint dedicated=db:NoSchedule" + reserved},
		},
		"each taint is a way of its own": {
			nodes: []*corev1.Node{tainted("dedicated"), tainted("reserved")},
			want:  []string{"tolerate the taint dedicated:NoSchedule" + reserved, "tolerate the taint reserved:NoSchedule" + reserved},
		},
		"a taint that may be left over": {
			nodes: []*corev1.Node{nodeOf("a", "", repair)}, running: web,
			want: []string{"tolerate the taint repair:NoSchedule" + reserved, "remove the taint repair:NoSchedule from the node a, if the taint is left over"},
		},
		"a taint of several nodes stays": {
			nodes: []*corev1.Node{nodeOf("a", "", repair), nodeOf("b", "", repair)}, want: []string{"tolerate the taint repair:NoSchedule" + reserved},
		},
		"a taint that a pod names stays": {
			nodes: []*corev1.Node{nodeOf("a", "", repair)}, running: podOf("tool", "", "nodeName: a, tolerations: [{key: repair}]"),
			want: []string{"tolerate the taint repair:NoSchedule" + reserved},
		},
		"no node that is down or leaving": {nodes: []*corev1.Node{tainted("node.kubernetes.io/unreachable"), tainted("karpenter.sh/disrupted")}},
		"no control plane beside another fix": {
			nodes: []*corev1.Node{one[0], tainted("node-role.kubernetes.io/control-plane")}, running: web, spec: "containers: [{ports: [{hostPort: 80}]}]",
			want: []string{otherPort},
		},
		"the control plane if there is nothing else": {
			nodes: []*corev1.Node{tainted("node-role.kubernetes.io/control-plane")},
			want:  []string{"tolerate the taint node-role.kubernetes.io/control-plane:NoSchedule, if the control plane may run applications"},
		},
		"no cut of more than half": {
			nodes: []*corev1.Node{small, nodeOf("big", "", dedicated)}, spec: requesting("cpu: 5"),
			want: []string{
				"tolerate the taint dedicated=db:NoSchedule, and lower the cpu request of container app from 5 to 4" + reserved,
			},
		},
		"no fix that holds a smaller one": {
			nodes: []*corev1.Node{nodeOf("a", "", dedicated, "unschedulable: true"), nodeOf("b", "", dedicated)},
			want:  []string{"tolerate the taint dedicated=db:NoSchedule" + reserved},
		},
		"a taint without a key is not tolerated": {nodes: []*corev1.Node{nodeOf("a", "", "taints: [{effect: NoSchedule}]")}},
		"a missing label": {
			nodes: one, spec: "nodeSelector: {team: ml}", want: []string{"label the node a team=ml", "remove team=ml from the nodeSelector"},
		},
		"the control plane's former name": {
			nodes: []*corev1.Node{one[0], nodeOf("c", "node-role.kubernetes.io/control-plane: ''", "taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]")},
			spec:  "nodeSelector: {node-role.kubernetes.io/master: ''}, tolerations: [{key: node-role.kubernetes.io/master, operator: Exists}]",
			want: []string{
				"tolerate the taint node-role.kubernetes.io/control-plane:NoSchedule, and correct node-role.kubernetes.io/master= in the nodeSelector to node-role.kubernetes.io/control-plane=",
				"remove node-role.kubernetes.io/master= from the nodeSelector",
			},
		},
		"a port on the host's network": {
			nodes: one, running: web, spec: "hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]",
			want: []string{"use the host port 82 in place of 80 (with hostNetwork, the program must listen there), if its clients can use another port"},
		},
		"a label of hardware": {nodes: one, spec: "nodeSelector: {disk: ssd}", want: []string{"remove disk=ssd from the nodeSelector"}},
		"a misspelt key":      {nodes: one, spec: "nodeSelector: {zones: z1}", want: []string{"correct zones=z1 in the nodeSelector to zone=z1"}},
		"a misspelt value": {
			nodes: one, spec: requiring("{key: kubernetes.io/arch, operator: In, values: [x86_64]}"),
			want: []string{`correct "kubernetes.io/arch In [x86_64]" in the node affinity to "kubernetes.io/arch In [amd64]"`},
		},
		"a unit":         {nodes: one, spec: requesting("cpu: 500"), want: []string{"correct the cpu request of container app from 500 to 500m"}},
		"another system": {nodes: []*corev1.Node{nodeOf("a", "kubernetes.io/os: linux")}, spec: "nodeSelector: {kubernetes.io/os: windows}"},
		"a Windows node for a pod that names no system": {nodes: []*corev1.Node{nodeOf("a", "kubernetes.io/os: windows", dedicated)}},
		"another device": {nodes: []*corev1.Node{nodeOf("a", "nvidia.com/gpu.product: T4")}, spec: "nodeSelector: {nvidia.com/gpu.product: A10G}"},
		"another host": {
			nodes: one, spec: "nodeSelector: {kubernetes.io/hostname: b}",
			want: []string{"remove kubernetes.io/hostname=b from the nodeSelector, if the pod needs nothing that only its host has"},
		},
		"a spread that counts a closed node": {
			nodes: []*corev1.Node{one[0], tainted("node-role.kubernetes.io/control-plane")}, running: web, spec: spreading("app: web", corev1.LabelHostname),
			want: []string{
				"set nodeTaintsPolicy: Honor in the spread over kubernetes.io/hostname, so that it does not count nodes whose taints keep the pod off",
				"raise the maxSkew over kubernetes.io/hostname from 1 to 2",
			},
		},
		"a label that is a fact": {
			nodes: one, spec: "nodeSelector: {kubernetes.io/arch: arm64}",
			want: []string{"change kubernetes.io/arch=arm64 in the nodeSelector to kubernetes.io/arch=amd64, if the images run on amd64"},
		},
		"a value to add": {
			nodes: one, spec: requiring("{key: zone, operator: In, values: [z2]}"),
			want: []string{`change "zone In [z2]" in the node affinity to "zone In [z2, z1]"`},
		},
		"a bound that is no integer": {
			nodes: one, spec: requiring("{key: cores, operator: Gt, values: ['1.5']}"),
			want: []string{`change "cores Gt [1.5]" in the node affinity to "cores Gt [7]"`},
		},
		"a port":        {nodes: one, running: web, spec: "containers: [{ports: [{hostPort: 80}]}]", want: []string{otherPort}},
		"anti-affinity": {nodes: one, running: web, spec: relatingByZone("podAntiAffinity", "app: web"), want: []string{"make the required pod anti-affinity over zone a preferred one"}},
		"affinity":      {nodes: one, spec: relatingByZone("podAffinity", "app: db"), want: []string{"make the required pod affinity over zone a preferred one"}},
		"a spread key":  {nodes: one, spec: spreading("app: web", "rack"), want: []string{"make the spread over rack ScheduleAnyway"}},
		"a skew": {
			nodes: []*corev1.Node{one[0], full}, running: web, spec: spreading("app: web", corev1.LabelHostname),
			want: []string{"raise the maxSkew over kubernetes.io/hostname from 1 to 2"},
		},
		"a device that no node has": {
			nodes: one, spec: "containers: [{name: app, resources: {requests: {example.com/gpu: 1}, limits: {example.com/gpu: 1}}}]",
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
	fix := c.Fixes(podOf("p", "", "nodeSelector: {example.com/team: ml}"))[0]
	assert.Equal(t, reason.Outcome{Nodes: 1}, fix.Outcome)
	edits, err := json.Marshal(fix.Edits)
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"kind": "Pod", "namespace": "default", "name": "p", "summary": "tolerate the taint gpu:NoSchedule",
		 "patch": [{"op": "add", "path": "/spec/tolerations", "value": [{"key": "gpu", "operator": "Equal", "effect": "NoSchedule"}]}]},
		{"kind": "Node", "name": "a", "summary": "label the node a example.com/team=ml",
		 "patch": [{"op": "add", "path": "/metadata/labels/example.com~1team", "value": "ml"}]}]`, string(edits))
	assert.NotContains(t, c.Node("a").Labels, "example.com/team")
}

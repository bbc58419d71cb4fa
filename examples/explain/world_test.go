package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func TestVerdicts(t *testing.T) {
	a, p := node("a", "2"), pod("it", podSpec("1"))
	quota := func(rest string) string {
		return manifestOf("v1", "ResourceQuota", "q", "spec: {hard: {pods: 1}}\n"+rest)
	}
	load := pod("load", podSpec("1500m", "nodeName: a"))
	template := "template: {spec: " + podSpec("1", "restartPolicy: Never") + "}"
	for name, c := range map[string]struct {
		objects []string
		want    simulate.Fate
	}{
		"nothing to run on":       {[]string{p}, pending},
		"a node before a pool":    {[]string{a, pool("x"), p}, fits},
		"a bound pod is load":     {[]string{a, load, p}, pending},
		"a finished pod is none":  {[]string{a, load + "\nstatus: {phase: Succeeded}", p}, fits},
		"a pool takes the rest":   {[]string{a, load, pool("x"), p}, provisions},
		"Job":                     {[]string{a, manifestOf("batch/v1", "Job", "it", "spec: {"+template+"}")}, fits},
		"CronJob":                 {[]string{a, manifestOf("batch/v1", "CronJob", "it", "spec: {schedule: '@daily', jobTemplate: {spec: {"+template+"}}}")}, fits},
		"no replicas":             {[]string{a, workload("StatefulSet", "it", 0, podSpec("3"))}, pending},
		"a daemon ignores cordon": {[]string{node("a", "2", "spec: {unschedulable: true}"), workload("DaemonSet", "it", 0, podSpec("1"))}, fits},
		"daemons take room":       {[]string{pool("x", "{key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}"), workload("DaemonSet", "d", 0, podSpec("1")), p}, pending},
		"an invalid toleration":   {[]string{a, pod("it", podSpec("1", "tolerations: [{operator: Sometimes}]"))}, refused},
		"no container":            {[]string{a, pod("it", "{}")}, refused},
		"negative replicas":       {[]string{a, workload("Deployment", "it", -1, podSpec("1"))}, refused},
		"an unknown class":        {[]string{a, manifestOf("scheduling.k8s.io/v1", "PriorityClass", "low", ""), pod("it", podSpec("1", "priorityClassName: high"))}, refused},
		"a class that pods show":  {[]string{a, storedPod("s", "s", "Job", "s", podSpec("0", "nodeName: a, priority: 5, priorityClassName: high")), pod("it", podSpec("1", "priorityClassName: high"))}, fits},
		"a quota with room":       {[]string{a, quota(""), p}, fits},
		"a quota that pods use":   {[]string{node("a", "9"), quota(""), load, p}, refused},
		"a quota's own count":     {[]string{a, quota("status: {hard: {pods: 1}, used: {pods: 1}}"), p}, refused},
		"a stored pod is let in":  {[]string{a, quota(""), storedPod("it", "s", "Job", "s", podSpec("1"))}, fits},
	} {
		assert.Equal(t, c.want, ask(t, join(c.objects...)).about(t, "it").Verdict, name)
	}
}

// deployed is a Deployment of two replicas in a dump, with a pod on each of the given nodes.
func deployed(nodeNames ...string) string {
	objects := []string{node("a", "1"), node("b", "1"), workload("Deployment", "web", len(nodeNames), podSpec("1"))}
	for i, name := range nodeNames {
		objects = append(objects, storedPod(fmt.Sprint("web-", i), "web", "ReplicaSet", "web-abc", podSpec("1", fmt.Sprintf("nodeName: %q", name))))
	}
	return join(objects...)
}

func TestAWorkloadThatRunsInFullFits(t *testing.T) {
	a := ask(t, deployed("a", "b"), "-strict")
	require.Len(t, a.Workloads, 1)
	assert.Equal(t, fits, a.Workloads[0].Verdict)
	assert.Equal(t, 2, a.Workloads[0].Bound)
}

func TestAWorkloadWithPendingPodsIsPending(t *testing.T) {
	a := ask(t, deployed("a", "b", "", ""))
	require.Len(t, a.Workloads, 3)
	for _, e := range a.Workloads {
		assert.Equal(t, pending, e.Verdict, e.Name)
	}
	assert.Equal(t, &simulate.Ref{Kind: "Deployment", Namespace: "default", Name: "web"}, a.about(t, "web-2").Owner)
	assert.Equal(t, "0/2 nodes are available: 2 Insufficient cpu.", a.about(t, "web-2").Nodes.Message)
	assert.Equal(t, "web-2", a.about(t, "web-3").SameAs)
}

func TestWhatWasNotCheckedIsListedOnce(t *testing.T) {
	e := ask(t, join(pool("x"), pod("p", podSpec("1", "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]")))).about(t, "p")
	assert.Equal(t, []reason.Code{reason.NotChecked}, codes(e.NotChecked))
}

func TestTheLastLineNamesAnObjectWithSeveralWorkloadsOnce(t *testing.T) {
	const template = "template: {spec: {containers: [{name: c, image: i, resources: {requests: {cpu: 2}}}]}}"
	manifests := join(manifestOf("v1", "LimitRange", "r", "spec: {limits: [{type: Container, max: {cpu: 1}}]}"),
		manifestOf("ray.io/v1", "RayCluster", "d", "spec: {headGroupSpec: {"+template+"}, workerGroupSpecs: [{groupName: g, replicas: 1, "+template+"}]}"))
	stdout, stderr, _ := command(manifests, "-")
	assert.Equal(t, 1, strings.Count(stdout, "RayCluster default/d is refused"), stdout+stderr)
}

func TestWarnings(t *testing.T) {
	for want, manifests := range map[string]string{
		`did you mean nodeSelector?`:                      pod("p", podSpec("1", "nodeselector: {a: b}")),
		"did you mean":                                    pod("p", podSpec("1", "nodeSelector: {karpenter.sh/capacity-type: on_demand}")),
		"its own template does not meet":                  strings.Replace(workload("Deployment", "d", 1, podSpec("1")), "{app: d}", "{app: e}", 1),
		"Node gone: is not in the input":                  pod("p", podSpec("1", "nodeName: gone")),
		"the node takes none":                             manifestOf("v1", "Node", "n1", ""),
		"NodePool y2: spec.template.spec.requirements[0]": pool("y2", "{key: karpenter.sh/capacity-type, operator: In, values: [on_demand]}"),
		"NodePool x  refused":                             pool("x", "{key: a, operator: Near}"),
		"LimitRange default/r  refused":                   manifestOf("v1", "LimitRange", "r", "spec: {limits: [{type: Pod, min: {cpu: 2}, max: {cpu: 1}}]}"),
		"no amount of cpu can meet":                       manifestOf("v1", "LimitRange", "r", "spec: {limits: [{type: Pod, max: {cpu: 1}}, {type: Container, min: {cpu: 2}}]}"),
		"PodDisruptionBudget default/b  refused":          manifestOf("policy/v1", "PodDisruptionBudget", "b", "spec: {minAvailable: half}"),
	} {
		stdout, stderr, _ := command(manifests, "-catalog", "sample", "-")
		assert.Contains(t, stdout, want, stderr)
	}
}

func TestTheNearestNodesAreTheRoomiestOfThoseWithFewestFaults(t *testing.T) {
	tainted := node("tainted", "8", "spec: {taints: [{key: k, effect: NoSchedule}]}")
	var nearest []string
	for _, n := range ask(t, join(node("a", "1"), node("b", "3"), tainted, pod("p", podSpec("9")))).about(t, "p").Nodes.Nearest {
		nearest = append(nearest, n.Node)
	}
	assert.Equal(t, []string{"b", "a"}, nearest)
}

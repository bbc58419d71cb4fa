package simulate_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

var v1, v2 = app("app:1", "1"), app("app:2", "1")

func TestWhatTheKubeletReportsIsTheCause(t *testing.T) {
	const ended = unready + ", containerStatuses: [{name: app, restartCount: %d, state: {terminated: {exitCode: %d, reason: OOMKilled}}}]"
	for name, c := range map[string]struct {
		node, status string
		runs         reason.Verdict
		why          string
	}{
		"ready":                       {"", ready, yes, ""},
		"written without conditions":  {"", "phase: Running", yes, ""},
		"crashing":                    {"", crashing, no, "the container app of Pod/default/web-a is in CrashLoopBackOff: back-off 5m"},
		"between two crashes":         {"", fmt.Sprintf(ended, 2, 137), no, "the container app of Pod/default/web-a is in CrashLoopBackOff: OOMKilled, with exit code 137"},
		"after its first crash":       {"", fmt.Sprintf(ended, 1, 137), no, "the controller goes no further until Pod/default/web-a is ready"},
		"ended without an error":      {"", fmt.Sprintf(ended, 5, 0), no, "the controller goes no further until Pod/default/web-a is ready"},
		"without its image":           {"", noImage, no, "the container app of Pod/default/web-a is in ImagePullBackOff"},
		"an init container crashes":   {"", strings.Replace(crashing, "containerS", "initContainerS", 1), no, "the container app of Pod/default/web-a is in CrashLoopBackOff: back-off 5m"},
		"still starting":              {"", starting + ", containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]", unknown, "the controller goes no further until Pod/default/web-a is ready"},
		"on an unreachable node":      {unreachable, ready, no, "the pod can neither start nor stop, as its node is unreachable: Pod/default/web-a on n0"},
		"on one that has gone silent": {"silent", ready, no, "the pod can neither start nor stop, as its node is unreachable: Pod/default/web-a on n0"},
		"on one that is not ready":    {"notReady", ready, yes, ""},
	} {
		node := host("n0", "z0", "4")
		switch c.node {
		case "silent":
			node = strings.Replace(node, "status: {", "status: {conditions: [{type: Ready, status: Unknown}], ", 1)
		case "notReady":
			node = strings.Replace(node, "status: {", "status: {conditions: [{type: Ready, status: 'False'}, {type: DiskPressure, status: Unknown}], ", 1)
		default:
			node += c.node
		}
		r := review(t, dump(t, node, "*"+deployment(1, v1), replica("a", "n0", v1, c.status)))
		a := about(t, r, "web")
		assert.Equal(t, []reason.Verdict{c.runs, c.runs}, []reason.Verdict{a.Result, r.Result}, name)
		assert.Equal(t, c.runs == yes, a.Healthy, name)
		assert.Equal(t, c.runs != no, a.Runs(), name)
		assert.Equal(t, "["+c.why+"]", fmt.Sprint(a.NotReady), name)
	}
}

func TestAPodThatFailsIsNamedThoughItsOwnerWasNotGiven(t *testing.T) {
	r := review(t, dump(t, hosts(1, "4"), replica("a", "n0", v1, crashing), replica("b", "n0", v1, crashing),
		"*Pod debug spec: {nodeName: n0, "+v1+"}, status: {"+crashing+"}", "*Pod shell spec: {nodeName: n0, "+v1+"}, status: {"+noImage+"}"))
	var names []string
	for _, a := range r.Workloads {
		names = append(names, a.Name)
		assert.Equal(t, no, a.Result)
		assert.Equal(t, []reason.Code{reason.ContainerFails}, codes(a.NotReady))
	}
	assert.Equal(t, []string{"debug", "shell", "web-a"}, names)
	assert.Equal(t, no, r.Result)
}

func TestAJobNeedsNoReadyPod(t *testing.T) {
	for status, want := range map[string]reason.Verdict{unready: yes, crashing: no, starting: unknown} {
		assert.Equal(t, want, review(t, dump(t, hosts(1, "4"), "*"+job("load", "", v1), owned("load-a", "Job/load", "n0", v1, status))).Result, status)
	}
}

func TestATemplateThatFailsGetsPodsThatFail(t *testing.T) {
	cluster := func(statuses ...string) []string {
		lines := all(hosts(2, "8"), "*"+deployment(len(statuses), v1))
		for i, status := range statuses {
			lines = append(lines, replica(strconv.Itoa(i), "n0", v1, status))
		}
		return lines
	}
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"more replicas crash too":        {cluster(crashing), all(deployment(3, v1)), ending{no, `"desired":3,"running":3`, "none"}},
		"and lack the image too":         {cluster(noImage), all(deployment(3, v1)), ending{no, `"desired":3,"running":0`, "none"}},
		"a new image is taken to start":  {cluster(crashing), all(deployment(1, v2)), ending{completes: yes}},
		"so is more cpu, after a crash":  {cluster(crashing), all(deployment(1, app("app:1", "2"))), ending{completes: yes}},
		"but it brings no image":         {cluster(noImage), all(deployment(1, app("app:1", "2"))), ending{unknown, "which is in ImagePullBackOff in another pod", ""}},
		"a pull secret may":              {cluster(noImage), all(deployment(1, v1+", imagePullSecrets: [{name: registry}]")), ending{completes: yes}},
		"the same container may crash":   {cluster(crashing), all(deployment(1, v1+", tolerations: [{operator: Exists}]")), ending{unknown, "which is in CrashLoopBackOff in another pod", ""}},
		"unless it gets other volumes":   {cluster(crashing), all(deployment(1, v1+", volumes: [{name: tmp, emptyDir: {}}]")), ending{completes: yes}},
		"a container that goes is fine":  {cluster(crashing), all("*" + deployment(1, strings.Replace(v1, "name: app", "name: main", 1))), ending{completes: yes}},
		"a crash that stays is certain":  {cluster(ready, crashing), all(deployment(3, v1)), ending{no, "ContainerFails", ""}},
		"scaling down takes the crasher": {cluster(crashing, ready), all(deployment(1, v1)), ending{completes: yes}},
	})
}

func TestARolloutThatCrashesIsRolledBack(t *testing.T) {
	set := func(hash, pod string) string {
		return fmt.Sprintf("*ReplicaSet web-%s metadata: {ownerReferences: [{kind: Deployment, name: web, controller: true}]}, spec: {replicas: 1, template: {metadata: {labels: {app: web, pod-template-hash: %[1]s}}, spec: {%s}}}", hash, pod)
	}
	a := about(t, review(t, dump(t, hosts(1, "4"), "*"+deployment(1, v2), set("h1", v1), set("h2", v2), replica("a", "n0", v1, ready), owned("web-b", "ReplicaSet/web-h2", "n0", v2, crashing))), "web")
	assert.Equal(t, &simulate.Rollout{Completes: no, Desired: 1, Running: 2, Updated: 1, Pod: "web-b", Holds: a.Rollout.Holds}, a.Rollout)
	require.Equal(t, []string{"go back to the earlier template, whose pods are ready"}, summaries(a.Fixes))
	assert.True(t, a.Fixes[0].Live)
	assert.Equal(t, []reason.Operation{{Op: "replace", Path: "/spec/template/spec/containers/0/image", Value: []byte(`"app:1"`)}}, a.Fixes[0].Edits[0].Patch)
}

func TestADrainOfPodsThatCrash(t *testing.T) {
	cluster := all(hosts(2, "8"), "*"+deployment(2, v1), replica("a", "n0", v1, crashing), replica("b", "n1", v1, crashing))
	assert.Equal(t, yes, drain(t, dump(t, cluster...), "n0").Result, "it is no worse afterwards")
	s := stall(t, drain(t, dump(t, append(cluster, budget("minAvailable: 1"))...), "n0"))
	assert.Equal(t, []reason.Code{reason.ContainerFails}, codes(s.Reasons))
	assert.Equal(t, []string{"set unhealthyPodEvictionPolicy: AlwaysAllow in PodDisruptionBudget web"}, summaries(s.Fixes))

	cluster[2] = replica("a", "n0", v1, ready)
	ending{yes, "which is in CrashLoopBackOff in another pod", ""}.check(t, drain(t, dump(t, cluster...), "n0"))
	assert.Equal(t, unknown, drain(t, dump(t, cluster...), "n0").Result)
}

func TestARecordedRefusalStandsUntilItsCauseMayHaveChanged(t *testing.T) {
	refused := func(message string) string {
		return "*" + deployment(2, v1) + ", status: {conditions: [{type: ReplicaFailure, status: 'True', message: '" + message + "'}]}"
	}
	const denied, full = "denied by the house rules", `pods "x" is forbidden: exceeded quota: team`
	const small, large = "ResourceQuota team spec: {hard: {pods: 1}}", "ResourceQuota team spec: {hard: {pods: 2}}"
	node, running := hosts(2, "4"), replica("a", "n0", v1, ready)
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"nothing has changed":            {all(node, refused(denied)), all(deployment(2, v1)), ending{no, denied, "none"}},
		"a policy elsewhere has":         {all(node, refused(denied)), all("LimitRange other/r spec: {limits: []}", deployment(2, v1)), ending{no, denied, ""}},
		"a policy is applied unchanged":  {all(node, refused(denied), "*LimitRange r spec: {limits: [{type: Pod}]}"), all("LimitRange r spec: {limits: [{type: Pod}]}", deployment(2, v1)), ending{no, denied, ""}},
		"a policy has":                   {all(node, refused(denied)), all("LimitRange r spec: {limits: []}", deployment(2, v1)), ending{unknown, "still refuses its pods: " + denied, ""}},
		"the namespace's labels have":    {all(node, refused(denied), "*Namespace default"), all("Namespace default metadata: {labels: {a: b}}", deployment(2, v1)), ending{unknown, denied, ""}},
		"an account has come":            {all(node, refused(denied)), all("ServiceAccount web", deployment(2, v1)), ending{unknown, denied, ""}},
		"the template has":               {all(node, refused(denied)), all(deployment(2, v2)), ending{completes: yes}},
		"the quota explains it":          {all(node, running, refused(full), "*"+small), all(deployment(2, v1)), ending{no, "QuotaExceeded", `in ResourceQuota "team", raise pods from 1 to 2`}},
		"and is raised":                  {all(node, running, refused(full), "*"+small), all(large, deployment(2, v1)), ending{completes: yes}},
		"a quota that we do not see":     {all(node, running, refused(full)), all(deployment(2, v1)), ending{no, "ServerRefused", ""}},
		"a condition that is over":       {all(node, strings.Replace(refused(denied), "'True'", "'False'", 1)), all(deployment(2, v1)), ending{completes: yes}},
		"one that is about deleting":     {all(node, strings.Replace(refused(denied), "message", "reason: FailedDelete, message", 1)), all(deployment(2, v1)), ending{completes: yes}},
		"one of a ReplicaSet of its own": {all(node, strings.Replace(refused(denied), "Deployment", "ReplicaSet", 1)), all(controller("ReplicaSet", "web", "replicas: 2", v1)), ending{no, denied, ""}},
	})
	assert.Equal(t, denied, about(t, review(t, dump(t, node, refused(denied))), "web").RecordedMessage)
	ending{yes, "still refuses its pods", ""}.check(t, drain(t, dump(t, node, running, refused(full)), "n0"))
}

func TestAReplacementIsLikeTheRunningPod(t *testing.T) {
	const sidecar = "{name: proxy, image: proxy, resources: {requests: {cpu: 500m}}, volumeMounts: [{name: injected, mountPath: /x}]}"
	withSidecar := strings.TrimSuffix(v1, "]") + ", " + sidecar + "]"
	const onlyN0 = "{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n0]}]}]}"
	const term = "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}"
	for name, c := range map[string]struct {
		running, other string
		placed         int
	}{
		"nothing was added":      {v1, "", 1},
		"a sidecar":              {withSidecar, "", 0},
		"a native sidecar":       {v1 + ", initContainers: [" + strings.Replace(sidecar, "name: proxy", "name: proxy, restartPolicy: Always", 1) + "]", "", 0},
		"larger requests":        {app("app:1", "1500m"), "", 0},
		"a node selector":        {v1 + ", nodeSelector: {topology.kubernetes.io/zone: z0}", "", 0},
		"node affinity":          {v1 + ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " + onlyN0 + "}}", "", 0},
		"pod affinity":           {v1 + ", affinity: {podAffinity: " + fmt.Sprintf(term, "kubernetes.io/hostname", "cache") + "}", "", 0},
		"pod anti-affinity":      {v1 + ", affinity: {podAntiAffinity: " + fmt.Sprintf(term, "kubernetes.io/hostname", "db") + "}", owned("db-0", "StatefulSet/db", "n1", app("db", "0"), ready), 0},
		"a spread constraint":    {v1 + ", topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]", "", 0},
		"a class with overhead":  {v1 + ", runtimeClassName: vm", "*RuntimeClass vm handler: vm, overhead: {podFixed: {cpu: 1}}", 0},
		"a class that preempts":  {v1 + ", priorityClassName: high, priority: 9", "*PriorityClass high value: 9\n" + owned("db-0", "StatefulSet/db", "n1", v1, ready), 1},
		"a toleration":           {v1 + ", tolerations: [{key: team, operator: Exists}]", host("n1", "z1", "1") + taintedBy("team"), 1},
		"another scheduler runs": {v1 + ", schedulerName: other", "", -1},
	} {
		o := drain(t, dump(t, host("n0", "z0", "4"), host("n1", "z1", "1"), "*"+deployment(1, v1), replica("a", "n0", c.running, ready), c.other), "n0")
		if c.placed < 0 {
			assert.Equal(t, unknown, o.Result, name)
			continue
		}
		assert.Equal(t, c.placed, o.Workloads[0].Running, name)
	}

	cluster := all(hosts(1, "2500m"), "*"+deployment(1, v1), replica("a", "n0", withSidecar, ready))
	ranged := strings.Replace(replica("a", "n0", app("app:1", "1500m"), ready), "metadata: {", "metadata: {annotations: {kubernetes.io/limit-ranger: set}, ", 1)
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"the next template gets it too":      {cluster, all(deployment(1, v2)), ending{no, "Insufficient cpu", ""}},
		"and keeps its own new requests":     {cluster, all(deployment(1, app("app:2", "500m"))), ending{completes: yes}},
		"what a range gave is not injected":  {all(hosts(1, "2500m"), "*"+deployment(1, v1), ranged), all(deployment(1, v2)), ending{completes: yes}},
		"what the author took out stays out": {all(hosts(2, "1"), "*"+deployment(1, v1+", nodeSelector: {kubernetes.io/hostname: n0}"), replica("a", "n0", v1+", nodeSelector: {kubernetes.io/hostname: n0}", ready)), all("*" + deployment(1, v2)), ending{completes: yes}},
	})
}

func TestNoPodStopsOnAnUnreachableNode(t *testing.T) {
	const outOfService = "taint the node n0 as out of service, so that its pods are removed, if the machine is really shut down"
	nodes := host("n0", "z0", "4") + unreachable + "\n" + host("n1", "z1", "4")
	o := drain(t, dump(t, nodes, "*"+deployment(1, v1), replica("a", "n0", v1, ready)), "n0")
	ending{no, "NodeUnreachable", outOfService}.check(t, o)
	assert.Equal(t, [3]int{1, 1, 1}, counts(t, o), "a Deployment does not wait for it")

	const tolerant = ", tolerations: [{operator: Exists}]"
	set := func(pod string) string { return controller("StatefulSet", "web", "", pod) }
	leaving := deleted(owned("web-0", "StatefulSet/web", "n0", v1, ready))
	recreate := func(pod string) string { return controller("Deployment", "web", "strategy: {type: Recreate}", pod) }
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"a StatefulSet waits":           {all(nodes, "*"+set(v1), leaving), all(set(v1)), ending{no, "NodeUnreachable", outOfService}},
		"not on a node that answers":    {all(hosts(2, "4"), "*"+set(v1), leaving), all(set(v1)), ending{completes: yes}},
		"Recreate waits":                {all(nodes, "*"+recreate(v1), replica("a", "n0", v1, ready)), all(recreate(v2)), ending{no, `"running":0`, outOfService}},
		"a rolling update does not":     {all(nodes, "*"+deployment(1, v1), replica("a", "n0", v1, ready)), all(deployment(1, v2)), ending{completes: yes}},
		"a daemon does not start there": {all(nodes), all(controller("DaemonSet", "web", "", v1+tolerant)), ending{no, `"desired":2,"running":1`, ""}},
	})
	undrainable, err := dump(t, nodes, replica("a", "n0", v1, ready)).Undrainable(t.Context())
	require.NoError(t, err)
	require.Len(t, undrainable, 1)
	assert.Equal(t, []reason.Code{reason.NodeUnreachable}, codes(undrainable[0].Reasons))
}

// guard is a webhook on pods that the Service web answers. guardsService is that Service, with its namespace.
func guard(more string) string {
	return "*MutatingWebhookConfiguration guard webhooks: [{name: guard.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: web}}, rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods]}], " + more + "}]"
}

const guardsService = "*Namespace default\n*Service web spec: {selector: {app: web}, ports: [{port: 443}]}\n"

func TestAWebhookThatGuardsItsOwnServer(t *testing.T) {
	node, web := guardsService+hosts(2, "4"), all(deployment(1, v1))
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"fails closed":            {all(node, guard("")), web, ending{no, "WebhookUnavailable", ""}},
		"fails open":              {all(node, guard("failurePolicy: Ignore")), web, ending{completes: unknown}},
		"has conditions":          {all(node, guard("matchConditions: [{name: a, expression: 'false'}]")), web, ending{completes: unknown}},
		"leaves its own pods out": {all(node, guard("objectSelector: {matchLabels: {app: other}}")), web, ending{completes: yes}},
		"comes with the chart":    {all(node, guard("")[1:]), web, ending{completes: unknown}},
		"another pod answers":     {all(node, guard(""), owned("web-x", "Job/x", "n0", v1, ready)), web, ending{completes: unknown}},
		"another workload":        {all(node, guard("")), all(controller("Deployment", "api", "", v1)), ending{completes: unknown}},
		"is changed to fail open": {all(node, guard("")), all(guard("failurePolicy: Ignore"), web[0]), ending{completes: unknown}},
	})
	runApplies(t, simulate.Config{Trusted: []string{"guard"}}, map[string]applyCase{"is trusted": {all(node, guard("")), web, ending{completes: yes}}})
	assert.Equal(t, no, drain(t, dump(t, node, guard(""), "*"+web[0], replica("a", "n0", v1, ready)), "n0").Result, "its last pod is evicted")
}

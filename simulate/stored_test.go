package simulate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

func TestAPodThatWaitsInTheDump(t *testing.T) {
	const waits = starting + ", conditions: [{type: %s, status: '%s', message: '%s'}]"
	const ours = "0/1 nodes are available: 1 Insufficient cpu."
	bare := func(pod, status string) string { return "*Pod solo spec: {" + pod + "}, status: {" + status + "}" }
	for name, c := range map[string]struct {
		pod, recorded string
		runs          reason.Verdict
	}{
		"has room":                   {bare(v1, starting), "", yes},
		"has room by now":            {bare(v1, fmt.Sprintf(waits, "PodScheduled", "False", ours)), ours, yes},
		"waits for what we say":      {bare(app("a", "9"), fmt.Sprintf(waits, "PodScheduled", "False", ours+" preemption: no")), "", no},
		"waits for something else":   {bare(app("a", "9"), fmt.Sprintf(waits, "PodScheduled", "False", "other")), "other", no},
		"has some other condition":   {bare(app("a", "9"), fmt.Sprintf(waits, "Ready", "False", "other")), "", no},
		"has an outdated condition":  {bare(app("a", "9"), fmt.Sprintf(waits, "PodScheduled", "True", "other")), "", no},
		"has an owner and has room":  {owned("solo", "Other/x", "", v1, starting), "", yes},
		"has an owner and lacks it":  {owned("solo", "Other/x", "", app("a", "9"), starting), "", no},
		"is given twice, and shrank": {bare(app("a", "9"), starting) + "\n" + bare(v1, starting), "", yes},
	} {
		a := about(t, review(t, dump(t, hosts(1, "4"), c.pod)), "solo")
		assert.Equal(t, c.runs, a.Result, name)
		assert.Equal(t, c.recorded, a.RecordedMessage, name)
	}
}

func TestTheOlderOfTwoWaitingPodsGetsTheRoom(t *testing.T) {
	const pod = "*Pod %s metadata: {creationTimestamp: '%d-01-01T00:00:00Z'}, spec: {%s}, status: {phase: Pending}"
	r := review(t, dump(t, hosts(1, "1"), fmt.Sprintf(pod, "a", 2021, v1), fmt.Sprintf(pod, "b", 2020, v1)))
	assert.Equal(t, []reason.Verdict{no, yes}, []reason.Verdict{about(t, r, "a").Result, about(t, r, "b").Result})
}

func TestALiveFixSaysWhatElseItTakes(t *testing.T) {
	tainted := taintedBy("team")
	typo := v1 + ", nodeSelector: {topology.kubernetes.io/zones: z0}"
	for name, c := range map[string]struct {
		about, objects, note string
		deletes              []string
	}{
		"a toleration for a pod": {"solo", hosts(1, "4") + tainted + "\n*Pod solo spec: {" + v1 + "}, status: {phase: Pending}", "", nil},
		"a selector for a pod":   {"solo", hosts(1, "4") + "\n*Pod solo spec: {" + typo + "}, status: {phase: Pending}", "A live pod takes only new tolerations", nil},
		"a pod of an unknown owner": {
			"web-b", hosts(1, "4") + "\n" + replica("a", "n0", v1, ready) + "\n" + replica("b", "", typo, starting), "the template behind ReplicaSet web-h1", nil,
		},
		"a Job": {"web", hosts(1, "4") + "\n*" + job("web", "", typo) + "\n" + owned("web-a", "Job/web", "", typo, starting), "A live Job's template is fixed", nil},
		"a StatefulSet": {
			"web", hosts(1, "4") + "\n*" + controller("StatefulSet", "web", "replicas: 1", typo) + "\n" + owned("web-0", "StatefulSet/web", "", typo, starting), "", all("web-0"),
		},
	} {
		fixes := about(t, review(t, dump(t, c.objects)), c.about).Fixes
		require.NotEmpty(t, fixes, name)
		assert.Equal(t, c.note == "", fixes[0].Note == "", "%s: %s", name, fixes[0].Note)
		assert.Contains(t, fixes[0].Note, c.note, name)
		assert.Equal(t, c.deletes, fixes[0].Delete, name)
	}
}

func TestTheWaitingPodOfADaemonSetStaysWithItsNode(t *testing.T) {
	const pin = ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}}"
	w := dump(t, host("n0", "z0", "4"), host("n1", "z0", "500m"), "*"+controller("DaemonSet", "web", "", v1),
		owned("web-a", "DaemonSet/web", "n0", v1, ready), owned("web-b", "DaemonSet/web", "", v1+pin, starting))
	r := review(t, w)
	require.NotNil(t, about(t, r, "web").Unplaced)
	assert.Equal(t, all("n1"), about(t, r, "web").Unplaced.Nodes)
	assert.Equal(t, &simulate.Ref{Kind: "DaemonSet", Namespace: "default", Name: "web"}, about(t, r, "web-b").Owner)
}

func TestADaemonKnownByItsPodsGoesWithItsNode(t *testing.T) {
	w := dump(t, hosts(2, "4"), owned("web-a", "DaemonSet/web", "n0", v1, ready), owned("web-b", "DaemonSet/web", "n1", v1, ready),
		host("n2", "z0", "4"))
	o, err := w.Lose(t.Context(), "n0")
	require.NoError(t, err)
	assert.Equal(t, yes, o.Completes)
	assert.Equal(t, [3]int{1, 1, 1}, counts(t, o))
}

func TestAPodAttestsItsPriorityClass(t *testing.T) {
	const low = "*Pod low spec: {nodeName: n0, priority: 5, priorityClassName: usual, %s}, status: {phase: Running}"
	cluster := all(hosts(1, "2"), fmt.Sprintf(low, v1))
	manifest := deployment(1, v1+", priorityClassName: usual")
	a := about(t, review(t, worldOf(t, simulate.Config{}, append(cluster, manifest)...)), "web")
	assert.Equal(t, yes, a.Result)
	assert.Equal(t, int32(5), a.Admission.Priority)
	assert.Equal(t, no, applyText(t, dump(t, cluster...), manifest).Completes, "a complete list of classes lacks it")
}

func TestPreemptionSparesABudget(t *testing.T) {
	const urgent = "*PriorityClass urgent value: 100"
	for rule, victim := range map[string]string{"minAvailable: 1": "db-a", "minAvailable: 0": "web-a"} {
		w := dump(t, hosts(2, "1"), urgent, budget(rule), "*"+deployment(1, v1), replica("a", "n0", v1+", priority: 0", ready),
			owned("db-a", "Other/db", "n1", v1+", priority: 1", ready))
		manifest := controller("Deployment", "new", "replicas: 1", v1+", priorityClassName: urgent")
		o := applyText(t, w, manifest)
		require.NotEmpty(t, o.Losses, rule)
		assert.Equal(t, "Pod/default/"+victim, o.Losses[0].Object, rule)
	}
}

func TestAPodHoldsWhatTheKubeletGaveIt(t *testing.T) {
	const given = ready + ", containerStatuses: [{name: app, resources: {requests: {cpu: %s}}, allocatedResources: {cpu: %s}}]"
	for amounts, want := range map[[2]string]reason.Verdict{{"1", "1"}: yes, {"2", "1"}: no, {"1", "2"}: no} {
		// The node has room for the new pod once the resize is done.
		w := dump(t, hosts(1, "2"), "*ResourceQuota q spec: {hard: {requests.cpu: 9}}", replica("a", "n0", v1, fmt.Sprintf(given, amounts[0], amounts[1])))
		assert.Equal(t, want, applyText(t, w, controller("Deployment", "new", "replicas: 1", v1)).Completes, amounts)
	}
}

func withDevices() simulate.Config {
	return simulate.Config{Complete: allKinds(), Extensions: []fit.Extension{dra.Extension()}}
}

func TestAPodThatGoesGivesUpItsDevices(t *testing.T) {
	const request = "devices: {requests: [{name: a, exactly: {deviceClassName: gpu}}]}"
	const class = "*DeviceClass gpu spec: {}\n*ResourceClaimTemplate gpu spec: {spec: {" + request + "}}\n" +
		"*ResourceSlice s spec: {driver: example.com, nodeName: n0, pool: {name: n0, resourceSliceCount: 1}, devices: [{name: d}]}"
	claim := func(users ...string) string {
		for i, user := range users {
			users[i] = "{resource: pods, name: " + user + ", uid: uid-" + user + "}"
		}
		return "*ResourceClaim held spec: {" + request + "}, status: {reservedFor: [" + strings.Join(users, ", ") +
			"], allocation: {devices: {results: [{request: a, driver: example.com, pool: n0, device: d}]}}}"
	}
	const own, named = ", resourceClaims: [{name: a, resourceClaimTemplateName: gpu}]", ", resourceClaims: [{name: a, resourceClaimName: held}]"
	next := all(controller("Deployment", "web", "replicas: 1, strategy: {type: Recreate}", v2+own))
	cluster := func(pod, status, claim string) []string {
		return all(hosts(1, "4"), class, claim, "*"+deployment(1, v1+pod), replica("a", "n0", v1+pod, ready+status))
	}
	runApplies(t, withDevices(), map[string]applyCase{
		"of its own claim":         {cluster(own, ", resourceClaimStatuses: [{name: a, resourceClaimName: held}]", claim("web-a")), next, ending{yes, "", ""}},
		"of a claim that it names": {cluster(named, "", claim("web-a")), next, ending{yes, "", ""}},
		"unless another uses it":   {cluster(named, "", claim("web-a", "other")), next, ending{no, "cannot allocate all claims", ""}},
		"or it was never its own":  {cluster(named, "", claim()), next, ending{no, "cannot allocate all claims", ""}},
	})
}

func TestTheNearestNodesAreThoseMeantForThePod(t *testing.T) {
	const class = "*DeviceClass gpu spec: {}\n*ResourceClaimTemplate gpu spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu, count: 2}}]}}}\n" +
		"*ResourceSlice s spec: {driver: example.com, nodeName: n1, pool: {name: n1, resourceSliceCount: 1}, devices: [{name: d}]}"
	for pod, cluster := range map[string]string{
		"containers: [{name: app, image: a, resources: {limits: {cpu: 1, example.com/gpu: 2}}}]": strings.Replace(host("n1", "z0", "500m"), "pods: 110", "pods: 110, example.com/gpu: 1", 1),
		v1 + ", resourceClaims: [{name: a, resourceClaimTemplateName: gpu}]":                     host("n1", "z0", "500m") + "\n" + class,
	} {
		nearest := about(t, review(t, worldOf(t, withDevices(), host("n0", "z0", "4"), cluster, deployment(1, pod))), "web").Nodes.Nearest
		require.Len(t, nearest, 1, pod)
		assert.Equal(t, "n1", nearest[0].Node, pod)
	}
}

func TestAReplacementKeepsInjectedRulesOnce(t *testing.T) {
	const spread = ", topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: %s, labelSelector: {matchLabels: {app: web}}}]"
	soft, hard, softZone := fmt.Sprintf(spread, "rack", "ScheduleAnyway"), fmt.Sprintf(spread, "rack", "DoNotSchedule"), fmt.Sprintf(spread, "zone", "ScheduleAnyway")
	cluster := func(template, pod string) []string {
		return all(hosts(1, "4"), "*"+deployment(1, v1+template), replica("a", "n0", v1+pod, ready))
	}
	// No node has a rack, so the hard constraint stops the next pod.
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"added beside one for the same key": {cluster(soft, hard), all(deployment(1, v2+soft)), ending{no, "topology spread", ""}},
		"added beside one for another key":  {cluster(softZone, hard), all(deployment(1, v2+softZone)), ending{no, "topology spread", ""}},
		"the template's own, now replaced":  {cluster(soft, soft), all(deployment(1, v2+softZone)), ending{yes, "", ""}},
	})
}

func TestAnObjectThatCannotBeReadIsNamed(t *testing.T) {
	const pool = "NodePool p spec: {template: {spec: {requirements: [{key: a, operator: Near}]}}}"
	r := review(t, dump(t, hosts(1, "4"), "*"+pool, "*Node other apiVersion: example.com/v1", "*Widget w apiVersion: example.com/v1"))
	assert.Contains(t, codes(r.Warnings), reason.ObjectRefused)
	assert.Equal(t, map[string]int{"Node.example.com": 1, "Widget": 1}, r.Input.Skipped)
	assert.Equal(t, no, review(t, dump(t, hosts(1, "4"), pool)).Result)
}

func TestAWrittenPodOnANodeTakesItsRoom(t *testing.T) {
	for class, want := range map[string]reason.Verdict{"low": yes, "high": no} {
		w := worldOf(t, simulate.Config{}, hosts(1, "1"), "PriorityClass low value: 1", "PriorityClass high value: 9", "PriorityClass usual value: 5",
			"Pod a spec: {nodeName: n0, priorityClassName: "+class+", "+v1+"}", deployment(1, v1+", priorityClassName: usual"))
		assert.Equal(t, want, about(t, review(t, w), "web").Result, class)
	}
}

func TestAStatefulSetShrinksPastOneUnreadyPodOnly(t *testing.T) {
	set := func(replicas int) string {
		return controller("StatefulSet", "web", fmt.Sprint("replicas: ", replicas), v1)
	}
	cluster := func(second, third string) []string {
		return all(hosts(1, "4"), "*"+set(3), owned("web-0", "StatefulSet/web", "n0", v1, ready),
			owned("web-1", "StatefulSet/web", "n0", v1, second), owned("web-2", "StatefulSet/web", "n0", v1, third))
	}
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"the last":       {cluster(ready, crashing), all(set(1)), ending{yes, "", ""}},
		"an earlier one": {cluster(crashing, ready), all(set(1)), ending{yes, "", ""}},
		"both":           {cluster(crashing, crashing), all(set(1)), ending{no, "CrashLoopBackOff", ""}},
	})
}

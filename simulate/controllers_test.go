package simulate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate"
)

// countCase is a workload before and after, and its desired, running and updated pods at the end.
type countCase struct {
	cluster, before, after string
	want                   [3]int
}

func runCounts(t *testing.T, r release.Release, cases map[string]countCase) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			o := applyText(t, worldOf(t, simulate.Config{Release: r}, c.cluster, c.before), c.after)
			assert.Equal(t, c.want, counts(t, o))
		})
	}
}

// huge fits no node, so a rollout to it stops at its first step, which shows the strategy's arithmetic.
var huge = app("app:2", "99")

func TestDeployment(t *testing.T) {
	rolling := func(replicas int, surge, unavailable, pod string) string {
		return controller("Deployment", "web", fmt.Sprintf("replicas: %d, strategy: {rollingUpdate: {maxSurge: %s, maxUnavailable: %s}}", replicas, surge, unavailable), pod)
	}
	room := hosts(1, "40")
	runCounts(t, release.Release{}, map[string]countCase{
		"a quarter may be unavailable, rounded down": {room, deployment(7, v1), deployment(7, huge), [3]int{7, 6, 0}},
		"a count":                          {room, deployment(7, v1), rolling(7, "1", "3", huge), [3]int{7, 4, 0}},
		"more than there are":              {room, deployment(2, v1), rolling(2, "1", "5", huge), [3]int{2, 0, 0}},
		"one goes if both round to none":   {room, deployment(3, v1), rolling(3, "0", "10%", huge), [3]int{3, 2, 0}},
		"the surge is rounded up":          {hosts(1, "4"), deployment(3, v1), rolling(3, "1%", "0", v2), [3]int{3, 3, 3}},
		"without room for it, none goes":   {hosts(1, "3"), deployment(3, v1), rolling(3, "1", "0", v2), [3]int{3, 3, 0}},
		"without surge it needs no room":   {hosts(1, "3"), deployment(3, v1), rolling(3, "0", "1", v2), [3]int{3, 3, 3}},
		"Recreate takes all down first":    {room, deployment(3, v1), controller("Deployment", "web", "replicas: 3, strategy: {type: Recreate}", huge), [3]int{3, 0, 0}},
		"it scales down":                   {room, deployment(5, v1), deployment(2, v1), [3]int{2, 2, 2}},
		"to zero, with a new template too": {room, deployment(5, v1), deployment(0, v2), [3]int{0, 0, 0}},
		"a new one that is paused is idle": {room, "", controller("Deployment", "web", "replicas: 2, paused: true", v1), [3]int{2, 0, 0}},
		"a stored one that is paused runs": {room, "*" + controller("Deployment", "web", "replicas: 0, paused: true", v1), controller("Deployment", "web", "replicas: 2, paused: true", v1), [3]int{2, 2, 2}},
	})

	t.Run("a rollout that has stalled scales in proportion", func(t *testing.T) {
		stalled := applyText(t, worldOf(t, simulate.Config{}, room, deployment(10, v1)), rolling(10, "3", "2", huge))
		require.Equal(t, [3]int{10, 8, 0}, counts(t, stalled))
		// Of 18 pods in place of 13, the new template gets 7 in place of 5, and the old one the rest.
		scaled := applyText(t, stalled.After, rolling(15, "3", "2", huge))
		assert.Equal(t, [3]int{15, 11, 0}, counts(t, scaled))
		assert.Equal(t, 7, scaled.Bill.OnExistingNodes+4)
	})
}

func TestAReplicaSetDeletesTheLeastUsefulPodFirst(t *testing.T) {
	costly := func(line string) string {
		return strings.Replace(line, "metadata: {", "metadata: {annotations: {controller.kubernetes.io/pod-deletion-cost: '5'}, ", 1)
	}
	for name, c := range map[string]struct {
		pods []string
		// empty is the node whose drain then moves nothing.
		empty string
	}{
		"one that is not ready":    {all(replica("a", "n0", v1, unready), replica("b", "n1", v1, ready)), "n0"},
		"one that has not started": {all(replica("a", "n0", v1, starting), replica("b", "n1", v1, unready)), "n0"},
		"the cheaper one":          {all(replica("a", "n0", v1, ready), costly(replica("b", "n1", v1, ready))), "n0"},
		"the newer one":            {all(replica("a", "n0", v1, ready), replica("b", "n1", v1, ready)), "n1"},
	} {
		scaled := applyText(t, dump(t, append(c.pods, hosts(2, "4"), "*"+deployment(2, v1))...), deployment(1, v1))
		assert.Empty(t, drain(t, scaled.After, c.empty).Workloads, name)
	}
	crowded := dump(t, hosts(2, "4"), "*"+deployment(3, v1), replica("a", "n0", v1, ready), replica("b", "n0", v1, ready), replica("c", "n1", v1, ready))
	assert.Equal(t, 1, drain(t, applyText(t, crowded, deployment(2, v1)).After, "n1").Bill.OnExistingNodes, "one that shares its node")
}

func TestStatefulSetOrder(t *testing.T) {
	set := func(settings, pod string) string { return controller("StatefulSet", "web", settings, pod) }
	const parallel, from5 = "podManagementPolicy: Parallel, ", "ordinals: {start: 5}, "
	room := hosts(1, "40")
	runCounts(t, release.Release{}, map[string]countCase{
		"in order, it stops at the first pod":    {hosts(1, "2"), "", set("replicas: 5", v1), [3]int{5, 2, 2}},
		"an update takes one pod down":           {room, set("replicas: 4", v1), set("replicas: 4", huge), [3]int{4, 3, 0}},
		"so it does in parallel":                 {room, set(parallel+"replicas: 4", v1), set(parallel+"replicas: 4", huge), [3]int{4, 3, 0}},
		"in parallel it scales down at once":     {room, set(parallel+"replicas: 4", v1), set(parallel+"replicas: 1", v2), [3]int{1, 1, 1}},
		"the partition counts from the start":    {room, set(from5+"replicas: 4", v1), set(from5+"replicas: 4, updateStrategy: {rollingUpdate: {partition: 3}}", v2), [3]int{4, 4, 1}},
		"a new start moves the ordinals":         {room, set("replicas: 2", v1), set(from5+"replicas: 2", v1), [3]int{2, 2, 2}},
		"and needs room for both ranges":         {hosts(1, "2"), set("replicas: 2", v1), set(from5+"replicas: 2", v1), [3]int{2, 2, 2}},
		"OnDelete replaces none":                 {room, set("replicas: 2, updateStrategy: {type: OnDelete}", v1), set("replicas: 3, updateStrategy: {type: OnDelete}", v2), [3]int{3, 3, 1}},
		"a new pod below the partition is older": {room, set("replicas: 1", v1), set("replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}", v2), [3]int{3, 3, 1}},
	})
	const half = "replicas: 5, updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}"
	runCounts(t, release.Newest(), map[string]countCase{
		"maxUnavailable is rounded down": {room, set(parallel+"replicas: 5", v1), set(parallel+half, huge), [3]int{5, 3, 0}},
		"and is at least one":            {room, set("replicas: 1", v1), set("replicas: 1, updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}", v2), [3]int{1, 1, 1}},
	})
	recreates, err := release.Parse("1.37", map[string]bool{"StatefulSetRecreateStrategy": true})
	require.NoError(t, err)
	const recreate = "replicas: 3, updateStrategy: {type: Recreate}"
	runCounts(t, recreates, map[string]countCase{
		"Recreate takes all down first": {room, set(recreate, v1), set(recreate, huge), [3]int{3, 0, 0}},
		"and then brings them up":       {room, set(recreate, v1), set(recreate, v2), [3]int{3, 3, 3}},
	})
}

func TestAStatefulSetsNameMustLeaveRoomForTheHash(t *testing.T) {
	for length, want := range map[int]reason.Verdict{52: yes, 53: unknown, 54: unknown, 55: no} {
		manifest := strings.Replace(controller("StatefulSet", "web", "", v1), "web", strings.Repeat("a", length), 1)
		assert.Equal(t, want, applyText(t, dump(t, hosts(1, "4")), manifest).Completes, length)
	}
}

func TestAStalePodOfAStatefulSetOnlyNeedsDeleting(t *testing.T) {
	set := func(pod string) string { return controller("StatefulSet", "web", "replicas: 2", pod) }
	for name, pod := range map[string]string{"pending": owned("web-0", "StatefulSet/web", "", huge, starting), "crashing": owned("web-0", "StatefulSet/web", "n0", huge, crashing)} {
		s := stall(t, applyText(t, dump(t, hosts(2, "4"), "*"+set(huge), pod), set(v1)))
		require.Len(t, s.Fixes, 1, name)
		assert.Equal(t, []string{"web-0"}, s.Fixes[0].Delete, name)
		assert.Empty(t, s.Fixes[0].Edits, name)
		assert.Equal(t, [2]int{2, 2}, [2]int{s.Fixes[0].Places, s.Fixes[0].Of}, name)
	}
}

func TestDaemonSet(t *testing.T) {
	daemon := func(surge, unavailable, pod string) string {
		return controller("DaemonSet", "web", fmt.Sprintf("updateStrategy: {rollingUpdate: {maxSurge: %s, maxUnavailable: %s}}", surge, unavailable), pod)
	}
	old := controller("DaemonSet", "web", "", v1)
	runCounts(t, release.Release{}, map[string]countCase{
		"one node at a time":          {hosts(5, "4"), old, controller("DaemonSet", "web", "", huge), [3]int{5, 4, 0}},
		"a share is rounded up":       {hosts(5, "4"), old, daemon("0", "50%", huge), [3]int{5, 2, 0}},
		"with a surge, none goes":     {hosts(5, "4"), old, daemon("2", "0", huge), [3]int{5, 5, 0}},
		"a surge needs room":          {hosts(3, "1"), old, daemon("1", "0", v2), [3]int{3, 3, 0}},
		"and finishes with it":        {hosts(3, "2"), old, daemon("1", "0", v2), [3]int{3, 3, 3}},
		"OnDelete replaces none":      {hosts(3, "2"), old, controller("DaemonSet", "web", "updateStrategy: {type: OnDelete}", v2), [3]int{3, 3, 0}},
		"a narrower selector removes": {hosts(4, "2"), old, controller("DaemonSet", "web", "", v1+", nodeSelector: {topology.kubernetes.io/zone: z0}"), [3]int{2, 2, 2}},
	})
	tight := applyText(t, worldOf(t, simulate.Config{}, hosts(3, "1"), old), daemon("1", "0", v2))
	ending{no, "RolloutHeld", "set maxSurge: 0 and maxUnavailable: 1, so that a node's old pod goes first"}.check(t, tight)

	tainted := host("n1", "z1", "4") + taintedBy("team")
	a := about(t, review(t, dump(t, hosts(1, "4"), tainted, old)), "web")
	assert.Equal(t, yes, a.Result)
	assert.Equal(t, []reason.Code{reason.TaintNotTolerated}, codes(a.Warnings))

	idle := about(t, review(t, dump(t, tainted, controller("DaemonSet", "web", "", v1+", nodeSelector: {gpu: 'yes'}"))), "web")
	assert.Equal(t, yes, idle.Result)
	assert.Equal(t, simulate.Fits, idle.Verdict)
	assert.Empty(t, idle.Warnings)
}

func TestJob(t *testing.T) {
	room := hosts(1, "40")
	const finished = ", status: {conditions: [{type: %s, status: '%s'}]}"
	runCounts(t, release.Release{}, map[string]countCase{
		"one pod by default":           {room, "", job("load", "", v1), [3]int{1, 1, 1}},
		"no more than its completions": {room, "", job("load", "parallelism: 5, completions: 2", v1), [3]int{2, 2, 2}},
		"a queue that is empty":        {room, "", job("load", "parallelism: 5", v1) + ", status: {succeeded: 1, active: 3}", [3]int{3, 3, 3}},
		"one that is complete":         {room, "", job("load", "", v1) + fmt.Sprintf(finished, "Complete", "True"), [3]int{0, 0, 0}},
		"one that has not failed":      {room, "", job("load", "", v1) + fmt.Sprintf(finished, "Failed", "False"), [3]int{1, 1, 1}},
		"less parallelism":             {room, job("load", "parallelism: 3", v1), job("load", "parallelism: 1", v1), [3]int{1, 1, 1}},
	})
	cron := func(settings, pod string) string {
		return "CronJob load spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, " + pod + "}}}}, " + settings + "}"
	}
	const queued = ", metadata: {labels: {kueue.x-k8s.io/queue-name: batch}}"
	const small = "LimitRange r spec: {limits: [{type: Container, max: {cpu: 2}}]}"
	started := "*Job load-1 metadata: {ownerReferences: [{kind: CronJob, name: load, controller: true}]}, spec: {template: {spec: {" + v1 + "}}}\n" + owned("load-1-a", "Job/load-1", "n0", v1, crashing)
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"suspended":                  {all(room), all(job("load", "suspend: true", v1)), ending{unknown, "which is suspended", ""}},
		"suspended, and refused":     {all(room, small), all(job("load", "suspend: true", huge)), ending{no, "RequestAboveLimit", ""}},
		"queued":                     {all(room), all(job("load", "", v1) + queued), ending{unknown, "LocalQueue batch", ""}},
		"queued, and without a node": {all(room), all(job("load", "", huge) + queued), ending{unknown, "Insufficient cpu", ""}},
		"managed by another":         {all(room), all(job("load", "managedBy: example.com/queue", v1)), ending{unknown, `"desired":0`, ""}},
		"managed by its own":         {all(room), all(job("load", "managedBy: kubernetes.io/job-controller", v1)), ending{yes, `"desired":1`, ""}},
		"indexed, with a long name":  {all(room), all(strings.Replace(job("load", "completionMode: Indexed, completions: 1", v1), "load", strings.Repeat("a", 63), 1)), ending{completes: no}},
		"a CronJob that is off":      {all(room), all(cron("suspend: true", huge)), ending{yes, `"desired":0`, ""}},
		"a CronJob's next Job":       {all(room, "*"+cron("", v1), started), all(cron("", huge)), ending{no, "Insufficient cpu", ""}},
		"has nothing of the last":    {all(room, "*"+cron("", v1), started), all(cron("", v2)), ending{completes: yes}},
		"unless it is the same":      {all(room, "*"+cron("", v1), started), all(cron("", v1)), ending{no, "ContainerFails", ""}},
		"a CronJob's Job is counted": {all(room, "ResourceQuota q spec: {hard: {count/jobs.batch: 0}}"), all(cron("", v1)), ending{no, "count/jobs.batch", ""}},
		"and is validated":           {all(room), all(strings.Replace(cron("", v1), "template: {", "template: {metadata: {labels: {job-name: other}}, ", 1)), ending{no, "job-name", ""}},
	})
	running := review(t, dump(t, room, "*"+job("load", "", v1)+queued, owned("load-a", "Job/load", "n0", v1, ready)))
	assert.Equal(t, yes, running.Result, "its queue has admitted it")
	assert.False(t, about(t, review(t, dump(t, room, "*"+job("load", "suspend: true", v1))), "load").Healthy)
}

func TestWhatControllersCreateMeetsQuotasAndHooks(t *testing.T) {
	hook := func(resource string) string {
		return "*ValidatingWebhookConfiguration rules webhooks: [{name: rules.example.com, rules: [{operations: [CREATE], apiGroups: ['*'], apiVersions: ['*'], resources: [" + resource + "]}]}]"
	}
	const disk = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	withClaim := controller("StatefulSet", "web", "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: "+disk+"}]", v1)
	ephemeral := deployment(2, v1+", volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: "+disk+"}}}]")
	const devices = "ResourceClaimTemplate gpu spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu}}]}}}"
	room, sets := hosts(1, "40"), func(n int) string {
		return fmt.Sprintf("ResourceQuota q spec: {hard: {count/replicasets.apps: %d}}", n)
	}
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"a ReplicaSet":               {all(room, sets(0)), all(deployment(1, v1)), ending{no, "count/replicasets.apps", `in ResourceQuota "q", raise count/replicasets.apps from 0 to 1`}},
		"the next one":               {all(room, sets(1), deployment(1, v1)), all(deployment(1, v2)), ending{no, `"running":1,"updated":0`, ""}},
		"none for more replicas":     {all(room, sets(1), deployment(1, v1)), all(deployment(2, v1)), ending{completes: yes}},
		"a hook on ReplicaSets":      {all(room, hook("replicasets")), all(deployment(1, v1)), ending{unknown, "rules.example.com", ""}},
		"on ControllerRevisions":     {all(room, hook("controllerrevisions")), all(controller("DaemonSet", "web", "", v1)), ending{unknown, "rules.example.com", ""}},
		"on a StatefulSet's claims":  {all(room, disks, hook("persistentvolumeclaims")), all(withClaim), ending{unknown, "rules.example.com", ""}},
		"on ephemeral claims":        {all(room, disks, hook("persistentvolumeclaims")), all(ephemeral), ending{unknown, "rules.example.com", ""}},
		"on something else":          {all(room, disks, hook("secrets")), all(withClaim), ending{completes: yes}},
		"a quota on ephemeral claim": {all(room, disks, "ResourceQuota q spec: {hard: {disk.storageclass.storage.k8s.io/requests.storage: 1Gi}}"), all(ephemeral), ending{no, `"running":1`, `in ResourceQuota "q", raise disk.storageclass.storage.k8s.io/requests.storage from 1Gi to 2Gi`}},
		"a quota on devices":         {all(room, devices, "ResourceQuota q spec: {hard: {gpu.deviceclass.resource.k8s.io/devices: 1}}"), all(deployment(2, v1+", resourceClaims: [{name: a, resourceClaimTemplateName: gpu}]")), ending{no, "gpu.deviceclass", ""}},
	})

	w := dump(t, room, sets(3))
	for i := range 5 {
		o := applyText(t, w, controller("Deployment", "web", "revisionHistoryLimit: 1", app(fmt.Sprint("app:", i), "1")))
		require.Equal(t, yes, o.Completes, "old ones go")
		w = o.After
	}
}

func TestAnyObjectWithPodTemplatesHasEachPlacedOnce(t *testing.T) {
	trainer := func(master, worker string) string {
		return "PyTorchJob train apiVersion: kubeflow.org/v1, spec: {specs: [{template: {spec: {" + master + "}}}, {replicas: 8, template: {spec: {" + worker + "}}}]}"
	}
	node := all(hosts(1, "2"))
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"both run":                {node, all(trainer(v1, v1)), ending{unknown, `"desired":2,"running":2`, ""}},
		"one has no node":         {node, all(trainer(v1, huge)), ending{no, "Insufficient cpu", ""}},
		"one is refused":          {node, all(trainer(v1+", hostname: Master", v1)), ending{no, "spec.hostname", ""}},
		"one lacks its image":     {node, all(trainer(v1, "containers: [{name: app}]")), ending{unknown, `"field":"spec.specs[1].template.spec"`, ""}},
		"containers on their own": {node, all("Prometheus p apiVersion: example.com/v1, spec: {" + huge + "}"), ending{unknown, "the pods of this template", ""}},
		"one that exists":         {all(node[0], "*"+trainer(v1, v1)), all(trainer(v1, huge)), ending{unknown, `"desired":0`, ""}},
		"a built-in template":     {node, all("PodTemplate p template: {spec: {" + huge + "}}"), ending{completes: yes}},
	})
}

func TestAPartThatGoesLosesItsPods(t *testing.T) {
	ray := func(groups, more string) string {
		return "RayCluster r spec: {headGroupSpec: {template: {spec: {" + v1 + "}}}, workerGroupSpecs: [" + groups + "], " + more + "}"
	}
	w := dump(t, hosts(1, "8"), ray("{groupName: w, replicas: 2, numOfHosts: 2, template: {spec: {"+v1+"}}}", ""))
	assert.Equal(t, 5, review(t, review(t, w).After).Input.BoundPods)
	assert.Equal(t, 1, review(t, applyText(t, w, ray("", "")).After).Input.BoundPods)
	ending{unknown, "which is suspended", ""}.check(t, applyText(t, w, ray("", "suspend: true")))
	ending{unknown, "holds no template", ""}.check(t, applyText(t, w, "Rollout r spec: {workloadRef: {name: web}}"))
}

func TestADeploymentScalesDownItsOldSetsTogether(t *testing.T) {
	rolling := controller("Deployment", "web", "replicas: 4, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", huge)
	for name, c := range map[string]struct {
		statuses [4]string
		running  int
	}{
		"one ready pod in all goes":      {[4]string{ready, ready, ready, ready}, 3},
		"one that is not ready goes":     {[4]string{ready, ready, ready, unready}, 3},
		"but only one, of several such":  {[4]string{unready, ready, ready, unready}, 3},
		"even if all of them are broken": {[4]string{unready, unready, unready, unready}, 3},
	} {
		w := dump(t, hosts(1, "8"), "*"+rolling, replicaSet("h0", 2, v1, ""), replicaSet("h1", 2, v2, ""),
			older("a", "n0", c.statuses[0]), older("b", "n0", c.statuses[1]), replica("c", "n0", v2, c.statuses[2]), replica("d", "n0", v2, c.statuses[3]))
		assert.Equal(t, [3]int{4, c.running, 0}, counts(t, applyText(t, w, rolling)), name)
	}
}

func TestAReplicaSetDeletesAPodThatWaitsBeforeOneThatStarts(t *testing.T) {
	w := dump(t, hosts(1, "1"), "*"+deployment(2, v1), replica("a", "", v1, starting), replica("b", "n0", v1, starting))
	assert.Zero(t, applyText(t, w, deployment(1, v1)).Bill.OnExistingNodes)
}

func TestRecreateWaitsForAnOldPodThatDoesNotStop(t *testing.T) {
	cluster := func(strategy string) *simulate.World {
		return dump(t, hosts(1, "4"), host("n1", "z0", "4")+unreachable, "*"+controller("Deployment", "web", strategy, v2), replicaSet("h0", 0, v1, ""), deleted(older("a", "n1", ready)))
	}
	const recreate = "strategy: {type: Recreate}"
	assert.Equal(t, [3]int{1, 0, 0}, counts(t, applyText(t, cluster(recreate), controller("Deployment", "web", recreate, v2))))
	assert.Equal(t, [3]int{1, 1, 1}, counts(t, applyText(t, cluster(""), deployment(1, v2))))
}

func TestAStatefulSetKnownByItsPodsKeepsTheirNames(t *testing.T) {
	for owner, sameName := range map[string]bool{"StatefulSet/web": true, "Other/web": false} {
		o := drain(t, dump(t, hosts(1, "4"), owned("web-0", owner, "n0", v1, ready)), "n0")
		require.Len(t, o.Displaced, 1)
		assert.Equal(t, sameName, o.Displaced[0].Pod == "web-0", owner)
	}
}

func TestALargeWorkloadIsSpreadEvenly(t *testing.T) {
	w := applyText(t, dump(t, hosts(6, "40")), deployment(300, app("app", "100m"))).After
	for _, node := range all("n0", "n5") {
		o, err := w.Lose(t.Context(), node)
		require.NoError(t, err)
		assert.InDelta(t, 50, o.Bill.OnExistingNodes, 2, node)
	}
}

func TestNoPodPreemptsOnANodeThatIsUnreachable(t *testing.T) {
	w := dump(t, hosts(1, "1")+unreachable, "*PriorityClass urgent value: 100", replica("a", "n0", v1, ready))
	o := applyText(t, w, controller("Deployment", "new", "", v1+", priorityClassName: urgent, tolerations: [{operator: Exists}]"))
	assert.Equal(t, no, o.Completes)
	assert.Empty(t, o.Losses)
}

func TestOnlyARolloutOfACustomKindIsInDoubt(t *testing.T) {
	rollout := func(replicas int, pod string) string {
		return controller("Rollout", "web", fmt.Sprint("replicas: ", replicas), pod)
	}
	w := worldOf(t, simulate.Config{}, hosts(1, "8"), rollout(2, v1))
	const doubt = "how its controller replaces"
	assert.Contains(t, subjects(applyText(t, w, rollout(2, v2)).NotChecked), doubt)
	assert.NotContains(t, subjects(applyText(t, w, rollout(1, v1)).NotChecked), doubt)
}

func TestADrainedWorkloadIsNamedOnce(t *testing.T) {
	pods := all(hosts(1, "4"), "*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", "n0", v1, ready), budget("maxUnavailable: 1"), owned("db-0", "StatefulSet/db", "n0", v1, ready))
	o := drain(t, dump(t, pods...), "n0")
	assert.Equal(t, "web", stall(t, o).Name)
	require.Len(t, o.Displaced, 1)
	assert.Equal(t, "db", o.Displaced[0].Name)
}

func TestAWorkloadIsWorseIfItsNewPodIsNotReady(t *testing.T) {
	// The only other node does not answer, but these pods go there.
	anywhere := v1 + ", tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]"
	o := drain(t, dump(t, hosts(1, "4"), host("n1", "z0", "4")+unreachable, replica("a", "n0", anywhere, ready)), "n0")
	assert.Equal(t, []reason.Verdict{yes, no}, []reason.Verdict{o.Completes, o.Result})
}

func TestANewPodTakesNoNameThatIsInUse(t *testing.T) {
	first := stall(t, applyText(t, dump(t, hosts(1, "4"), "*Pod a spec: {nodeName: n0, "+v1+"}"), deployment(1, huge))).Pod
	assert.NotEqual(t, first, stall(t, applyText(t, dump(t, hosts(1, "4"), "*Pod "+first+" spec: {nodeName: n0, "+v1+"}"), deployment(1, huge))).Pod)
}

func TestAnIndexedJobsPodHasItsHostname(t *testing.T) {
	// A Job's name may have dots, but a hostname may not.
	dotted := func(settings string) []string {
		return all(strings.Replace(job("load", settings, v1), "load", "load.v1", 1))
	}
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"not indexed": {all(hosts(1, "4")), dotted(""), ending{completes: yes}},
		"indexed":     {all(hosts(1, "4")), dotted("completionMode: Indexed, completions: 1"), ending{completes: no}},
	})
}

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

func TestAWrittenPodIsAManifestUnlessItHasItsPlace(t *testing.T) {
	const large = "LimitRange r spec: {limits: [{type: Container, min: {cpu: 2}}]}"
	written := func(node, pod string) string { return replica("a", node, pod, "")[1:] }
	for name, c := range map[string]struct {
		objects          []string
		manifests, bound int
	}{
		"without a node":              {all("Pod a spec: {" + v1 + "}"), 1, 0},
		"on a node with room":         {all("Pod a spec: {nodeName: n0, " + v1 + "}"), 0, 1},
		"on one that was not given":   {all("Pod a spec: {nodeName: n9, " + v1 + "}"), 0, 1},
		"on one without room":         {all("Pod a spec: {nodeName: n0, " + huge + "}"), 1, 0},
		"that the server refuses":     {all("*"+large, "Pod a spec: {nodeName: n0, "+v1+"}"), 1, 0},
		"by a range that comes too":   {all(large, "Pod a spec: {nodeName: n0, "+v1+"}"), 2, 0},
		"beside a quota that is full": {all("ResourceQuota q spec: {hard: {pods: 0}}", "Pod a spec: {nodeName: n0, "+v1+"}"), 1, 1},
		"with an owner, it is there":  {all(written("n0", huge)), 0, 1},
		"or waits":                    {all(written("", huge)), 0, 0},
	} {
		in := review(t, dump(t, append(c.objects, hosts(1, "4"))...)).Input
		assert.Equal(t, [2]int{c.manifests, c.bound}, [2]int{in.Manifests, in.BoundPods}, name)
	}
	waits := review(t, dump(t, hosts(1, "4"), "*"+controller("Deployment", "other", "", huge), written("", v1)))
	assert.Equal(t, yes, waits.Result, "it is the question, and the other was stuck before")
}

func TestABarePodThatIsWrittenMeetsTheQuotasOfADump(t *testing.T) {
	for pods, want := range map[string]reason.Verdict{"1": no, "2": yes} {
		quota := fmt.Sprintf("*ResourceQuota q spec: {hard: {pods: %s}}, status: {hard: {pods: %[1]s}, used: {pods: 1}}", pods)
		assert.Equal(t, want, review(t, dump(t, hosts(1, "4"), quota, "Pod a spec: {nodeName: n0, "+v1+"}")).Result, pods)
	}
}

func TestAGivenPriorityClassOutweighsWhatAPodAttests(t *testing.T) {
	for name, c := range map[string]struct {
		objects, class string
		want           int32
	}{
		"a given class":  {"*PriorityClass usual value: 7", "usual", 7},
		"a system class": {"", "system-node-critical", 2000001000},
	} {
		pod := "*Pod a spec: {nodeName: n0, priority: 5, priorityClassName: " + c.class + ", " + v1 + "}, status: {phase: Running}"
		r := review(t, worldOf(t, simulate.Config{}, hosts(1, "4"), c.objects, pod, deployment(1, v1+", priorityClassName: "+c.class)))
		assert.Equal(t, c.want, about(t, r, "web").Admission.Priority, name)
	}
}

func TestWhichWorkloadAPodBelongsTo(t *testing.T) {
	set := func(owner string) string {
		text := "*" + strings.Replace(controller("ReplicaSet", "web", "replicas: 1", v1), "web", "web-h1", 1)
		if owner != "" {
			text += ", metadata: {ownerReferences: [{kind: " + owner + ", name: top, controller: true}]}"
		}
		return text
	}
	pod := owned("web-a", "ReplicaSet/web-h1", "n0", v1, ready)
	for name, c := range map[string]struct {
		objects []string
		want    string
	}{
		"the name of its ReplicaSet tells":   {all(pod, "*"+deployment(1, v1)), "Deployment web"},
		"unless that does not end in a hash": {all(strings.Replace(pod, "hash: h1", "hash: h2", 1), "*"+deployment(0, v1)), "ReplicaSet web-h1"},
		"a ReplicaSet tells better":          {all(pod, set("Deployment"), "*"+strings.Replace(deployment(1, v1), "web", "top", 1)), "Deployment top"},
		"one without an owner":               {all(pod, set("")), "ReplicaSet web-h1"},
		"one whose owner is of no known use": {all(pod, set("Other")), "ReplicaSet web-h1"},
		"another kind has no hash":           {all(labelled(owned("web-a", "Other/web-h1", "n0", v1, ready), "pod-template-hash: h1"), "*"+deployment(0, v1)), "Other web-h1"},
	} {
		moved := drain(t, dump(t, append(c.objects, hosts(2, "4"))...), "n0").Workloads
		require.Len(t, moved, 1, name)
		assert.Equal(t, c.want, moved[0].Kind+" "+moved[0].Name, name)
	}
}

func TestADumpedWorkloadThatHasCaughtUpMakesNoOwner(t *testing.T) {
	const none = "*ResourceQuota q spec: {hard: {count/replicasets.apps: 0, count/jobs.batch: 0}}"
	cron := "CronJob load spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, " + v1 + "}}}}}"
	room := hosts(1, "4") + "\n" + none
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"one with no pods":      {all(room, "*"+deployment(0, v1)), all(deployment(1, v1)), ending{completes: yes}},
		"one with a current":    {all(room, "*"+deployment(2, v2), replicaSet("h0", 1, v1, ""), replicaSet("h1", 1, v2, ""), older("a", "n0", ready), replica("b", "n0", v2, ready)), all(deployment(2, v2)), ending{completes: yes}},
		"one with only old":     {all(room, "*"+deployment(1, v2), replicaSet("h0", 1, v1, ""), older("a", "n0", ready)), all(deployment(1, v2)), ending{no, "count/replicasets.apps", ""}},
		"a CronJob needs a Job": {all(room, "*"+cron), all(cron), ending{no, "count/jobs.batch", ""}},
	})
}

func TestAStatefulSetsStatusNamesItsRevisionOnceItHasCaughtUp(t *testing.T) {
	pod := labelled(owned("web-0", "StatefulSet/web", "n0", app("mirror/app:1", "1"), ready), "controller-revision-hash: web-h1")
	for status, outdated := range map[string]bool{
		"observedGeneration: 2, updateRevision: web-h1": false,
		"observedGeneration: 1, updateRevision: web-h1": true,
		"observedGeneration: 2, updateRevision: web-h2": true,
	} {
		set := "*" + controller("StatefulSet", "web", "replicas: 1", v1) + ", metadata: {generation: 2}, status: {" + status + "}"
		assert.Equal(t, outdated, about(t, review(t, dump(t, hosts(1, "4"), set, pod)), "web").Rollout != nil, status)
	}
}

func TestANewQuotaCountsWhatIsThere(t *testing.T) {
	room := all(hosts(1, "4"), "*ConfigMap a", "*Pod a spec: {nodeName: n0, "+v1+"}, status: {phase: Running}", "*Pod other/a spec: {nodeName: n0, "+v1+"}, status: {phase: Running}")
	quota := func(hard string) string { return "ResourceQuota q spec: {hard: {" + hard + "}}" }
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"an object":                {room, all(quota("configmaps: 1"), "ConfigMap b"), ending{no, "configmaps", ""}},
		"a pod":                    {room, all(deployment(1, v1), quota("pods: 1")), ending{no, "pods", ""}},
		"once, in its namespace":   {room, all(deployment(1, v1), quota("pods: 2")), ending{completes: yes}},
		"not another quota's sums": {append(room[:4:4], "*ResourceQuota z spec: {hard: {pods: 9}}, status: {hard: {pods: 9}, used: {pods: 5}}"), all(deployment(1, v1), quota("pods: 2")), ending{completes: yes}},
	})
}

func TestAPodLevelResizeHoldsItsRoom(t *testing.T) {
	const pod = "*Pod a spec: {nodeName: n0, resources: {requests: {cpu: 1}}, containers: [{name: app, image: a}]}, status: {phase: Running, %s}"
	holding := func(status string) []string { return all(hosts(1, "2"), fmt.Sprintf(pod, status)) }
	web := all(deployment(1, v1))
	ofAClass := strings.Replace(fmt.Sprintf(pod, "resources: {requests: {cpu: 2}}"), "n0,", "n0, priorityClassName: high,", 1)
	runApplies(t, simulate.Config{Release: release.Newest()}, map[string]applyCase{
		"of a class":     {all(hosts(1, "2"), "*PriorityClass high value: 9", ofAClass), web, ending{completes: no}},
		"it is done":     {holding("resources: {requests: {cpu: 1}}, allocatedResources: {cpu: 1}"), web, ending{completes: yes}},
		"it is not done": {holding("resources: {requests: {cpu: 2}}, allocatedResources: {cpu: 1}"), web, ending{completes: no}},
		"nor reported":   {holding("resources: {requests: {cpu: 2}}"), web, ending{completes: no}},
	})
}

func TestANextPodIsLikeThoseOfTheCurrentTemplate(t *testing.T) {
	large := app("app:2", "3")
	for name, order := range map[string][2]string{"listed first": {"a", "b"}, "listed last": {"b", "a"}} {
		w := dump(t, hosts(1, "9"), "*"+controller("Deployment", "web", "paused: true, replicas: 2", v2), replicaSet("h0", 1, v1, ""), replicaSet("h1", 1, v2, ""),
			replica(order[0], "n0", large, ready), older(order[1], "n0", ready))
		assert.Equal(t, "3", about(t, review(t, w), "web").Admission.Requests.Cpu().String(), name)
	}
}

func TestAPodIsOutdatedIfItLacksALabelOrAnAnnotation(t *testing.T) {
	for metadata, outdated := range map[string]bool{"labels: {": false, "labels: {tier: a, ": true, "annotations: {checksum: a}, labels: {": true} {
		manifest := strings.Replace(deployment(1, v1), "labels: {", metadata, 1)
		assert.Equal(t, outdated, about(t, review(t, dump(t, hosts(1, "4"), manifest, replica("a", "n0", v1, ready))), "web").Rollout != nil, metadata)
	}
}

func TestAnEditedDumpIsARolloutWhateverItsStatusSays(t *testing.T) {
	const caughtUp = ", status: {replicas: 1, updatedReplicas: 1}"
	w := dump(t, hosts(1, "4"), "*"+deployment(1, v2)+caughtUp, replicaSet("h1", 1, v1, ""), replica("a", "n0", v1, ready))
	assert.NotNil(t, about(t, review(t, w), "web").Rollout)
}

func TestOnlyAPodOfAGivenCronJobBelongsToIt(t *testing.T) {
	const cron = "*CronJob load spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, %s}}}}}"
	started := all(hosts(2, "4"), "*"+job("load-1", "", v1)+", metadata: {ownerReferences: [{kind: CronJob, name: load, controller: true}]}", owned("load-a", "Job/load-1", "n0", v1, ready))
	assert.Equal(t, "Job", drain(t, dump(t, started...), "n0").Workloads[0].Kind)
	assert.Equal(t, "CronJob", drain(t, dump(t, append(started, fmt.Sprintf(cron, v1))...), "n0").Workloads[0].Kind)
}

func TestOnlyAWrittenNodeTakesItsStatusFromAManifest(t *testing.T) {
	larger, web := host("n0", "z0", "4")[1:], deployment(2, v1)
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a stored one":  {all(hosts(1, "1")), all(larger, web), ending{completes: no}},
		"a written one": {all(hosts(1, "1")[1:]), all(larger, web), ending{completes: yes}},
	})
}

func TestAQuotaCountsNoPodTwice(t *testing.T) {
	written := all(hosts(1, "4"), "Pod a spec: {nodeName: n0, "+v1+"}")
	ending{completes: yes}.check(t, applyText(t, dump(t, written...), "ResourceQuota q spec: {hard: {pods: 2}}", deployment(1, v1)))
}

func TestANamespaceIsAppliedBeforeWhatIsInIt(t *testing.T) {
	const restricted = "Namespace default metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}"
	ending{no, "PodSecurityViolated", ""}.check(t, applyText(t, dump(t, hosts(1, "4")), "Pod a spec: {"+v1+"}", restricted))
	ending{completes: yes}.check(t, applyText(t, worldOf(t, simulate.Config{Complete: simulate.Kinds()}), "ConfigMap team/a", "Namespace team"))
}

func TestScalingDownGivesReplicasBackToTheLimit(t *testing.T) {
	w := dump(t, "*"+controller("Deployment", "web", fmt.Sprint("replicas: ", simulate.MaxReplicas), v1), "*ResourceQuota q spec: {hard: {pods: 0}}")
	_, err := w.Apply(t.Context(), scene(t, deployment(0, v1), controller("Deployment", "www", "", v1))...)
	assert.NoError(t, err)
}

func TestAVolumeThatIsWrittenBesideDumpedNodesIsAManifest(t *testing.T) {
	const disk = "PersistentVolume disk spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], %s}"
	at, anywhere := fmt.Sprintf(disk, "hostPath: {path: /a}"), fmt.Sprintf(disk, "local: {path: /a}")
	for name, c := range map[string]struct {
		objects []string
		want    reason.Verdict
	}{
		"a valid one":                  {all(hosts(1, "4"), at), yes},
		"a local one without its node": {all(hosts(1, "4"), anywhere), no},
		"a change of its source":       {all(hosts(1, "4"), "*"+at, fmt.Sprintf(disk, "hostPath: {path: /b}")), no},
		"beside a written node":        {all(hosts(1, "4")[1:], anywhere), yes},
	} {
		assert.Equal(t, c.want, review(t, dump(t, append(c.objects, deployment(1, v1))...)).Result, name)
	}
}

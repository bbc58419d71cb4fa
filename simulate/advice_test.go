package simulate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/simulate"
)

func TestNoFixUndoesTheDrain(t *testing.T) {
	w := dump(t, hosts(1, "1"), "*"+deployment(1, v1), replica("a", "n0", v1, ready))
	o := drain(t, w, "n0")
	require.Len(t, o.Displaced, 1)
	assert.Equal(t, all("add one more node like n0"), summaries(o.Displaced[0].Fixes))
}

func TestARefusalGetsItsFixWithoutAnyNode(t *testing.T) {
	w := worldOf(t, simulate.Config{}, "LimitRange r spec: {limits: [{type: Container, min: {cpu: 2}}]}", deployment(1, app("app", "1")))
	fixes := about(t, review(t, w), "web").Fixes
	require.NotEmpty(t, fixes)
	assert.Equal(t, "in container app, raise the cpu request from 1 to 2", fixes[0].Summary)
}

func TestASecondReplicaIsAdvisedWhereItCanRun(t *testing.T) {
	const second = "run 2 replicas, so that the budget has one to spare"
	find := func(lines ...string) (fix simulate.Fix) {
		for _, f := range stall(t, drain(t, dump(t, append(lines, hosts(2, "4"), budget("minAvailable: 1"))...), "n0")).Fixes {
			if strings.HasPrefix(f.Summary, second) {
				fix = f
			}
		}
		return fix
	}
	plain := find("*"+deployment(1, v1), replica("a", "n0", v1, ready))
	assert.Equal(t, second, plain.Summary)
	assert.Empty(t, plain.Assumes)
	assert.Equal(t, "the application can run as several", find("*"+controller("StatefulSet", "web", "replicas: 1", v1), owned("web-0", "StatefulSet/web", "n0", v1, ready)).Assumes)
	assert.Zero(t, find(boundDisk(onDisk), "*"+deployment(1, v1+usesData), replica("a", "n0", v1+usesData, ready)), "they would share a disk")
}

func TestAFixIsLiveOnlyIfItCanBeMadeInTheCluster(t *testing.T) {
	tainted := taintedBy("team")
	typo, solo := v1+", nodeSelector: {topology.kubernetes.io/zoen: z0}", "Pod web spec: {%s}, status: {phase: Pending}"
	for name, c := range map[string]struct {
		objects []string
		live    bool
	}{
		"a stored pod takes a toleration": {all(hosts(1, "4")+tainted, "*"+fmt.Sprintf(solo, v1)), true},
		"but no other change":             {all(hosts(1, "4"), "*"+fmt.Sprintf(solo, typo)), false},
		"a pod that was only written":     {all(hosts(1, "4")+tainted, "Pod web spec: {"+v1+"}"), false},
		"a Job's template is fixed":       {all(hosts(1, "4"), "*"+job("web", "", typo)), false},
		"more nodes are no edit":          {all(hosts(1, "500m"), "*"+deployment(1, v1)), false},
	} {
		fixes := about(t, review(t, dump(t, c.objects...)), "web").Fixes
		require.NotEmpty(t, fixes, name)
		assert.Equal(t, c.live, fixes[0].Live, name)
	}
}

func TestAFixTakesAwayWithANullWhatTheManifestNeverSet(t *testing.T) {
	typo := v1 + ", nodeSelector: {topology.kubernetes.io/zoen: z0}"
	fixes := about(t, review(t, dump(t, hosts(1, "4"), "*"+deployment(1, typo), deployment(1, v1))), "web").Fixes
	require.NotEmpty(t, fixes)
	patch, err := json.Marshal(fixes[0].Edits[0].Patch)
	require.NoError(t, err)
	assert.Contains(t, string(patch), `zoen":null`)
}

func tolerate(key string) string {
	return "tolerate the taint " + key + ":NoSchedule, if the pod belongs on these reserved nodes"
}

func TestEachTaintGetsItsOwnFix(t *testing.T) {
	w := dump(t, host("n0", "z0", "4")+taintedBy("a"), host("n1", "z0", "4")+taintedBy("b"))
	assert.ElementsMatch(t, all(tolerate("a"), tolerate("b"), "remove the taint a:NoSchedule from the node n0, if the taint is left over"),
		summaries(stall(t, applyText(t, w, deployment(1, v1))).Fixes))
}

func TestTheFixThatPlacesMostComesFirst(t *testing.T) {
	for _, cpu := range [][2]string{{"1", "2"}, {"2", "1"}} {
		w := dump(t, host("n0", "z0", cpu[0])+taintedBy("a"), host("n1", "z0", cpu[1])+taintedBy("b"))
		fixes := stall(t, applyText(t, w, deployment(3, v1))).Fixes
		require.NotEmpty(t, fixes)
		assert.Equal(t, 2, fixes[0].Places)
	}
}

func TestADaemonSetWithoutANodeIsNotSentElsewhere(t *testing.T) {
	fixes := func(node, pod string) []string {
		return summaries(about(t, review(t, dump(t, node, controller("DaemonSet", "web", "", pod))), "web").Fixes)
	}
	assert.Equal(t, all(tolerate("team")), fixes(hosts(1, "4")+taintedBy("team"), v1))
	assert.Empty(t, fixes(hosts(1, "4"), v1+", nodeSelector: {gpu: 'yes'}"))
}

func TestNoLargerNodeIsAdvisedForADevice(t *testing.T) {
	gpu := "containers: [{name: app, image: a, resources: {limits: {example.com/gpu: 1}}}]"
	assert.Empty(t, stall(t, applyText(t, dump(t, hosts(1, "4")), deployment(1, gpu))).Fixes)
}

func TestAsManyNodesAreAdvisedAsAreNeeded(t *testing.T) {
	for replicas, want := range map[int]string{4: "add one more node like n0", 7: "add 3 more nodes like n0", 41: "add 20 more nodes like n0"} {
		assert.Contains(t, summaries(stall(t, applyText(t, dump(t, hosts(1, "2")), deployment(replicas, v1))).Fixes), want)
	}
}

func TestOnlyTheQuotaInTheWayIsRaised(t *testing.T) {
	const classes = disks + "\n*StorageClass fast provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer"
	const onClasses = "*ResourceQuota q spec: {hard: {disk.storageclass.storage.k8s.io/requests.storage: 0, fast.storageclass.storage.k8s.io/requests.storage: 0}}"
	claiming := func(class string) []string {
		return all(controller("StatefulSet", "web", "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, "+class+"}}]", v1))
	}
	const raise = `in ResourceQuota "q", raise `
	room := hosts(1, "4")
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"that of the default class": {all(room, classes, onClasses), claiming(""), ending{no, "", raise + "disk.storageclass.storage.k8s.io/requests.storage from 0 to 1Gi"}},
		"that of the named class":   {all(room, classes, onClasses), claiming("storageClassName: fast"), ending{no, "", raise + "fast.storageclass.storage.k8s.io/requests.storage from 0 to 1Gi"}},
		"not one that has room":     {all(room, "*ResourceQuota q spec: {hard: {pods: 9, requests.cpu: 1}}"), all(deployment(3, v1)), ending{no, "", raise + "requests.cpu from 1 to 3"}},
		"nor one that is overdrawn by others": {
			all(room, "*ResourceQuota q spec: {hard: {secrets: 1, requests.cpu: 1}}, status: {hard: {secrets: 1, requests.cpu: 1}, used: {secrets: 5, requests.cpu: 0}}"),
			all(deployment(3, v1)), ending{no, "", raise + "requests.cpu from 1 to 3"},
		},
		"for a workload and then its pods": {
			all(room, "*ResourceQuota q spec: {hard: {count/deployments.apps: 0, pods: 1}}"), all(deployment(2, v1)),
			ending{no, "", raise + "count/deployments.apps from 0 to 1 and raise pods from 1 to 2"},
		},
	})
}

func TestOnlyStalePodsThatAreNotReadyAreDeleted(t *testing.T) {
	const onDelete = "updateStrategy: {type: OnDelete}"
	set := func(pod string) string { return controller("StatefulSet", "web", "replicas: 2", pod) }
	w := dump(t, hosts(2, "4"), "*"+set(v1), owned("web-0", "StatefulSet/web", "n0", v1, crashing), owned("web-1", "StatefulSet/web", "n0", v1, ready))
	assert.Equal(t, all("web-0"), stall(t, applyText(t, w, set(v2))).Fixes[0].Delete)

	w = dump(t, hosts(1, "4"), "*"+controller("DaemonSet", "web", onDelete, v1), owned("web-a", "DaemonSet/web", "n0", v1, crashing))
	assert.Equal(t, all("web-a"), stall(t, applyText(t, w, controller("DaemonSet", "web", onDelete, v2))).Fixes[0].Delete)
}

func TestARollbackGoesToATemplateWhosePodsAreReady(t *testing.T) {
	v3 := app("app:3", "1")
	paused := "*" + controller("Deployment", "web", "replicas: 3, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", v3)
	w := dump(t, hosts(1, "8"), paused, replicaSet("h0", 2, v1, ""), replicaSet("h1", 1, v2, ""), replicaSet("h2", 1, v3, ""),
		older("a", "n0", ready), older("b", "n0", ready), replica("c", "n0", v2, crashing), owned("web-d", "ReplicaSet/web-h2", "n0", v3, crashing))
	fixes := about(t, review(t, w), "web").Fixes
	require.NotEmpty(t, fixes)
	assert.JSONEq(t, `"app:1"`, string(fixes[0].Edits[0].Patch[0].Value))
}

func TestARuleThatCameAfterAPodHidesNoFix(t *testing.T) {
	node := hosts(1, "4") + taintedBy("team")
	pod := "*Pod web spec: {" + v1 + "}, status: {phase: Pending}"
	fixes := func(policy string) []string {
		return summaries(about(t, review(t, dump(t, node, pod, policy)), "web").Fixes)
	}
	assert.Contains(t, fixes("*LimitRange r spec: {limits: [{type: Container, min: {cpu: 2}}]}"), tolerate("team"), "the range came after the pod")
}

func TestAClaimThatExistsIsNotFixedInItsTemplate(t *testing.T) {
	const class, disk = "*StorageClass gp3 provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer", "{storageClassName: gp33, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	set := controller("StatefulSet", "web", "volumeClaimTemplates: [{metadata: {name: data}, spec: "+disk+"}]", v1)
	inTemplate := func(lines ...string) bool {
		fixes := stall(t, applyText(t, dump(t, append(lines, hosts(1, "4"), class)...), set)).Fixes
		return strings.Contains(strings.Join(summaries(fixes), "\n"), "claim template")
	}
	assert.True(t, inTemplate())
	assert.False(t, inTemplate("*PersistentVolumeClaim data-web-0 spec: "+disk+", status: {phase: Pending}"))
}

func TestUnderOnDeleteAFixCountsThePodsThatRun(t *testing.T) {
	set := func(replicas int, pod string) string {
		return controller("StatefulSet", "web", fmt.Sprint("updateStrategy: {type: OnDelete}, replicas: ", replicas), pod)
	}
	fixes := stall(t, applyText(t, worldOf(t, simulate.Config{}, hosts(1, "2"), set(2, v1)), set(3, v2))).Fixes
	require.NotEmpty(t, fixes)
	assert.Equal(t, [2]int{3, 3}, [2]int{fixes[0].Places, fixes[0].Of})
}

func TestAStatefulSetsRollbackDeletesThePodThatCrashes(t *testing.T) {
	pod := func(name, revision, spec, status string) string {
		return labelled(owned(name, "StatefulSet/web", "n0", spec, status), "controller-revision-hash: "+revision)
	}
	w := dump(t, hosts(1, "4"), "*"+controller("StatefulSet", "web", "replicas: 2", v2), controllerRevision("StatefulSet", "web-h0", v1), controllerRevision("StatefulSet", "web-h1", v2),
		pod("web-0", "web-h0", v1, ready), pod("web-1", "web-h1", v2, crashing))
	fixes := about(t, review(t, w), "web").Fixes
	require.NotEmpty(t, fixes)
	assert.Equal(t, all("web-1"), fixes[0].Delete)
}

func TestNoNodeIsAdvisedThatThePodsCouldNotUse(t *testing.T) {
	// No node but their own meets the selector of these pods.
	pinned := v1 + ", nodeSelector: {kubernetes.io/hostname: n0}"
	w := dump(t, hosts(1, "4"), "*"+deployment(3, pinned), replica("a", "n0", pinned, ready), replica("b", "n0", pinned, ready), replica("c", "n0", pinned, ready), budget("maxUnavailable: 1"))
	for _, fix := range drain(t, w, "n0").Stalls[0].Fixes {
		assert.NotContains(t, fix.Summary, "more node")
	}
}

func TestAFixIsOfferedOnlyOnce(t *testing.T) {
	node := host("n0", "z1", "1")
	for name, c := range map[string]struct {
		world         *simulate.World
		manifest, fix string
	}{
		"the nodes and the pool have the same": {pooled(t, "", node), deployment(3, v1+", nodeSelector: {topology.kubernetes.io/zoen: z1}"), "zoen"},
		"a quota is raised":                    {dump(t, node, "*ResourceQuota q spec: {hard: {pods: 0}}"), deployment(1, v1), "raise pods"},
		"a pool's limit is raised":             {pooled(t, "0"), deployment(1, v1), "raise the cpu limit"},
	} {
		stalls := applyText(t, c.world, c.manifest).Stalls
		require.Len(t, stalls, 1, name)
		fixes := summaries(stalls[0].Fixes)
		assert.Equal(t, 1, strings.Count(strings.Join(fixes, "\n"), c.fix), "%s: %q", name, fixes)
	}
}

func TestWhatAPodsFixMayEdit(t *testing.T) {
	const zoen = ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zoen, operator: In, values: [z0]}]}]}}}"
	cluster := all(hosts(1, "4"), disks)
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"its node affinity":            {cluster, all(deployment(1, v1+zoen)), ending{no, "", `correct "topology.kubernetes.io/zoen In [z0]" in the node affinity to "topology.kubernetes.io/zone In [z0]"`}},
		"a claim that has no template": {cluster, all(claim("1Gi", "storageClassName: disc"), deployment(1, v1+usesData)), ending{no, "", "set the storageClassName of the claim data to disk"}},
	})
}

func TestNoFixOfAStoredPodBreaksALimitRange(t *testing.T) {
	fixes := func(least string) string {
		w := dump(t, hosts(1, "2"), "*LimitRange r spec: {limits: [{type: Container, min: {cpu: "+least+"}}]}", "*Pod web spec: {"+app("app", "2500m")+"}, status: {phase: Pending}")
		return strings.Join(summaries(about(t, review(t, w), "web").Fixes), "\n")
	}
	assert.Contains(t, fixes("1"), "lower the cpu request")
	assert.NotContains(t, fixes("2200m"), "lower the cpu request")
}

func TestAFixDoesNotCountThePodsOfADrainedNode(t *testing.T) {
	w := dump(t, hosts(1, "2"), host("n1", "z0", "1")+taintedBy("team"), "*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", "n0", v1, ready))
	o := drain(t, w, "n0")
	require.Len(t, o.Displaced, 1)
	assert.Equal(t, all("add one more node like n0"), summaries(o.Displaced[0].Fixes), "n1 has room for only one")
}

func TestAFixOfARolloutDoesNotCountTheOldPods(t *testing.T) {
	w := dump(t, hosts(1, "2"), host("n1", "z0", "4")+taintedBy("team"), "*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", "n0", v1, ready))
	fixes := stall(t, applyText(t, w, deployment(2, app("app:2", "4")))).Fixes
	require.NotEmpty(t, fixes)
	assert.NotContains(t, strings.Join(summaries(fixes), "\n"), "taint", "n1 has room for only one")
}

func TestNoQuotaIsRaisedForAPodThatNoNodeTakes(t *testing.T) {
	w := dump(t, hosts(1, "500m"), "*ResourceQuota q spec: {hard: {pods: 0}}")
	assert.Empty(t, stall(t, applyText(t, w, deployment(1, v1))).Fixes)
}

func TestNoFixPutsAStatefulSetOnSpotNodes(t *testing.T) {
	fixes := func(capacity string) []string {
		node := strings.Replace(hosts(1, "4"), "labels: {", "labels: {karpenter.sh/capacity-type: "+capacity+", ", 1) + taintedBy("team")
		return summaries(stall(t, applyText(t, dump(t, node), controller("StatefulSet", "web", "", v1))).Fixes)
	}
	assert.Contains(t, fixes("on-demand"), tolerate("team"))
	assert.NotContains(t, fixes("spot"), tolerate("team"))
}

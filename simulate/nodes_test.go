package simulate_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate"
)

func upgrade(t *testing.T, w *simulate.World, surge int, nodes ...string) simulate.Outcome {
	t.Helper()
	o, err := w.Upgrade(t.Context(), surge, nodes...)
	require.NoError(t, err)
	return o
}

func TestABudgetCountsPodsThatHaveEnded(t *testing.T) {
	const narrow = "narrow the selector of PodDisruptionBudget web, so that it leaves out the pods of Job sweep"
	for name, c := range map[string]struct {
		rule, other string
		ending
	}{
		"a finished Job's pod":       {"maxUnavailable: 1", owned("web-x", "Job/sweep", "n1", v1, "phase: Succeeded"), ending{no, "a pod of Job/default/sweep, which has no scale", narrow}},
		"a running one":              {"minAvailable: 10%", owned("web-x", "Job/sweep", "n1", v1, ready), ending{no, "Job/default/sweep", narrow}},
		"a count needs no scale":     {"minAvailable: 1", owned("web-x", "Job/sweep", "n1", v1, "phase: Failed"), ending{completes: yes}},
		"one that the drain deletes": {"maxUnavailable: 1", owned("web-x", "Job/sweep", "n0", v1, "phase: Succeeded"), ending{completes: yes}},
		"one of another selector":    {"maxUnavailable: 1", owned("db-x", "Job/sweep", "n1", v1, "phase: Succeeded"), ending{completes: yes}},
		"one of its own":             {"maxUnavailable: 1", replica("x", "n1", v1, "phase: Failed"), ending{completes: yes}},
		"one of an unknown kind":     {"maxUnavailable: 1", owned("web-x", "Cache/c", "n1", v1, ready), ending{unknown, "have a scale", ""}},
	} {
		t.Run(name, func(t *testing.T) {
			w := dump(t, hosts(2, "8"), "*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", "n1", v1, ready), budget(c.rule), c.other)
			o := drain(t, w, "n0")
			c.check(t, o)
			undrainable, err := w.Undrainable(t.Context())
			require.NoError(t, err)
			assert.Equal(t, o.Completes != yes, slices.ContainsFunc(undrainable, func(n fit.NodeReasons) bool { return n.Node == "n0" }))
		})
	}
}

func TestABudgetGoesByItsStatusWhereAnOwnerWasNotGiven(t *testing.T) {
	for name, c := range map[string]struct {
		owner, status string
		want          reason.Verdict
	}{
		"without a status":            {"ReplicaSet/web-h1", "", yes},
		"a replica is missing":        {"ReplicaSet/web-h1", "expectedPods: 3", no},
		"the status is behind":        {"ReplicaSet/web-h1", "expectedPods: 1", yes},
		"a kind that has a scale":     {"Cache/c", "expectedPods: 2", yes},
		"a kind that has shown none":  {"Cache/c", "observedGeneration: 1", no},
		"one that has shown too many": {"Cache/c", "expectedPods: 3", no},
	} {
		w := dump(t, hosts(2, "8"), owned("web-a", c.owner, "n0", v1, ready), owned("web-b", c.owner, "n1", v1, ready), budget("maxUnavailable: 1")+", status: {"+c.status+"}")
		assert.Equal(t, c.want, drain(t, w, "n0").Completes, name)
	}
}

func TestAPodThatIsNotReadyIsEvictedOnlyWhileItsBudgetHolds(t *testing.T) {
	for rule, want := range map[string]reason.Verdict{
		"minAvailable: 1": yes, "minAvailable: 2": no, "minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow": yes,
		"minAvailable: 2, unhealthyPodEvictionPolicy: IfHealthyBudget": no,
	} {
		w := dump(t, hosts(2, "8"), "*"+deployment(2, v1), replica("a", "n0", v1, unready), replica("b", "n1", v1, ready), budget(rule))
		assert.Equal(t, want, drain(t, w, "n0").Completes, rule)
	}
	// With no pod desired and none ready, the budget allows nothing.
	assert.Equal(t, no, drain(t, dump(t, hosts(2, "8"), "*"+deployment(1, v1), replica("a", "n0", v1, unready), budget("maxUnavailable: 1")), "n0").Completes)
	assert.Equal(t, yes, drain(t, dump(t, hosts(2, "8"), "*"+deployment(1, v1), replica("a", "n0", v1, starting), budget("minAvailable: 1")), "n0").Completes)
}

func TestAPodWithoutAControllerFailsADrain(t *testing.T) {
	w := dump(t, hosts(2, "4"), "*Pod debug spec: {nodeName: n0, "+v1+"}, status: {"+ready+"}",
		"*Pod static metadata: {annotations: {kubernetes.io/config.mirror: a}}, spec: {nodeName: n1, "+v1+"}, status: {"+ready+"}")
	ending{no, "PodNotRecreated", "drain with --force, if the pod is not needed"}.check(t, drain(t, w, "n0"))
	assert.Equal(t, yes, drain(t, w, "n1").Result)
	upgraded := upgrade(t, w, 1, "n0")
	assert.Equal(t, []reason.Verdict{yes, no}, []reason.Verdict{upgraded.Completes, upgraded.Result})
	assert.Equal(t, []reason.Code{reason.PodNotRecreated}, codes(upgraded.Losses))
}

func TestWhatStaysOnANodeIsALoss(t *testing.T) {
	mounting := func(mount, path string) string {
		return "containers: [{name: app, image: app, volumeMounts: [{name: token, mountPath: /t}, " + mount + "]}], volumes: [{name: store, hostPath: {" + path + "}}]"
	}
	const onN0 = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n0]}]}]}}, "
	for name, c := range map[string]struct {
		pod, other    string
		drained, lost []reason.Code
	}{
		"a folder that it writes": {mounting("{name: store, mountPath: /s}", "path: /s"), "", []reason.Code{reason.HostDataLeft}, []reason.Code{reason.HostDataLeft}},
		"one that it only reads":  {mounting("{name: store, mountPath: /s, readOnly: true}", "path: /s"), "", nil, nil},
		"a socket":                {mounting("{name: store, mountPath: /s}", "path: /s, type: Socket"), "", nil, nil},
		"a local volume":          {v1 + usesData, boundDisk("local: {path: /d}"), nil, []reason.Code{reason.LocalVolumeLost}},
		"a driver's on one node":  {v1 + usesData, boundDisk(onN0 + onDisk), nil, []reason.Code{reason.LocalVolumeLost}},
		"a disk of the network":   {v1 + usesData, boundDisk(onDisk), nil, nil},
	} {
		w := dump(t, hosts(2, "4"), owned("db-0", "StatefulSet/db", "n0", c.pod, ready), c.other)
		lost, err := w.Lose(t.Context(), "n0")
		require.NoError(t, err)
		assert.Equal(t, c.drained, codes(drain(t, w, "n0").Losses), name)
		assert.Equal(t, c.lost, codes(lost.Losses), name)
	}
}

func TestALostZoneIsDown(t *testing.T) {
	const pool = "*NodePool any spec: {template: {spec: {nodeClassRef: {group: example.com, kind: Class, name: a}, requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [z0, z1]}]}}}"
	pinned := v1 + ", nodeSelector: {topology.kubernetes.io/zone: z0}"
	workload := "*" + deployment(1, pinned) + "\n" + replica("a", "n0", pinned, ready)
	by := func(text string) []selector.Selector {
		s, err := selector.Parse(text)
		require.NoError(t, err)
		return []selector.Selector{s}
	}
	for name, c := range map[string]struct {
		cluster   string
		selectors []selector.Selector
		names     []string
		ending
	}{
		"by its label":               {pool, by("topology.kubernetes.io/zone=z0"), nil, ending{no, "DomainDown", ""}},
		"its one node by name":       {pool, nil, all("n0"), ending{unknown, `"onNewNodes":1`, ""}},
		"by another label":           {pool, by("kubernetes.io/hostname=n0"), nil, ending{unknown, `"onNewNodes":1`, ""}},
		"a part of it":               {pool + "\n" + host("n2", "z0", "0"), by("topology.kubernetes.io/zone=z0,kubernetes.io/hostname=n0"), nil, ending{unknown, `"onNewNodes":1`, ""}},
		"no fix adds a node there":   {"", by("topology.kubernetes.io/zone=z0"), nil, ending{no, "LabelMismatch", "change topology.kubernetes.io/zone=z0 in the nodeSelector to topology.kubernetes.io/zone=z1"}},
		"as one does for a lone one": {"", nil, all("n0"), ending{no, "LabelMismatch", "add one more node like n0"}},
	} {
		t.Run(name, func(t *testing.T) {
			o, err := dump(t, hosts(2, "4"), workload, c.cluster).LoseBy(t.Context(), c.selectors, c.names...)
			require.NoError(t, err)
			c.check(t, o)
		})
	}
	lost, err := dump(t, hosts(2, "4"), workload, pool).Lose(t.Context(), "n0")
	require.NoError(t, err)
	ending{no, "DomainDown", ""}.check(t, lost)
	ending{no, "DomainDown", ""}.check(t, applyText(t, lost.After, pool[1:]+", metadata: {labels: {a: b}}", deployment(1, pinned)))
}

func TestUpgrade(t *testing.T) {
	full := all(hosts(3, "2"), deployment(6, v1))
	for name, c := range map[string]struct {
		cluster      []string
		surge, least int
		stalledAt    string
		result       reason.Verdict
	}{
		"a spare node takes each node's pods":    {append(full[:2:2], budget("maxUnavailable: 1")), 1, 1, "", yes},
		"without it, the budget holds":           {append(full[:2:2], budget("maxUnavailable: 1")), 0, 1, "n0", no},
		"more than it needs":                     {append(full[:2:2], budget("maxUnavailable: 1")), 7, 1, "", yes},
		"without a budget, pods wait for a node": {full, 0, 0, "", yes},
		"no surge helps this budget":             {append(full[:2:2], budget("minAvailable: 6")), 2, -1, "n0", no},
		"a daemon follows":                       {all(hosts(3, "2"), controller("DaemonSet", "web", "", v1)), 1, 0, "", yes},
		"a pod that names its node":              {all(hosts(3, "2"), deployment(1, v1+", nodeSelector: {kubernetes.io/hostname: n1}")), 1, 0, "", no},
		"a node that does not answer":            {all(hosts(2, "2"), host("n2", "z0", "2")+unreachable, replica("a", "n2", v1, ready)), 1, -1, "n2", no},
	} {
		t.Run(name, func(t *testing.T) {
			o := upgrade(t, dump(t, c.cluster...), c.surge, "n2", "n0", "n1")
			assert.Equal(t, c.result, o.Result)
			assert.Equal(t, c.stalledAt, o.StalledAt)
			assert.Equal(t, c.stalledAt == "", o.Completes == yes)
			assert.Equal(t, c.least, *cmp.Or(o.LeastSurge, ptr(-1)))
			if c.stalledAt == "" {
				assert.Equal(t, all("n0-new", "n1-new", "n2-new"), o.After.Nodes(selector.Everything()))
			}
		})
	}
	_, err := dump(t, full...).Upgrade(t.Context(), -1, "n0")
	assert.ErrorContains(t, err, "negative")
}

func TestANewNodeHasTheDriversAndDevicesOfTheOld(t *testing.T) {
	const gpu = "*DeviceClass gpu spec: {}\n*ResourceClaimTemplate gpu spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: gpu}}]}}}\n" +
		"*ResourceSlice s spec: {driver: example.com, nodeName: n0, pool: {name: n0, resourceSliceCount: 1}, devices: [{name: d}]}"
	w := worldOf(t, withDevices(),
		hosts(1, "4"), gpu, deployment(1, v1+", resourceClaims: [{name: a, resourceClaimTemplateName: gpu}]"))
	assert.Equal(t, yes, upgrade(t, w, 1, "n0").Result)

	const oneSlot = "*CSINode n0 spec: {drivers: [{name: disk.example.com, nodeID: n0, allocatable: {count: 1}}]}"
	set := controller("StatefulSet", "db", "replicas: 2, volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]", v1)
	ending{no, "max volume count", ""}.check(t, applyText(t, upgrade(t, dump(t, hosts(1, "4"), disks, oneSlot), 1, "n0").After, set))
}

func TestWhereChanceDecidesNothingIsCertain(t *testing.T) {
	// The small pod ties between the two nodes, and only n1 could take the pinned one.
	cluster := all(hosts(2, "2"), host("n2", "z0", "4"), owned("a-0", "StatefulSet/a", "n2", v1, ready),
		owned("b-0", "StatefulSet/b", "n2", app("b", "2")+", nodeSelector: {topology.kubernetes.io/zone: z1}", ready))
	o := drain(t, dump(t, cluster...), "n2")
	assert.Equal(t, []reason.Verdict{yes, unknown}, []reason.Verdict{o.Completes, o.Result})
	assert.Contains(t, subjects(o.Bill.NotChecked), "it may stall, if the scheduler picks other nodes among those that tie")
	require.Len(t, o.Displaced, 1)
	assert.Equal(t, "b", o.Displaced[0].Name)

	// Now the usual order is the one that stalls.
	manifests := all(controller("Deployment", "a", "", v1), controller("Deployment", "b", "", app("b", "2")+", nodeSelector: {topology.kubernetes.io/zone: z0}"))
	ending{unknown, "it may stall, unless the scheduler picks other nodes", "add one more node like n0"}.check(t, applyText(t, dump(t, hosts(2, "2")), manifests...))
	r := review(t, dump(t, append(manifests, hosts(2, "2"))...))
	assert.Equal(t, []reason.Verdict{unknown, yes, unknown}, []reason.Verdict{r.Result, about(t, r, "a").Result, about(t, r, "b").Result})
	assert.Equal(t, yes, applyText(t, dump(t, hosts(4, "2")), manifests...).Completes, "with more room, any order will do")
}

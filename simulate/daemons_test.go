package simulate_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubematch/kubematch/simulate"
)

func TestWhichPodsADaemonSetKeeps(t *testing.T) {
	const onDelete, surging = "updateStrategy: {type: OnDelete}", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"
	set := func(settings, pod string) string { return controller("DaemonSet", "web", settings, pod) }
	on := func(node, status string) string { return owned("web-"+node, "DaemonSet/web", node, v1, status) }
	two := hosts(2, "4")
	runApplies(t, simulate.Config{}, map[string]applyCase{
		"a failing old pod is replaced at once": {all(two, "*"+set("", v1), on("n0", crashing), on("n1", crashing)), all(set("", v2)), ending{yes, `"updated":2`, ""}},
		"so it is with a surge":                 {all(two, "*"+set(surging, v1), on("n0", crashing), on("n1", crashing)), all(set(surging, v2)), ending{yes, `"updated":2`, ""}},
		"even if the surge is used up": {
			all(two, "*"+set(surging, v1), on("n0", ready), on("n1", crashing)), all(set(surging, app("app:2", "8"))), ending{no, `"running":1,"updated":0`, ""},
		},
		"but not under OnDelete": {all(two, "*"+set(onDelete, v1), on("n0", crashing), on("n1", ready)), all(set(onDelete, v2)), ending{no, `"running":2,"updated":0`, ""}},
		"a pod that is stopping is waited for": {
			all(hosts(1, "4"), host("n1", "z0", "4")+unreachable, "*"+set("", v1+", tolerations: [{operator: Exists}]"), deleted(on("n1", ready))),
			all(set("", v1+", tolerations: [{operator: Exists}]")), ending{no, `"desired":2,"running":1`, ""},
		},
		"the older of two on a node stays": {
			all(hosts(1, "4"), "*"+set("", v1), on("n0", ready), owned("web-z", "DaemonSet/web", "n0", v1, crashing)), all(set("", v1)), ending{yes, `"running":1`, ""},
		},
	})
}

func TestADaemonSetCountsTheNodesThatChange(t *testing.T) {
	const inZone = ", nodeSelector: {topology.kubernetes.io/zone: z0}"
	w := worldOf(t, simulate.Config{}, hosts(3, "4"), controller("DaemonSet", "web", "", v1+inZone), controller("DaemonSet", "other", "", v1))
	for name, c := range map[string]struct {
		node string
		pods int
	}{
		"one joins its zone":   {host("n1", "z0", "4"), 3},
		"one leaves it":        {host("n0", "z1", "4"), 1},
		"one stays in it":      {host("n0", "z0", "8"), 2},
		"one stays outside it": {host("n1", "z1", "8"), 2},
	} {
		r := review(t, applyText(t, w, strings.TrimPrefix(c.node, "*")).After)
		assert.Equal(t, [2]int{c.pods, c.pods}, [2]int{about(t, r, "web").Replicas, about(t, r, "web").Bound}, name)
		assert.Equal(t, c.pods+3, r.Input.BoundPods, name)
	}
}

func TestADaemonComesBackOnlyWhereItsPodHasGone(t *testing.T) {
	stored := func(name string, nodes ...string) (lines []string) {
		for _, node := range nodes {
			lines = append(lines, owned(name+"-"+node, "DaemonSet/"+name, node, v1, ready))
		}
		return append(lines, "*"+controller("DaemonSet", name, "", v1))
	}
	w := dump(t, append(stored("web", "n0", "n1"), hosts(2, "4"), replica("a", "n1", v1, ready))...)
	o := applyText(t, w, strings.Replace(host("n1", "z1", "4")[1:], "labels: {", "labels: {team: a, ", 1), host("n2", "z0", "4")[1:])
	assert.Equal(t, 1, o.Bill.OnExistingNodes, "only the new node needs a pod")
	r := review(t, o.After)
	assert.Equal(t, [2]int{3, 4}, [2]int{about(t, r, "web").Bound, r.Input.BoundPods})
}

func TestADaemonsPodMayBeOnANodeThatWasNotGiven(t *testing.T) {
	w := worldOf(t, simulate.Config{}, hosts(1, "4"), "*"+controller("DaemonSet", "web", "", v1), owned("web-a", "DaemonSet/web", "n9", v1, ready))
	assert.Equal(t, 2, review(t, review(t, w).After).Input.BoundPods)
}

func TestADaemonWaitsOnlyForItsOwnPodToStop(t *testing.T) {
	anywhere := v1 + ", tolerations: [{operator: Exists}]"
	w := dump(t, host("n0", "z0", "4")+unreachable, host("n1", "z0", "4")+unreachable, host("n2", "z0", "4")+unreachable,
		"*"+controller("DaemonSet", "web", "", anywhere), deleted(owned("web-a", "DaemonSet/web", "n0", anywhere, ready)),
		deleted(owned("db-0", "StatefulSet/db", "n1", v1, ready)), deleted(owned("db-1", "StatefulSet/db", "n2", v1, ready)))
	assert.Equal(t, 2, review(t, w).Bill.OnExistingNodes)
}

func TestAMisscheduledDaemonLacksNoPlace(t *testing.T) {
	tainted := host("n1", "z1", "4") + taintedBy("team")
	r := review(t, dump(t, hosts(1, "4"), tainted, "*"+controller("DaemonSet", "web", "", v1),
		owned("web-a", "DaemonSet/web", "n0", v1, ready), owned("web-b", "DaemonSet/web", "n1", v1, ready)))
	assert.Nil(t, about(t, r, "web").Unplaced)
	assert.Equal(t, yes, r.Result)
}

func TestNoFixTakesADaemonsPodOffItsNode(t *testing.T) {
	small := host("n1", "z0", "500m")
	for _, fix := range stall(t, applyText(t, pooled(t, "", hosts(1, "4"), small), controller("DaemonSet", "web", "", v1))).Fixes {
		assert.NotContains(t, fix.Summary, "affinity")
		assert.Empty(t, fix.Outcome.Pool)
	}
}

func TestADaemonSetLooksOnlyAtItsOwnPodsOnANodeThatChanges(t *testing.T) {
	const inZone = ", nodeSelector: {topology.kubernetes.io/zone: z0}"
	w := dump(t, hosts(2, "4"), "*"+controller("DaemonSet", "web", "", v1), "*"+controller("DaemonSet", "other", "", v1+inZone),
		owned("web-a", "DaemonSet/web", "n0", v1, ready), owned("web-b", "DaemonSet/web", "n1", v1, ready), owned("other-a", "DaemonSet/other", "n0", v1+inZone, ready))
	o := applyText(t, w, host("n0", "z0", "8")[1:], host("n1", "z1", "8")[1:])
	assert.Zero(t, o.Bill.OnExistingNodes)
	assert.Equal(t, 3, review(t, o.After).Input.BoundPods)
}

package simulate_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// older is a stored pod of the Deployment web whose template is v1, where the current one is v2.
func older(suffix, node, status string) string {
	return owned("web-"+suffix, "ReplicaSet/web-h0", node, v1, status)
}

func TestAStallNamesThePodThatTellsMost(t *testing.T) {
	paused := func(replicas int) string {
		return controller("Deployment", "web", fmt.Sprint("paused: true, replicas: ", replicas), v2)
	}
	current := func(suffix, node, status string) string { return replica(suffix, node, v2, status) }
	for name, c := range map[string]struct {
		pods []string
		want string
	}{
		"not one that is ready":           {all(current("a", "n0", ready), current("b", "n0", unready)), "web-b"},
		"the older of two that are alike": {all(current("a", "n0", unready), current("b", "n0", unready)), "web-a"},
		"one whose fault is known":        {all(current("a", "n0", unready), current("b", "n0", crashing)), "web-b"},
		"even of an older template":       {all(current("a", "n0", unready), older("b", "n0", crashing)), "web-b"},
		"else one of the current one":     {all(older("a", "n0", unready), current("b", "n0", unready)), "web-b"},
		"so among those that fail":        {all(older("a", "n0", crashing), current("b", "n0", crashing)), "web-b"},
	} {
		w := dump(t, append(c.pods, hosts(1, "8"), "*"+paused(2), replicaSet("h0", 1, v1, ""), replicaSet("h1", 1, v2, ""))...)
		assert.Equal(t, c.want, applyText(t, w, paused(2)).Stalls[0].Pod, name)
	}
}

func TestTheWaitingPodOfTheCurrentTemplateIsNamed(t *testing.T) {
	large := app("app:1", "50")
	paused := controller("Deployment", "web", "paused: true, replicas: 4", huge)
	w := dump(t, hosts(1, "8"), "*"+paused, replicaSet("h0", 2, large, ""), replicaSet("h1", 2, huge, ""), owned("web-a", "ReplicaSet/web-h0", "", large, starting),
		replica("b", "", huge, starting), replica("c", "", huge, starting), owned("web-d", "ReplicaSet/web-h0", "", large, starting))
	assert.Equal(t, "web-b", stall(t, applyText(t, w, paused)).Pod)
}

func TestAPodThatFailsSettlesWhatAWaitingOneLeavesOpen(t *testing.T) {
	paused := controller("Deployment", "web", "paused: true, replicas: 2", v2)
	cluster := func(second string) []string {
		return all(hosts(1, "1"), "*"+paused, replicaSet("h0", 1, v1, ""), replicaSet("h1", 1, v2, ""), replica("a", "", v2, starting), second)
	}
	// A pool that could not be listed might buy a node for the pod that waits.
	runApplies(t, simulate.Config{Unlisted: map[schema.GroupKind][]string{kinds.NodePool: nil}}, map[string]applyCase{
		"it crashes":            {cluster(replica("b", "n0", v2, crashing)), all(paused), ending{no, "CrashLoopBackOff", ""}},
		"it is only not ready":  {cluster(replica("b", "n0", v2, unready)), all(paused), ending{unknown, "Insufficient cpu", ""}},
		"its template is older": {cluster(older("b", "n0", crashing)), all(paused), ending{unknown, "Insufficient cpu", ""}},
	})
}

func TestWhatHoldsARollout(t *testing.T) {
	held := func(kind, settings string) reason.Reason {
		o := applyText(t, worldOf(t, simulate.Config{}, hosts(5, "4"), controller(kind, "web", settings, v1)), controller(kind, "web", settings, huge))
		holds := stall(t, o).Holds
		require.Len(t, holds, 1)
		return holds[0]
	}
	assert.Equal(t, "4", held("Deployment", "replicas: 5, strategy: {rollingUpdate: {maxUnavailable: 30%}}").Want, "its share is rounded down")
	assert.Equal(t, "3", held("DaemonSet", "updateStrategy: {rollingUpdate: {maxUnavailable: 30%}}").Want, "its share is rounded up")
	assert.Empty(t, stall(t, applyText(t, dump(t, hosts(1, "4")), deployment(1, huge))).Holds, "a new workload has no old pod")
	running := worldOf(t, simulate.Config{}, hosts(1, "4"), deployment(1, v1))
	assert.Empty(t, stall(t, applyText(t, running, deployment(-1, v2))).Holds, "a refused one starts no rollout")
}

func TestAPodForOneNodeGetsThatNodesReasons(t *testing.T) {
	s := stall(t, applyText(t, dump(t, host("n0", "z0", "4"), host("n1", "z0", "500m")), controller("DaemonSet", "web", "", v1)))
	assert.Equal(t, []reason.Code{reason.InsufficientResource}, codes(s.Reasons))
}

func TestABlockedEvictionSaysWhatTheBudgetWaitsFor(t *testing.T) {
	cluster := func(second, rule string) *simulate.World {
		return dump(t, hosts(2, "4"), "*"+deployment(2, v1), replica("a", "n0", v1, ready), replica("b", "n1", v1, second), budget(rule))
	}
	assert.Equal(t, []reason.Code{reason.ContainerFails}, codes(stall(t, drain(t, cluster(crashing, "maxUnavailable: 1"), "n0")).Reasons))
	strict := drain(t, cluster(ready, "maxUnavailable: 0"), "n0")
	assert.Empty(t, stall(t, strict).Reasons)
	assert.Empty(t, strict.Displaced)
}

func TestHowManyReplicasLackAPlace(t *testing.T) {
	const onDelete, partition = "updateStrategy: {type: OnDelete}, ", "updateStrategy: {rollingUpdate: {partition: 2}}, "
	for name, c := range map[string]struct {
		settings string
		want     int
	}{
		"all, if each is to be replaced":     {"", 5},
		"only the new ones under OnDelete":   {onDelete, 3},
		"and so with a partition above them": {partition, 3},
	} {
		w := worldOf(t, simulate.Config{}, hosts(1, "4"), controller("StatefulSet", "web", c.settings+"replicas: 2", v1))
		o := applyText(t, w, controller("StatefulSet", "web", c.settings+"replicas: 5", huge))
		require.Len(t, o.Bill.Unplaced, 1, name)
		assert.Equal(t, c.want, o.Bill.Unplaced[0].Replicas, name)
	}
}

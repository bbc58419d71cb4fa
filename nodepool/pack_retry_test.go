package nodepool_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
)

// These tests are about plans in which the first place that Pack tries for a pod is the wrong one.

func TestAPodMakesWayForOneThatHasNoOtherNode(t *testing.T) {
	// No pool sells a rack. db needs c, which leaves web only a, which leaves api only b.
	cluster := pt.Cluster(t, fit.Config{}, plainNode("a", "cpu=2", "rack", "a"), plainNode("b", "cpu=2", "rack", "b"), plainNode("c", "cpu=2", "rack", "c"))
	plan := checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{Cluster: cluster},
		replicas(1, "api", "cpu=2", pt.Requires("rack In a b")),
		replicas(1, "web", "cpu=1500m", pt.Requires("rack In a c")),
		replicas(1, "db", "cpu=1", pt.Requires("rack In c")))
	assert.ElementsMatch(t, []string{"a: 1 web", "b: 1 api", "c: 1 db"}, planSummary(plan))
}

func TestAZoneThatWasOnlyTriedDoesNotCountForSpread(t *testing.T) {
	// Only db may go to z1, but web must be in its zone. So no node is in z1, and api has no skew in z2.
	reserved := pt.Pool("reserved", pt.Zone+" In z1")
	reserved.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "db", Effect: corev1.TaintEffectNoSchedule}}
	config := nodepool.Config{Pools: []*nodepool.NodePool{reserved, pt.Pool("open", pt.Zone+" In z2")}}
	for _, key := range []string{pt.Zone, pt.Hostname} {
		plan := checkedPlan(t, config, nodepool.PackOptions{},
			replicas(1, "db", "", pt.Tolerates("db")), replicas(1, "web", "", pt.Follows("db", key)), replicas(3, "api", "", pt.Spreads(pt.Zone, 1)))
		assert.Equal(t, map[string]int{"db": 1, "web": 1, "api": 3}, placedByApp(plan), key)
		assert.Equal(t, map[string]int{"z2": 3}, zonesOf(plan, "api"), key)
	}
}

func TestAPodThatJoinsANodeTiesItToItsOwnDomains(t *testing.T) {
	// Without the tie, the node could be launched in a capacity type for which the spread was not checked.
	plan := checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{},
		replicas(1, "db", "cpu=1", pt.Follows("db", pt.Hostname), pt.Spreads(pt.Zone, 1)),
		replicas(1, "web", "", pt.Follows("db", pt.Hostname), pt.Spreads(pt.CapacityType, 1)))
	require.Equal(t, []string{"all c2 z1 spot: 1 db, 1 web"}, planSummary(plan))
	candidates := plan.Claims[0].Candidates
	assert.Equal(t, []string{"z1", "spot"}, slices.Concat(candidates.Values(pt.Zone), candidates.Values(pt.CapacityType)))
}

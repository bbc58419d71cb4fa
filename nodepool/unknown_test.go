package nodepool_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func unknownMachines(t *testing.T, limits string, daemons ...*corev1.Pod) *nodepool.Planner {
	t.Helper()
	pool := pt.Pool("all")
	pool.Spec.Limits = nodepool.Limits(pt.Amounts(limits))
	planner, err := nodepool.New(nodepool.Config{Pools: []*nodepool.NodePool{pool}, Daemons: daemons, CatalogOptional: true})
	require.NoError(t, err)
	return planner
}

func TestRequestsCountAgainstTheLimitsOfUnknownMachines(t *testing.T) {
	for name, c := range map[string]struct {
		limits, requests string
		placed           int
	}{
		"no limit":                               {"", "cpu=100", 8},
		"no machine has all its cpu allocatable": {"cpu=4", "cpu=1", 3},
		"nor all its memory":                     {"memory=4Gi", "memory=2Gi", 1},
		"devices are allocatable in full":        {"example.com/gpu=2", "example.com/gpu=1", 2},
		"small pods may share one machine":       {"cpu=2 nodes=1", "cpu=300m", 6},
		"no node is allowed":                     {"nodes=0", "", 0},
		"no cpu is allowed":                      {"cpu=0", "", 0},
		"one pod asks for more than the limit":   {"cpu=4", "cpu=5", 0},
	} {
		planner, pods := unknownMachines(t, c.limits, pt.Pod("agent", "cpu=1")), replicas(8, "web", c.requests)
		plan := orPanic(planner.Pack(t.Context(), pods, nodepool.PackOptions{}))
		assert.Len(t, plan.Bindings, c.placed, name)
		for _, refusal := range plan.Refusals {
			assert.Equal(t, []reason.Code{reason.OverPoolLimit}, codesOf(refusal.Reasons()), name)
		}

		// The claims count the same once they are in flight, and once they are nodes.
		again := orPanic(planner.Pack(t.Context(), plan.Unplaced, nodepool.PackOptions{InFlight: plan.Claims}))
		assert.Empty(t, again.Bindings, name)
		for _, claim := range plan.Claims {
			_, err := planner.Place(pods[0])
			require.NoError(t, err, name)
			planner = planner.WithNodes([]*corev1.Node{orPanic(planner.Node(claim))}, nil)
		}
		_, err := planner.Place(pods[0])
		assert.Equal(t, c.placed < len(pods), err != nil, name)
	}
}

func TestAnUnknownMachineHasOnlyWhatItsPodAsks(t *testing.T) {
	planner := unknownMachines(t, "cpu=10", pt.Pod("agent", "cpu=100m"))
	pods := replicas(2, "web", "cpu=1", pt.Selects(corev1.LabelArchStable, "arm64"), pt.Spreads(pt.Zone, 1))
	plan := orPanic(planner.Pack(t.Context(), pods, nodepool.PackOptions{}))
	require.Len(t, plan.Claims, 2)
	claim := plan.Claims[1]
	assert.Equal(t, []string{"all-2", ""}, []string{claim.Name, claim.InstanceType})
	assert.Zero(t, claim.Candidates.Len())
	assert.True(t, plan.PriceUnknown)
	assert.Equal(t, "topology spread", plan.NotChecked[0].Subject)

	node := orPanic(planner.Node(claim))
	assert.Equal(t, "arm64", node.Labels[corev1.LabelArchStable])
	assert.NotContains(t, node.Labels, pt.Zone)
	assert.NotContains(t, node.Labels, corev1.LabelInstanceTypeStable)
	assert.Equal(t, "1100m", node.Status.Allocatable.Cpu().String())
	left := planner.WithNodes([]*corev1.Node{node}, nil).Remaining("all")[corev1.ResourceCPU]
	assert.Equal(t, "9", left.String())
}

func TestRemaining(t *testing.T) {
	pool := poolWith(t, `{"spec": {"limits": {"cpu": 10, "nodes": 1}}, "status": {"resources": {"cpu": "2500m"}, "nodes": 3}}`)
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool, pt.Pool("free")}})
	assert.JSONEq(t, `{"cpu": "7500m", "nodes": "-2"}`, string(orPanic(json.Marshal(planner.Remaining("a")))))
	assert.Nil(t, planner.Remaining("free"))
	assert.Nil(t, planner.Remaining("missing"))
}

func TestWhichLabelsAnUnknownMachineMayHave(t *testing.T) {
	planner := unknownMachines(t, "").WithCluster(pt.Cluster(t, fit.Config{}, plainNode("old", "cpu=0")))
	for key, may := range map[string]bool{
		pt.CapacityType: true, "karpenter.k8s.aws/instance-cpu": true, "topology.example.org/rack": true, corev1.LabelWindowsBuild: true, "example.com/size": true, "team": false,
	} {
		placement, err := planner.Place(pt.Pod("web", "cpu=1", pt.Selects(key, "1")))
		assert.Equal(t, may, err == nil, key)
		assert.LessOrEqual(t, len(placement.NotChecked), 1, key)
	}

	invalid := web(pt.Avoids("web", pt.Zone))
	invalid.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Operator: "Near"}}
	plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{invalid, web()}, nodepool.PackOptions{}))
	assert.Equal(t, []string{"old: 1 web", "unplaced: 1 web"}, planSummary(plan), "neither needs a machine")
	assert.Empty(t, unknownMachines(t, "cpu=0").Fixes(web()), "nobody knows by how much to raise the limit")
}

func TestTheNodeOfAnUnknownMachineHasNoMadeUpZone(t *testing.T) {
	for requirement, want := range map[string]string{"In z2": "z2", "Exists": "", "NotIn z1": ""} {
		config := nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all", pt.Zone+" "+requirement)}, CatalogOptional: true}
		planner := orPanic(nodepool.New(config))
		plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{web()}, nodepool.PackOptions{}))
		require.Len(t, plan.Claims, 1, requirement)
		zone, present := orPanic(planner.Node(plan.Claims[0])).Labels[pt.Zone]
		assert.Equal(t, want, zone, requirement)
		assert.Equal(t, want != "", present, requirement)
	}
}

package nodepool_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func zonesOf(plan nodepool.Plan, app string) map[string]int {
	zones := map[string]int{}
	for _, claim := range plan.Claims {
		for _, pod := range claim.Pods {
			if pod.Labels["app"] == app {
				zones[claim.Offering.Zone]++
			}
		}
	}
	return zones
}

func TestPackHonoursPreferences(t *testing.T) {
	spread, apart := pt.Preferably(1, pt.Spreads(pt.Zone, 1)), pt.Preferably(1, pt.Avoids("web", pt.Hostname))
	pack := func(config nodepool.Config, workloads ...[]*corev1.Pod) nodepool.Plan {
		plan := checkedPlan(t, config, nodepool.PackOptions{}, workloads...)
		assert.Empty(t, plan.Unplaced)
		return plan
	}
	var usual nodepool.Config
	assert.Equal(t, map[string]int{"z1": 2, "z2": 2, "z3": 2}, zonesOf(pack(usual, replicas(6, "web", "cpu=100m", spread)), "web"))
	assert.Len(t, pack(usual, replicas(4, "web", "cpu=100m", apart)).Claims, 4)

	t.Run("unless they are ignored", func(t *testing.T) {
		ignoring := nodepool.Config{IgnorePreferences: true}
		plan := pack(ignoring, replicas(6, "web", "cpu=100m", spread, apart, pt.Prefers(1, "family In r")))
		assert.Equal(t, []string{"all c2 z1 spot: 6 web"}, planSummary(plan))
	})
	t.Run("as far as they can hold", func(t *testing.T) {
		plan := pack(usual, replicas(5, "web", "cpu=100m", pt.Preferably(1, pt.Avoids("web", pt.Zone))))
		assert.Len(t, zonesOf(plan, "web"), 3)
		assert.Len(t, plan.Claims, 3)
	})
	t.Run("one goes, and the others stay", func(t *testing.T) {
		plan := pack(usual, replicas(3, "web", "cpu=100m", pt.Preferably(9, pt.Follows("nobody", pt.Zone)), spread))
		assert.Len(t, zonesOf(plan, "web"), 3)
	})
	t.Run("towards and away from another workload", func(t *testing.T) {
		plan := pack(usual, replicas(1, "near", "cpu=1", pt.Preferably(1, pt.Follows("db", pt.Zone))),
			replicas(1, "far", "cpu=1", pt.Requires(pt.Zone+" In z2 z3"), pt.Preferably(1, pt.Avoids("db", pt.Zone))), replicas(1, "db", "cpu=1", pt.Selects(pt.Zone, "z2")))
		assert.Equal(t, map[string]int{"z2": 1}, zonesOf(plan, "near"))
		assert.Equal(t, map[string]int{"z3": 1}, zonesOf(plan, "far"))
	})
	t.Run("but leave no pod out of a limit", func(t *testing.T) {
		assert.Len(t, pack(nodepool.Config{Pools: []*nodepool.NodePool{poolOfCores("all", 4)}}, replicas(9, "web", "cpu=100m", apart)).Claims, 2)
	})
}

func TestPackServesTheFewestChoicesFirst(t *testing.T) {
	pack := func(pools []*nodepool.NodePool, nodes []runtime.Object, workloads ...[]*corev1.Pod) []string {
		return planSummary(checkedPlan(t, nodepool.Config{Pools: pools}, nodepool.PackOptions{Cluster: pt.Cluster(t, fit.Config{}, nodes...)}, workloads...))
	}
	t.Run("the only node with a GPU", func(t *testing.T) {
		got := pack(nil, []runtime.Object{plainNode("gpu", "cpu=2 example.com/gpu=1")}, replicas(1, "web", "cpu=1500m"), replicas(1, "train", "cpu=1 example.com/gpu=1"))
		assert.ElementsMatch(t, []string{"gpu: 1 train", "all c2 z1 spot: 1 web"}, got)
	})
	t.Run("the only zone", func(t *testing.T) {
		got := pack(nil, nil, replicas(1, "backup", "cpu=1", pt.Avoids("db", pt.Zone)), replicas(1, "db", "cpu=100m", pt.Selects(pt.Zone, "z1"), pt.Spreads(pt.Hostname, 1)))
		assert.ElementsMatch(t, []string{"all c2 z1 spot: 1 db", "all c2 z2 spot: 1 backup"}, got)
	})
	t.Run("the only pool", func(t *testing.T) {
		pools := []*nodepool.NodePool{poolOfCores("z", 4), pt.Pool("a")}
		got := pack(pools, nil, replicas(12, "web", "cpu=300m"), replicas(1, "picky", "cpu=3800m", pt.Selects(nodepool.PoolLabel, "z")))
		assert.Contains(t, got, "z c4 z1 spot: 1 picky")
	})
	t.Run("a group that must share a node passes over one that is too small", func(t *testing.T) {
		got := pack(nil, []runtime.Object{plainNode("small", "cpu=2")}, replicas(3, "job", "cpu=1", pt.Follows("job", pt.Hostname)))
		assert.Equal(t, []string{"all c4 z1 spot: 3 job"}, got)
	})
}

func TestGroupsThatShareANodeAreNotPiledUp(t *testing.T) {
	var jobs [][]*corev1.Pod
	for i := range 11 {
		jobs = append(jobs, replicas(3, fmt.Sprint("job", i), "cpu=1300m", pt.Follows(fmt.Sprint("job", i), pt.Hostname)))
	}
	all, one := checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{}, jobs...), checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{}, jobs[0])
	assert.Empty(t, all.Unplaced)
	assert.LessOrEqual(t, all.Price, 11*one.Price+1e-9)
}

func poolWithMinValues(key string, count int) *nodepool.NodePool {
	pool := pt.Pool("all", key+" Exists")
	pool.Spec.Template.Spec.Requirements[0].MinValues = &count
	return pool
}

func minValuesOf(requirements []nodepool.Requirement) int {
	return *requirements[slices.IndexFunc(requirements, func(r nodepool.Requirement) bool { return r.MinValues != nil })].MinValues
}

func TestBestEffortLowersMinValuesForAFirstPodOnly(t *testing.T) {
	config := nodepool.Config{Pools: []*nodepool.NodePool{poolWithMinValues(corev1.LabelInstanceTypeStable, 5)}}
	large := pt.Pod("large", "cpu=8")
	_, err := pt.Planner(t, config).Place(large)
	assert.Equal(t, []reason.Code{reason.TooFewValues}, codesOf(reason.Of(err)))

	config.BestEffortMinValues = true
	assert.Equal(t, 3, minValuesOf(orPanic(pt.Planner(t, config).Place(large)).Requirements))
	assert.Equal(t, 3, minValuesOf(checkedPlan(t, config, nodepool.PackOptions{}, []*corev1.Pod{large}).Claims[0].Requirements))
	plan := checkedPlan(t, config, nodepool.PackOptions{}, replicas(7, "web", "cpu=2100m"))
	require.Len(t, plan.Claims, 7, "one large machine would be cheaper, and has three types")
	assert.Equal(t, 5, minValuesOf(plan.Claims[0].Requirements))
}

func TestMinValuesCountsThe600CheapestTypes(t *testing.T) {
	placed := func(cheap int) bool {
		types := slices.Repeat(pt.Types()[:1], cheap)
		for i := range types {
			types[i].Name = fmt.Sprint("cheap", i)
		}
		config := nodepool.Config{Catalog: pt.Catalog(t, append(types, pt.Types()[8])), Pools: []*nodepool.NodePool{poolWithMinValues("family", 2)}}
		_, err := pt.Planner(t, config).Place(pt.Pod("web", "cpu=1"))
		return err == nil
	}
	assert.True(t, placed(599))
	assert.False(t, placed(600))
}

func TestReservations(t *testing.T) {
	types := pt.Types()
	types[4].Offerings = append(types[4].Offerings,
		instancetype.Offering{Zone: "z2", CapacityType: instancetype.Reserved, Price: 1e-8, Available: true, ReservationID: "cr-1", ReservationCapacity: 2})
	config := nodepool.Config{Catalog: pt.Catalog(t, types), Pools: []*nodepool.NodePool{pt.Pool("a"), pt.Pool("b")}}
	planner, web := pt.Planner(t, config), pt.Pod("web", "cpu=3")
	pinned := pt.Expression("karpenter.k8s.aws/capacity-reservation-id In cr-1")
	pin := nodepool.Requirement{Key: pinned.Key, Operator: pinned.Operator, Values: pinned.Values}
	assert.Contains(t, orPanic(planner.Place(web)).Requirements, pin)

	plan := checkedPlan(t, config, nodepool.PackOptions{}, pt.Replicas(1, web), replicas(2, "api", "cpu=3", pt.Selects(nodepool.PoolLabel, "a")))
	assert.Equal(t, []string{"b m4 z2 reserved: 1 web", "a m4 z2 reserved: 1 api", "a c4 z1 spot: 1 api"}, planSummary(plan), "pools share the slots")
	assert.Contains(t, plan.Claims[0].Requirements, pin)
	assert.NotContains(t, plan.Claims[2].Candidates.Values(pt.CapacityType), instancetype.Reserved)

	next := checkedPlan(t, config, nodepool.PackOptions{InFlight: plan.Claims[:2]}, pt.Replicas(1, web))
	assert.Equal(t, instancetype.Spot, next.Claims[0].Offering.CapacityType)

	nodes := []*corev1.Node{orPanic(planner.Node(plan.Claims[0])), orPanic(planner.Node(plan.Claims[1]))}
	full, only := planner.WithNodes(nodes, nil), pt.Pod("web", "cpu=3", pt.Selects(pt.CapacityType, instancetype.Reserved))
	_, err := full.Place(only)
	assert.Equal(t, []reason.Code{reason.SoldOut, reason.SoldOut}, codesOf(reason.Of(err)))
	_, err = full.WithNodes(nil, nodes[:1]).Place(only)
	assert.NoError(t, err)
}

func TestWithoutACatalogThePoolsRulesDecide(t *testing.T) {
	pool := pt.Pool("all", pt.CapacityType+" In spot")
	pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	planner := orPanic(nodepool.New(nodepool.Config{Pools: []*nodepool.NodePool{pool}, CatalogOptional: true}))
	huge := pt.Pod("web", "cpu=4000", pt.Tolerates("dedicated"), pt.Selects(pt.Zone, "anywhere"))
	placement := orPanic(planner.Place(huge))
	assert.Equal(t, reason.Unknown, placement.Verdict())
	assert.Zero(t, placement.Candidates.Len())

	plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{huge}, nodepool.PackOptions{}))
	require.Len(t, plan.Claims, 1)
	assert.Equal(t, placement.NotChecked, plan.NotChecked)

	for code, pod := range map[reason.Code]*corev1.Pod{
		reason.TaintNotTolerated: pt.Pod("web", "cpu=4000"),
		reason.Contradiction:     pt.Pod("web", "", pt.Tolerates("dedicated"), pt.Selects(pt.CapacityType, "on-demand")),
		reason.LabelNotInPool:    pt.Pod("web", "", pt.Tolerates("dedicated"), pt.Selects("team", "ml")),
	} {
		_, err := planner.Place(pod)
		assert.Equal(t, []reason.Code{code}, codesOf(reason.Of(err)))
		fixes := planner.Fixes(pod)
		require.NotEmpty(t, fixes, code)
		assert.Empty(t, fixes[0].Outcome.InstanceType)
	}
}

package nodepool_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// checkedPlan packs, by default with one pool of every type.
func checkedPlan(t *testing.T, config nodepool.Config, options nodepool.PackOptions, workloads ...[]*corev1.Pod) nodepool.Plan {
	t.Helper()
	if config.Pools == nil {
		config.Pools = []*nodepool.NodePool{pt.Pool("all")}
	}
	pods := slices.Concat(workloads...)
	plan, err := pt.Planner(t, config).Pack(t.Context(), pods, options)
	require.NoError(t, err)
	pt.CheckPlan(t, config, pods, options, plan)
	return plan
}

// planSummary has a line for each claim, such as "all c4 z1 spot: 3 web", and one for each other
// place that pods went.
func planSummary(plan nodepool.Plan) (lines []string) {
	add := func(place string, pods []*corev1.Pod) {
		counts := map[string]int{}
		for _, pod := range pods {
			counts[pod.Labels["app"]]++
		}
		var parts []string
		for app, n := range counts {
			parts = append(parts, fmt.Sprint(n, " ", app))
		}
		slices.Sort(parts)
		if parts != nil {
			lines = append(lines, place+": "+strings.Join(parts, ", "))
		}
	}
	for _, c := range plan.Claims {
		add(strings.Join([]string{c.Pool, c.InstanceType, c.Offering.Zone, c.Offering.CapacityType}, " "), c.Pods)
	}
	existing := map[string][]*corev1.Pod{}
	for _, b := range plan.Bindings {
		if !b.New {
			existing[b.Node] = append(existing[b.Node], b.Pod)
		}
	}
	for node, pods := range existing {
		add(node, pods)
	}
	add("unplaced", plan.Unplaced)
	return lines
}

func TestPack(t *testing.T) {
	app := func(n int, name, requests string, rules ...pt.Rule) []*corev1.Pod {
		return pt.Replicas(n, pt.Pod(name, requests, rules...))
	}
	times := func(n int, line string) []string { return slices.Repeat([]string{line}, n) }
	limited := func(name, limits string, requirements ...string) *nodepool.NodePool {
		pool, weight := pt.Pool(name, requirements...), int32(10)
		pool.Spec.Limits, pool.Spec.Weight = nodepool.Limits(pt.Amounts(limits)), &weight
		return pool
	}
	diverse := func(key string, least int) []*nodepool.NodePool {
		pool := pt.Pool("all", key+" Exists")
		pool.Spec.Template.Spec.Requirements[0].MinValues = &least
		return []*nodepool.NodePool{pool}
	}
	type pools = []*nodepool.NodePool
	type workloads = [][]*corev1.Pod
	for name, c := range map[string]struct {
		pools     pools
		daemons   []*corev1.Pod
		workloads workloads
		want      []string
		why       reason.Code
	}{
		"nothing to pack": {},
		"the cheapest shape": {
			workloads: workloads{app(3, "web", "cpu=1 memory=4Gi")},
			want:      []string{"all m4 z1 spot: 3 web"},
		},
		"shapes that complement each other share a node": {
			workloads: workloads{app(1, "cpu", "cpu=3500m"), app(1, "ram", "memory=7Gi")},
			want:      []string{"all c4 z1 spot: 1 cpu, 1 ram"},
		},
		"an exact fit": {workloads: workloads{app(2, "web", "cpu=950m")}, want: []string{"all c2 z1 spot: 2 web"}},
		"daemons take room on each node": {
			daemons: app(1, "agent", "cpu=500m"), workloads: workloads{app(2, "web", "cpu=950m")},
			want: times(2, "all c2 z1 spot: 1 web"),
		},
		"daemons count as pods": {
			pools: pools{pt.Pool("all", "cores In 2")}, daemons: app(10, "agent", ""), workloads: workloads{app(20, "web", "")},
			want: times(2, "all c2 z1 spot: 10 web"),
		},
		"one user of a host port": {workloads: workloads{app(2, "web", "", pt.Binds("", 80))}, want: times(2, "all c2 z1 spot: 1 web")},
		"one port on two addresses": {
			workloads: workloads{app(1, "a", "", pt.Binds("192.0.2.1", 80)), app(1, "b", "", pt.Binds("192.0.2.2", 80))},
			want:      []string{"all c2 z1 spot: 1 a, 1 b"},
		},
		"one address and all addresses": {
			workloads: workloads{app(1, "a", "", pt.Binds("192.0.2.1", 80)), app(1, "b", "", pt.Binds("", 80))},
			want:      []string{"all c2 z1 spot: 1 a", "all c2 z1 spot: 1 b"},
		},
		"a pod without a zone joins one that has": {
			workloads: workloads{app(1, "a", "", pt.Prefers(1, pt.Zone+" In z3")), app(1, "b", "")},
			want:      []string{"all c2 z3 spot: 1 a, 1 b"},
		},
		"a node has one value of a pool's own label": {
			pools:     pools{pt.Pool("all", "team In x y")},
			workloads: workloads{app(1, "a", "", pt.Selects("team", "x")), app(1, "b", "", pt.Selects("team", "y"))},
			want:      []string{"all c2 z1 spot: 1 a", "all c2 z1 spot: 1 b"},
		},
		"minValues bounds the load": {
			pools: diverse("cores", 3), daemons: app(1, "agent", "cpu=900m"), workloads: workloads{app(3, "web", "cpu=1")},
			want: times(3, "all c2 z1 spot: 1 web"),
		},
		"minValues on zones gives way to spread": {
			pools: diverse(pt.Zone, 2), workloads: workloads{app(2, "web", "", pt.Spreads(pt.Zone, 1))},
			want: []string{"all c2 z1 spot: 1 web", "all c2 z2 spot: 1 web"},
		},
		"minValues that no one domain meets": {
			pools: diverse("family", 2), workloads: workloads{app(1, "web", "cpu=4", pt.Spreads(corev1.LabelInstanceTypeStable, 1))},
			want: []string{"unplaced: 1 web"}, why: reason.TooFewValues,
		},
		"limits run out": {
			pools: pools{limited("all", "cpu=4")}, workloads: workloads{app(5, "web", "cpu=1")},
			want: []string{"all c4 z1 spot: 3 web", "unplaced: 2 web"}, why: reason.OverPoolLimit,
		},
		"the next pool takes over": {
			pools: pools{limited("first", "cpu=4"), pt.Pool("next")}, workloads: workloads{app(4, "web", "cpu=1")},
			want: []string{"first c4 z1 spot: 3 web", "next c2 z1 spot: 1 web"},
		},
		"a limit on nodes is met with larger ones": {
			pools: pools{limited("all", "nodes=1")}, workloads: workloads{app(8, "web", "cpu=950m")},
			want: []string{"all c16 z1 spot: 8 web"},
		},
		"spread over zones": {
			workloads: workloads{app(31, "web", "cpu=100m", pt.Spreads(pt.Zone, 1))},
			want:      []string{"all c2 z1 spot: 11 web", "all c2 z2 spot: 10 web", "all c2 z3 spot: 10 web"},
		},
		"spread over capacity types leans to the cheaper": {
			workloads: workloads{app(10, "web", "", pt.Spreads(pt.CapacityType, 2))},
			want:      []string{"all c2 z1 spot: 6 web", "all c2 z1 on-demand: 4 web"},
		},
		"spread across pools": {
			pools:     pools{limited("first", "", pt.Zone+" In z2"), pt.Pool("next", pt.Zone+" In z2 z3")},
			workloads: workloads{app(3, "web", "", pt.Spreads(pt.Zone, 1))},
			want:      []string{"first c2 z2 spot: 2 web", "next c2 z3 spot: 1 web"},
		},
		"spread over nodes": {workloads: workloads{app(4, "web", "", pt.Spreads(pt.Hostname, 2))}, want: times(2, "all c2 z1 spot: 2 web")},
		"a zone that another pod opens counts": {
			pools:     pools{pt.Pool("all", pt.Zone+" In z1", "family In c"), pt.Pool("big", pt.Zone+" In z2", "cores In 16")},
			daemons:   app(1, "agent", "", pt.Binds("", 80), pt.Selects(nodepool.PoolLabel, "big")),
			workloads: workloads{app(2, "web", "", pt.Spreads(pt.Zone, 1), pt.Binds("", 80)), app(1, "db", "memory=100Gi")},
			want:      []string{"all c2 z1 spot: 1 web", "big r16 z2 spot: 1 db", "unplaced: 1 web"}, why: reason.SpreadSkew,
		},
		"anti-affinity by node": {
			workloads: workloads{app(2, "web", "", pt.Avoids("web", pt.Hostname)), app(1, "db", "", pt.Avoids("web", pt.Hostname))},
			want:      append(times(2, "all c2 z1 spot: 1 web"), "all c2 z1 spot: 1 db"),
		},
		"anti-affinity by zone": {
			workloads: workloads{app(4, "db", "", pt.Avoids("db", pt.Zone))},
			want:      []string{"all c2 z1 spot: 1 db", "all c2 z2 spot: 1 db", "all c2 z3 spot: 1 db", "unplaced: 1 db"},
			why:       reason.PodAntiAffinityConflict,
		},
		"an anchor goes to the zone that its follower needs": {
			workloads: workloads{app(1, "db", ""), app(2, "web", "", pt.Follows("db", pt.Zone), pt.Selects(pt.Zone, "z2"))},
			want:      []string{"all c2 z2 spot: 1 db, 2 web"},
		},
		"the pod with no choice of zone chooses first": {
			workloads: workloads{app(1, "db", "cpu=1", pt.Avoids("web", pt.Zone)), app(1, "web", "", pt.Selects(pt.Zone, "z1"))},
			want:      []string{"all c2 z1 spot: 1 web", "all c2 z2 spot: 1 db"},
		},
		"the follower with no choice of zone leads the anchor": {
			workloads: workloads{
				app(1, "db", ""), app(1, "api", "cpu=1", pt.Follows("db", pt.Zone)),
				app(1, "web", "", pt.Follows("db", pt.Zone), pt.Selects(pt.Zone, "z3")),
			},
			want: []string{"all c2 z3 spot: 1 api, 1 db, 1 web"},
		},
		"one of each on every node": {
			workloads: workloads{
				app(3, "cache", "cpu=1", pt.Avoids("cache", pt.Hostname)),
				app(3, "web", "cpu=1", pt.Avoids("web", pt.Hostname), pt.Follows("cache", pt.Hostname)),
			},
			want: times(3, "all c4 z1 spot: 1 cache, 1 web"),
		},
		"a chain of followers": {
			workloads: workloads{app(1, "a", "cpu=1", pt.Follows("b", pt.Hostname)), app(1, "b", "cpu=1", pt.Follows("c", pt.Hostname)), app(1, "c", "cpu=1")},
			want:      []string{"all c4 z1 spot: 1 a, 1 b, 1 c"},
		},
		"a group larger than any node": {
			workloads: workloads{app(17, "mpi", "cpu=1", pt.Follows("mpi", pt.Hostname))},
			want:      []string{"all c16 z1 spot: 15 mpi", "unplaced: 2 mpi"}, why: reason.NoRoomBesideAffinity,
		},
		"a follower keeps its pool while anchors are left": {
			pools:     pools{limited("first", "", "cores In 2"), pt.Pool("next")},
			workloads: workloads{app(2, "cache", "cpu=500m"), app(2, "web", "cpu=1", pt.Follows("cache", pt.Hostname))},
			want:      times(2, "first c2 z1 spot: 1 cache, 1 web"),
		},
		"pairs that the limit leaves out": {
			pools: pools{limited("all", "nodes=1")},
			workloads: workloads{
				app(2, "cache", "", pt.Avoids("cache", pt.Hostname)),
				app(2, "web", "", pt.Avoids("web", pt.Hostname), pt.Follows("cache", pt.Hostname)),
			},
			want: []string{"all c2 z1 spot: 1 cache, 1 web", "unplaced: 1 cache, 1 web"}, why: reason.OverPoolLimit,
		},
		"affinity to nobody": {
			workloads: workloads{app(1, "web", "", pt.Follows("db", pt.Zone))},
			want:      []string{"unplaced: 1 web"}, why: reason.PodAffinityUnmet,
		},
		"an invalid rule": {
			workloads: workloads{app(1, "web", "", pt.Spreads(pt.Zone, 0))},
			want:      []string{"unplaced: 1 web"}, why: reason.InvalidTerm,
		},
		"a request beyond any number": {
			workloads: workloads{app(2, "huge", "cpu=1e999999999"), app(1, "web", "")},
			want:      []string{"all c2 z1 spot: 1 web", "unplaced: 2 huge"}, why: reason.NoTypeLargeEnough,
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := checkedPlan(t, nodepool.Config{Pools: c.pools, Daemons: c.daemons}, nodepool.PackOptions{}, c.workloads...)
			assert.ElementsMatch(t, c.want, planSummary(plan))
			for _, refusal := range plan.Refusals {
				assert.True(t, slices.ContainsFunc(refusal.Reasons(), func(r reason.Reason) bool { return r.Code == c.why }), "%v", refusal)
			}
		})
	}
}

// zonedCluster has a node in each zone given, named after it, with that many cores.
func zonedCluster(cores map[string]int, running ...*corev1.Pod) *fit.Cluster {
	cluster := fit.NewCluster()
	for zone, n := range cores {
		cluster.SetNode(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: zone, Labels: map[string]string{pt.Zone: zone, pt.Hostname: zone}},
			Status:     corev1.NodeStatus{Allocatable: pt.Amounts(fmt.Sprintf("cpu=%d pods=100", n))},
		})
	}
	for _, pod := range running {
		cluster.SetPod(pod)
	}
	return cluster
}

func TestPackBesideExistingNodes(t *testing.T) {
	on := func(node string) pt.Rule { return func(pod *corev1.Pod) { pod.Spec.NodeName = node } }
	nominee := pt.Pod("web", "cpu=2", func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "z1" })
	for name, c := range map[string]struct {
		cluster *fit.Cluster
		pods    []*corev1.Pod
		want    []string
	}{
		"they fill first": {
			zonedCluster(map[string]int{"z1": 2, "z2": 2}, pt.Pod("db", "cpu=1", on("z2"))), pt.Replicas(4, pt.Pod("web", "cpu=1")),
			[]string{"z1: 2 web", "z2: 1 web", "all c2 z1 spot: 1 web"},
		},
		"spread alone buys nothing": {
			zonedCluster(map[string]int{"z1": 8, "z2": 8}), pt.Replicas(6, pt.Pod("web", "cpu=1", pt.Spreads(pt.Zone, 1), pt.Spreads(pt.Hostname, 1))),
			[]string{"z1: 3 web", "z2: 3 web"},
		},
		"spread takes turns between old nodes and new": {
			zonedCluster(map[string]int{"z1": 8, "z2": 0}), pt.Replicas(9, pt.Pod("web", "cpu=100m", pt.Spreads(pt.Zone, 1))),
			[]string{"z1: 3 web", "all c2 z2 spot: 3 web", "all c2 z3 spot: 3 web"},
		},
		"running pods count for spread": {
			zonedCluster(map[string]int{"z1": 0}, pt.Replicas(5, pt.Pod("web", "", on("z1")))...), pt.Replicas(4, pt.Pod("web", "cpu=100m", pt.Spreads(pt.Zone, 1))),
			[]string{"all c2 z2 spot: 2 web", "all c2 z3 spot: 2 web"},
		},
		"a running pod repels from its zone": {
			zonedCluster(map[string]int{"z1": 8}, pt.Pod("db", "", on("z1"), pt.Avoids("web", pt.Zone))), pt.Replicas(2, pt.Pod("web", "")),
			[]string{"all c2 z2 spot: 2 web"},
		},
		"a running pod attracts to its zone": {
			zonedCluster(map[string]int{"z3": 0}, pt.Pod("db", "", on("z3"))), pt.Replicas(2, pt.Pod("web", "cpu=100m", pt.Follows("db", pt.Zone))),
			[]string{"all c2 z3 spot: 2 web"},
		},
		"a pod that names its node": {
			zonedCluster(map[string]int{"z1": 4, "z2": 1}), append(pt.Replicas(2, pt.Pod("web", "cpu=1", on("z2"))), pt.Pod("db", "cpu=3")),
			[]string{"z1: 1 db", "z2: 1 web", "unplaced: 1 web"},
		},
		"a nominee takes the room held for it": {zonedCluster(map[string]int{"z1": 2}, nominee), []*corev1.Pod{nominee}, []string{"z1: 1 web"}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.ElementsMatch(t, c.want, planSummary(checkedPlan(t, nodepool.Config{}, nodepool.PackOptions{Cluster: c.cluster}, c.pods)))
		})
	}
}

func TestPackFillsClaimsInFlight(t *testing.T) {
	pool := pt.Pool("all")
	pool.Spec.Limits = nodepool.Limits(pt.Amounts("cpu=6"))
	config := nodepool.Config{Pools: []*nodepool.NodePool{pool}, Daemons: []*corev1.Pod{pt.Pod("agent", "cpu=900m", pt.Binds("", 9100))}}
	ordered := nodepool.Claim{Pool: "all", InstanceType: "c4", Offering: instancetype.Offering{Zone: "z2"}, Pods: []*corev1.Pod{pt.Pod("db", "cpu=1")}}

	plan := checkedPlan(t, config, nodepool.PackOptions{InFlight: []nodepool.Claim{ordered}},
		pt.Replicas(4, pt.Pod("web", "cpu=1")), pt.Replicas(1, pt.Pod("rival", "", pt.Binds("", 9100))))
	assert.ElementsMatch(t, []string{"in-flight-0: 2 web", "all c2 z1 spot: 1 web", "unplaced: 1 rival, 1 web"}, planSummary(plan))
}

func TestPackRefusesBadInput(t *testing.T) {
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all")}})
	_, err := planner.Pack(t.Context(), []*corev1.Pod{{}, nil}, nodepool.PackOptions{})
	require.ErrorContains(t, err, "pods[1]: Required value")
	for want, claim := range map[string]nodepool.Claim{
		`inFlight[0].pool: Not found: "gone"`:       {Pool: "gone"},
		`inFlight[0].instanceType: Not found: "x9"`: {Pool: "all", InstanceType: "x9"},
		`inFlight[0].name: Duplicate value: "z1"`:   {Name: "z1", Pool: "all", InstanceType: "c2"},
		`inFlight[0].pods[0]: Required value`:       {Pool: "all", InstanceType: "c2", Pods: []*corev1.Pod{nil}},
	} {
		_, err := planner.Pack(t.Context(), nil, nodepool.PackOptions{Cluster: zonedCluster(map[string]int{"z1": 1}), InFlight: []nodepool.Claim{claim}})
		assert.ErrorContains(t, err, want)
	}
}

// endingContext ends once it has been asked a number of times.
type endingContext struct {
	context.Context
	left int
}

func (c *endingContext) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestPackStopsWhereverItIsCancelled(t *testing.T) {
	pods := slices.Concat(
		pt.Replicas(20, pt.Pod("web", "cpu=1", pt.Spreads(pt.Zone, 1))),
		pt.Replicas(5, pt.Pod("cache", "cpu=1", pt.Follows("db", pt.Hostname))),
		pt.Replicas(5, pt.Pod("db", "cpu=2")))
	for _, limit := range []string{"", "cpu=20"} {
		pool := pt.Pool("all")
		pool.Spec.Limits = nodepool.Limits(pt.Amounts(limit))
		planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool}})
		for checks := 0; ; checks++ {
			ctx := &endingContext{t.Context(), checks}
			plan, err := planner.Pack(ctx, pods, nodepool.PackOptions{Cluster: zonedCluster(map[string]int{"z1": 4})})
			if ctx.left >= 0 {
				require.NoError(t, err)
				assert.Greater(t, checks, len(pods))
				break
			}
			require.ErrorIs(t, err, context.Canceled)
			require.Zero(t, plan)
			require.Greater(t, ctx.left, -20, "it went on after check %d", checks)
		}
	}
}

func TestPackNeverTakesAnUnknownPriceForALowOne(t *testing.T) {
	types := pt.Types()
	for _, unpriced := range types[:len(types)-1] {
		for i := range unpriced.Offerings {
			unpriced.Offerings[i].PriceUnknown = true
		}
	}
	config := nodepool.Config{Catalog: pt.Catalog(t, types)}
	plan := checkedPlan(t, config, nodepool.PackOptions{}, pt.Replicas(1, pt.Pod("web", "")))
	assert.Equal(t, []string{"all r16 z1 spot: 1 web"}, planSummary(plan))
	assert.False(t, plan.PriceUnknown)

	plan = checkedPlan(t, config, nodepool.PackOptions{}, pt.Replicas(1, pt.Pod("web", "", pt.Selects("family", "m"))))
	assert.Equal(t, []string{"all m2 z1 on-demand: 1 web"}, planSummary(plan), "the smallest, not m16, which is first by name")
	assert.True(t, plan.PriceUnknown)
}

func TestPackTellsApartMoreSelectorsThanThePackerHasClasses(t *testing.T) {
	var types []instancetype.Type
	var pods []*corev1.Pod
	for i := range 70 {
		machine := pt.Types()[0]
		machine.Name = fmt.Sprint("t", i)
		types, pods = append(types, machine), append(pods, pt.Pod("web", "", pt.Selects(corev1.LabelInstanceTypeStable, machine.Name)))
	}
	assert.Len(t, checkedPlan(t, nodepool.Config{Catalog: pt.Catalog(t, types)}, nodepool.PackOptions{}, pods).Claims, 70)
}

func TestClaimAndItsNode(t *testing.T) {
	pool := pt.Pool("all", "team In x y", "family In c m")
	pool.Spec.Template.Metadata.Labels = map[string]string{"tier": "gold"}
	pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	config := nodepool.Config{Pools: []*nodepool.NodePool{pool}, Daemons: []*corev1.Pod{pt.Pod("agent", "cpu=100m", pt.Tolerates("dedicated"))}}
	pod := pt.Pod("web", "cpu=1 memory=1Gi", pt.Tolerates("dedicated"), pt.Selects("team", "y"), pt.Spreads(pt.Zone, 5))
	pod.Spec.SchedulerName = "other"
	cluster := fit.NewCluster()
	cluster.SetNode(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "all-1"}})

	plan := checkedPlan(t, config, nodepool.PackOptions{Cluster: cluster}, []*corev1.Pod{pod, pod, pod})
	require.Len(t, plan.Claims, 1)
	require.Len(t, plan.NotChecked, 1)
	assert.Equal(t, "spec.schedulerName", plan.NotChecked[0].Field)
	claim := plan.Claims[0]
	assert.Equal(t, []string{"c16", "c4", "m16", "m4"}, claim.Candidates.Names())
	assert.Equal(t, "3100m 3Gi 4", fmt.Sprint(claim.Requests.Cpu(), claim.Requests.Memory(), claim.Requests.Pods()))
	assert.Contains(t, claim.Requirements, nodepool.Requirement{Key: pt.Zone, Operator: "In", Values: []string{"z1"}})

	node, err := pt.Planner(t, config).Node(claim)
	require.NoError(t, err)
	assert.Equal(t, pool.Spec.Template.Spec.Taints, node.Spec.Taints)
	assert.Equal(t, map[string]string{
		pt.Hostname: "all-2", nodepool.PoolLabel: "all", "example.com/class": "default", "team": "y", "tier": "gold", "family": "c", "cores": "4",
		pt.Zone: "z1", corev1.LabelFailureDomainBetaZone: "z1", pt.CapacityType: "spot",
		corev1.LabelInstanceTypeStable: "c4", corev1.LabelInstanceType: "c4", "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true",
	}, node.Labels)
}

package nodepool_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// poolWith returns the pool "a", with more fields given as JSON.
func poolWith(t *testing.T, fields string, requirements ...string) *nodepool.NodePool {
	t.Helper()
	pool := pt.Pool("a", requirements...)
	require.NoError(t, json.Unmarshal([]byte(fields), pool))
	return pool
}

func taintedPool(name string, effect corev1.TaintEffect, requirements ...string) *nodepool.NodePool {
	pool := pt.Pool(name, requirements...)
	pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: effect}}
	return pool
}

func placementSummary(t *testing.T, config nodepool.Config, pod *corev1.Pod) string {
	t.Helper()
	placement, err := pt.Planner(t, config).Place(pod)
	require.NoError(t, err)
	return placement.Pool + ": " + strings.Join(placement.Candidates.Names(), " ")
}

func TestPlace(t *testing.T) {
	type pools = []*nodepool.NodePool
	small := pools{pt.Pool("a", "cores In 2")}
	for name, c := range map[string]struct {
		pools   pools
		daemons []*corev1.Pod
		pod     *corev1.Pod
		want    string
	}{
		"allocatable, not capacity":  {pools: pools{pt.Pool("a", "family In c")}, pod: pt.Pod("p", "cpu=2"), want: "a: c16 c4"},
		"an exact fit":               {pools: small, pod: pt.Pod("p", "cpu=1900m memory=7680Mi"), want: "a: m2 r2"},
		"weight before price":        {pools: pools{pt.Pool("z"), poolWith(t, `{"spec":{"weight":1}}`, "family In r", "cores Gt 4")}, pod: pt.Pod("p", ""), want: "a: r16"},
		"the last name breaks a tie": {pools: pools{pt.Pool("a"), pt.Pool("b", "cores Lt 4")}, pod: pt.Pod("p", ""), want: "b: c2 m2 r2"},
		"inclusive bounds":           {pools: pools{pt.Pool("a", "cores Gte 4", "cores Lte 4")}, pod: pt.Pod("p", ""), want: "a: c4 m4 r4"},
		"a deprecated key":           {pools: small, pod: pt.Pod("p", "", pt.Selects(corev1.LabelInstanceType, "m2")), want: "a: m2"},
		"the first term alone":       {pools: small, pod: pt.Pod("p", "", pt.Requires("family In x"), pt.Requires("family In m"), pt.Requires("family In c")), want: "a: m2"},
		"the heaviest preference that holds": {
			pools: small, pod: pt.Pod("p", "", pt.Prefers(1, "family In c"), pt.Prefers(9, "family In x"), pt.Prefers(5, "family In r")), want: "a: r2",
		},
		"an earlier term without the preference": {
			pools: small, pod: pt.Pod("p", "", pt.Requires("family In m"), pt.Requires("family In x"), pt.Prefers(1, "family In c")), want: "a: m2",
		},
		"a label that the pool may give": {pools: pools{pt.Pool("a", "team Exists", "cores In 2"), pt.Pool("b")}, pod: pt.Pod("p", "", pt.Selects("team", "x")), want: "a: c2 m2 r2"},
		"a label that no node has":       {pools: small, pod: pt.Pod("p", "", pt.Requires("team NotIn x", pt.Hostname+" NotIn n1")), want: "a: c2 m2 r2"},
		"startup taints do not count": {
			pools: pools{poolWith(t, `{"spec":{"template":{"spec":{"startupTaints":[{"key":"cni","effect":"NoSchedule"}]}}}}`, "cores In 2")},
			pod:   pt.Pod("p", ""), want: "a: c2 m2 r2",
		},
		"limits less what is used": {
			pools: pools{poolWith(t, `{"spec":{"limits":{"cpu":20}},"status":{"resources":{"cpu":"16"}}}`, "family In c")}, pod: pt.Pod("p", ""), want: "a: c2 c4",
		},
		"a daemon for some types": {
			pools: small, daemons: []*corev1.Pod{pt.Pod("d", "cpu=1", pt.Selects("family", "m"))}, pod: pt.Pod("p", "cpu=1"), want: "a: c2 r2",
		},
		"a daemon for another zone is charged": {
			pools: pools{pt.Pool("a", "family In c")}, daemons: []*corev1.Pod{pt.Pod("d", "cpu=1", pt.Selects(pt.Zone, "z1"))},
			pod: pt.Pod("p", "cpu=1", pt.Selects(pt.Zone, "z2")), want: "a: c16 c4",
		},
		"a daemon for a zone that the pool lacks": {
			pools: pools{pt.Pool("a", "cores In 2", pt.Zone+" In z2")}, daemons: []*corev1.Pod{pt.Pod("d", "cpu=1", pt.Selects(pt.Zone, "z1"))},
			pod: pt.Pod("p", "cpu=1"), want: "a: c2 m2 r2",
		},
		"a daemon on the host's network holds its ports": {
			pools: small, pod: pt.Pod("p", "", pt.Binds("", 80)), want: "a: c2 r2",
			daemons: []*corev1.Pod{pt.Pod("d", "", pt.Selects("family", "m"), func(d *corev1.Pod) {
				d.Spec.HostNetwork, d.Spec.Containers[0].Ports = true, []corev1.ContainerPort{{ContainerPort: 80}}
			})},
		},
		"a running daemon stands for the next": {
			pools: pools{pt.Pool("a", "family In c")}, pod: pt.Pod("p", "cpu=1"), want: "a: c16 c4",
			daemons: []*corev1.Pod{pt.Pod("d", "cpu=1", pt.Requires(), func(d *corev1.Pod) {
				d.Spec.NodeName = "n1"
				d.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields =
					[]corev1.NodeSelectorRequirement{pt.Expression("metadata.name In n1")}
			})},
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, placementSummary(t, nodepool.Config{Pools: c.pools, Daemons: c.daemons}, c.pod))
		})
	}
}

func TestPlacementDescribesTheNodeClaim(t *testing.T) {
	pool := pt.Pool("a", "cores Gt 2", "family In c m r", "team Exists")
	two := 2
	pool.Spec.Template.Spec.Requirements[1].MinValues = &two
	planner := pt.Planner(t, nodepool.Config{
		Pools:   []*nodepool.NodePool{pool},
		Daemons: []*corev1.Pod{pt.Pod("all", "cpu=100m"), pt.Pod("some", "memory=1Gi", pt.Selects("family", "m"))},
	})
	placement, err := planner.Place(pt.Pod("p", "cpu=1",
		pt.Requires("family NotIn r", "cores Lt 9", "team NotIn x", "gpu DoesNotExist", corev1.LabelTopologyRegion+" In north"), pt.Avoids("p", pt.Hostname)))
	require.NoError(t, err)

	var requirements, unchecked []string
	for _, r := range placement.Requirements {
		requirements = append(requirements, fmt.Sprint(r.Key, " ", r.Operator, r.Values, r.MinValues != nil))
	}
	assert.Equal(t, []string{
		"cores Gte[3] false", "cores Lte[8] false", "example.com/class In[default] false", "family In[c m] true", "gpu DoesNotExist[] false",
		"karpenter.sh/nodepool In[a] false", "team Exists[] false", "team NotIn[x] false", "topology.kubernetes.io/region In[north] false",
	}, requirements)
	assert.Equal(t, "1100m 0 2", fmt.Sprint(placement.Requests.Cpu(), placement.Requests.Memory(), placement.Requests.Pods()))
	for _, r := range placement.NotChecked {
		unchecked = append(unchecked, r.Subject)
	}
	assert.Equal(t, []string{"pod anti-affinity", "the label topology.kubernetes.io/region, which the catalog lacks"}, unchecked)
}

func TestRefusalNamesTheCause(t *testing.T) {
	types := pt.Types()
	for i := range types[0].Offerings {
		types[0].Offerings[i].Available = false
	}
	types[1].Offerings = nil
	varied := poolWith(t, `{"spec":{"template":{"spec":{"requirements":[{"key":"family","operator":"Exists","minValues":3}]}}}}`)
	for _, c := range []struct {
		code         reason.Code
		pool         *nodepool.NodePool
		pod          *corev1.Pod
		field, found string
		funnel       string
	}{
		{reason.PoolStatic, poolWith(t, `{"spec":{"replicas":1}}`), pt.Pod("p", ""), "spec.replicas", "", ""},
		{reason.PoolDeleting, poolWith(t, `{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z"}}`), pt.Pod("p", ""), "metadata.deletionTimestamp", "", ""},
		{reason.PoolNotReady, poolWith(t, `{"status":{"conditions":[{"type":"Ready","status":"False","message":"no class"}]}}`), pt.Pod("p", ""), "status.conditions", "no class", ""},
		{reason.LabelNotInPool, pt.Pool("a"), pt.Pod("p", "", pt.Selects("team", "x")), "spec.nodeSelector[team]", "", ""},
		{reason.Contradiction, pt.Pool("a", "family In c"), pt.Pod("p", "", pt.Selects("family", "m")), "spec.nodeSelector[family]", "family in (c)", ""},
		{reason.NodeNameMismatch, pt.Pool("a"), pt.Pod("p", "", pt.Selects(pt.Hostname, "n1")), "spec.nodeSelector[kubernetes.io/hostname]", "a new one", ""},
		{reason.NoTypeMatches, pt.Pool("a", "family In m"), pt.Pod("p", "", pt.Selects("cores", "8")), "spec.nodeSelector[cores]", "16, 2, 4", "9 → 3 → 0"},
		{reason.NotOffered, pt.Pool("a", "family In c", "cores In 4"), pt.Pod("p", ""), "", "", "9 → 3 → 1 → 0"},
		{reason.SoldOut, pt.Pool("a", "family In c", "cores In 2"), pt.Pod("p", ""), "", "c2", "9 → 3 → 1 → 0"},
		{reason.HostPortTaken, pt.Pool("a", "family In m"), pt.Pod("p", "", pt.Binds("", 80)), "spec.containers", "", "9 → 3 → 0"},
		{
			reason.NoTypeLargeEnough, pt.Pool("a", "family In m"), pt.Pod("p", "cpu=16"), "spec.containers",
			"m16, with 15900m allocatable of 16, less 100m for daemons", "9 → 3 → 0",
		},
		{reason.OverPoolLimit, poolWith(t, `{"spec":{"limits":{"nodes":3}},"status":{"nodes":3}}`, "family In m"), pt.Pod("p", ""), "spec.limits[nodes]", "0", "9 → 3 → 0"},
		{reason.TooFewValues, varied, pt.Pod("p", "memory=40Gi"), "spec.template.spec.requirements[0].minValues", "2", "9 → 8 → 2 → 0"},
	} {
		t.Run(string(c.code), func(t *testing.T) {
			config := nodepool.Config{Catalog: pt.Catalog(t, types), Pools: []*nodepool.NodePool{c.pool}, Daemons: []*corev1.Pod{pt.Pod("d", "cpu=100m", pt.Binds("", 80))}}
			_, err := pt.Planner(t, config).Place(c.pod)
			var refusal *nodepool.Refusal
			require.ErrorAs(t, err, &refusal)
			require.Len(t, refusal.Reasons(), 1, "%v", err)
			got := refusal.Reasons()[0]
			assert.Equal(t, []string{string(c.code), "NodePool/a", c.field, c.found}, []string{string(got.Code), got.Object, got.Field, got.Found})
			assert.Equal(t, c.funnel, refusal.Pools()[0].Funnel.String())
			assert.Contains(t, err.Error(), got.String())
		})
	}
}

func TestRefusalOfThePodItselfBlamesNoPool(t *testing.T) {
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("a")}})
	for code, rule := range map[reason.Code]pt.Rule{
		reason.InvalidTerm:      pt.Requires("cores Gt 1.5"),
		reason.MatchesNothing:   pt.Requires(),
		reason.Contradiction:    pt.Requires("gpu Exists", "gpu DoesNotExist"),
		reason.NodeNameMismatch: func(pod *corev1.Pod) { pod.Spec.NodeName = "n1" },
	} {
		_, err := planner.Place(pt.Pod("p", "", rule))
		var refusal *nodepool.Refusal
		require.ErrorAs(t, err, &refusal)
		require.Len(t, refusal.Reasons(), 1)
		assert.Equal(t, code, refusal.Reasons()[0].Code)
		assert.Empty(t, refusal.Pools())
	}
}

func TestPitfallSoftRuleMadeHard(t *testing.T) {
	soft := taintedPool("soft", corev1.TaintEffectPreferNoSchedule, "family In c", "cores In 2")
	assert.Equal(t, "soft: c2", placementSummary(t, nodepool.Config{Pools: []*nodepool.NodePool{soft}}, pt.Pod("p", "")))
	assert.Equal(t, "clean: r16", placementSummary(t, nodepool.Config{Pools: []*nodepool.NodePool{soft, pt.Pool("clean", "family In r", "cores In 16")}}, pt.Pod("p", "")))

	pod := pt.Pod("p", "", pt.Prefers(100, "family In none"), pt.Spreads("no-such-key", 1))
	pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
	plan := checkedPlan(t, nodepool.Config{Pools: []*nodepool.NodePool{soft}}, nodepool.PackOptions{}, pt.Replicas(3, pod))
	assert.Equal(t, []string{"soft c2 z1 spot: 3 p"}, planSummary(plan))
}

func TestPitfallCallersObjectChanged(t *testing.T) {
	pool := taintedPool("a", corev1.TaintEffectPreferNoSchedule, "family In r c m")
	daemon := pt.Pod("d", "cpu=1", pt.Requires("family In x"), pt.Requires("family In r c"))
	pod := pt.Pod("p", "cpu=1", pt.Prefers(1, "family In r m"), pt.Prefers(9, "family In z x"), pt.Requires("cores In 8"), pt.Requires("cores In 4 2 16"))
	config := nodepool.Config{Pools: []*nodepool.NodePool{pool, pt.Pool("b", "family In x")}, Daemons: []*corev1.Pod{daemon}}
	encoded := func() string {
		text, err := json.Marshal([]any{config.Pools, daemon, pod})
		require.NoError(t, err)
		return string(text)
	}
	before, planner := encoded(), pt.Planner(t, config)
	want, err := planner.Place(pod)
	require.NoError(t, err)
	checkedPlan(t, config, nodepool.PackOptions{}, []*corev1.Pod{pod, pod})
	assert.Equal(t, before, encoded())

	clear(pool.Spec.Template.Spec.Requirements[0].Values)
	pool.Spec.Template.Spec.Taints[0].Effect = corev1.TaintEffectNoSchedule
	clear(daemon.Spec.Containers[0].Resources.Requests)
	got, err := planner.Place(pod)
	require.NoError(t, err)
	assert.Equal(t, want, got, "the planner keeps nothing of the caller's")
}

func TestNumericTolerationsAreAnOption(t *testing.T) {
	pool := taintedPool("a", corev1.TaintEffectNoSchedule)
	pool.Spec.Template.Spec.Taints[0].Value = "900"
	pod := pt.Pod("p", "")
	pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: "Gt", Value: "800"}}
	for option, unplaced := range map[taint.Option]int{0: 1, taint.Numeric: 0} {
		planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pool}, TaintOption: option})
		plan, err := planner.Pack(t.Context(), pt.Replicas(1, pt.Pod("p", "", pt.Spreads(pt.Zone, 1), func(p *corev1.Pod) { p.Spec.Tolerations = pod.Spec.Tolerations })), nodepool.PackOptions{})
		require.NoError(t, err)
		assert.Len(t, plan.Unplaced, unplaced)
	}
}

func TestCatalogForServesEachPool(t *testing.T) {
	own := pt.Catalog(t, pt.Types()[:1])
	planner := pt.Planner(t, nodepool.Config{
		Pools: []*nodepool.NodePool{pt.Pool("own"), pt.Pool("shared", "cores In 4")},
		CatalogFor: func(pool *nodepool.NodePool) *instancetype.Catalog {
			return map[string]*instancetype.Catalog{"own": own}[pool.Name]
		},
	})
	for pool, want := range map[string][]string{"own": {"c2"}, "shared": {"c4", "m4", "r4"}, "none": {}} {
		allowed, ok := planner.Allowed(pool)
		assert.Equal(t, want, allowed.Names())
		assert.Equal(t, pool != "none", ok)
	}
}

func TestNewRefusesBadInput(t *testing.T) {
	catalog := pt.Catalog(t, nil)
	for want, config := range map[string]nodepool.Config{
		"pools[0]: Required value":                 {Pools: []*nodepool.NodePool{nil}},
		"daemons[0]: Required value":               {Daemons: []*corev1.Pod{nil}},
		"pools[1].metadata.name: Duplicate value":  {Catalog: catalog, Pools: []*nodepool.NodePool{pt.Pool("a"), pt.Pool("a")}},
		`NodePool "a": catalog: Required value`:    {Pools: []*nodepool.NodePool{pt.Pool("a")}},
		"requirements[0].values: Invalid value":    {Catalog: catalog, Pools: []*nodepool.NodePool{pt.Pool("a", "cores Gt many")}},
		`NodePool "": metadata.name: Required val`: {Catalog: catalog, Pools: []*nodepool.NodePool{{}}},
	} {
		_, err := nodepool.New(config)
		assert.ErrorContains(t, err, want)
	}
}

func TestNilAndZeroPlanners(t *testing.T) {
	emptyCatalog := pt.Planner(t, nodepool.Config{Catalog: new(instancetype.Catalog), Pools: []*nodepool.NodePool{pt.Pool("a")}})
	for _, planner := range []*nodepool.Planner{nil, {}, emptyCatalog} {
		_, err := planner.Place(nil)
		require.EqualError(t, err, "the pod is nil")
		_, err = planner.Place(&corev1.Pod{})
		require.ErrorContains(t, err, "no node can be launched: ")
		_, err = planner.Node(nodepool.Claim{})
		require.ErrorContains(t, err, "pool: Not found")

		pods := []*corev1.Pod{{}, pt.Pod("p", "", pt.Spreads(pt.Zone, 1)), {Spec: corev1.PodSpec{Affinity: &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{}, {LabelSelector: &metav1.LabelSelector{}}},
		}}}}}
		plan, err := planner.Pack(nil, pods, nodepool.PackOptions{}) //nolint:staticcheck // a nil context must not panic
		require.NoError(t, err)
		assert.Equal(t, pods, plan.Unplaced)
	}
	for _, refusal := range []*nodepool.Refusal{nil, {}} {
		assert.EqualError(t, refusal, "no node can be launched: there is no NodePool")
	}
}

func TestPlannerIsSafeToShare(t *testing.T) {
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{poolWith(t, `{"spec":{"limits":{"cpu":20}}}`)}})
	pods := pt.Replicas(30, pt.Pod("web", "cpu=1", pt.Spreads(pt.Zone, 1)))
	options := nodepool.PackOptions{Cluster: zonedCluster(map[string]int{"z1": 2})}
	want, err := planner.Pack(t.Context(), pods, options)
	require.NoError(t, err)
	var group sync.WaitGroup
	for range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			got, err := planner.Pack(t.Context(), pods, options)
			assert.NoError(t, err)
			assert.Equal(t, want.Bindings, got.Bindings)
			assert.EqualError(t, got.Refusals[0], want.Refusals[0].Error())
		}()
	}
	group.Wait()
}

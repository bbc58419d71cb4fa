package karpenter_test

import (
	"fmt"
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/bench/internal/shopping"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
)

const aws = "karpenter.k8s.aws/instance-"

// rulesByKey has the ways to restrict each label. A pool or a pod takes at most one of each key, and
// NotIn never meets Exists or a bound on a label that may be absent: there Karpenter's answers are
// those that docs/conformance.md lists as different.
var rulesByKey = [][]string{
	{aws + "category In c m r", aws + "category In g p", aws + "category NotIn t x"},
	{aws + "generation Gt 5", aws + "generation Lt 6", aws + "generation Gte 7", aws + "generation Lte 4", aws + "generation In 5 8"},
	{aws + "cpu Gt 16", aws + "cpu Lt 5", aws + "cpu In 2 8 96"},
	{aws + "local-nvme Exists", aws + "local-nvme DoesNotExist", aws + "local-nvme Gt 400"},
	{aws + "gpu-name In g100", aws + "gpu-name NotIn p100", aws + "gpu-name DoesNotExist"},
	{"kubernetes.io/arch In amd64", "kubernetes.io/arch In arm64", "beta.kubernetes.io/arch NotIn amd64"},
	{pt.Zone + " In us-east-1a", pt.Zone + " In us-east-1b us-east-1c", pt.Zone + " NotIn us-east-1b"},
	{pt.CapacityType + " In spot", pt.CapacityType + " In on-demand", pt.CapacityType + " In spot on-demand"},
	{"team In web", "team In web db", "team NotIn db", "team DoesNotExist"},
}

// drawRules takes up to that many, each of another key. A pod has neither Gte nor Lte.
func drawRules(r *rand.Rand, most int, forPod bool) (rules []string) {
	for _, ways := range proptest.Some(r, 0, most, rulesByKey...) {
		rule := proptest.Pick(r, ways...)
		if forPod {
			rule = strings.NewReplacer("Gte", "Gt", "Lte 4", "Lt 5").Replace(rule)
		}
		rules = append(rules, rule)
	}
	return rules
}

func drawPool(r *rand.Rand, name string) *nodepool.NodePool {
	pool := pt.Pool(name, drawRules(r, 4, false)...)
	spec := &pool.Spec.Template.Spec
	if weight := proptest.Pick[int32](r, 0, 10, 50); weight > 0 {
		pool.Spec.Weight = &weight
	}
	if proptest.Chance(r, 0.3) {
		spec.Taints = []corev1.Taint{{Key: "dedicated", Effect: proptest.Pick(r, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule)}}
	}
	if proptest.Chance(r, 0.3) {
		pool.Spec.Limits = nodepool.Limits(pt.Amounts(proptest.Pick(r, "cpu=4", "cpu=48", "memory=64Gi", "nvidia.com/gpu=1")))
	}
	if least := proptest.Pick(r, 2, 10, 50); proptest.Chance(r, 0.25) {
		spec.Requirements = append(spec.Requirements, nodepool.Requirement{Key: aws + "family", Operator: corev1.NodeSelectorOpExists, MinValues: &least})
	}
	return pool
}

// drawPod has several required terms only if it may, and then no preference.
func drawPod(r *rand.Rand, severalTerms bool) *corev1.Pod {
	requests := "cpu=" + proptest.Pick(r, "100m", "1930m", "2", "15", "90") + " memory=" + proptest.Pick(r, "128Mi", "7Gi", "60Gi")
	pod := pt.Pod("web", requests+proptest.Pick(r, "", "", "", "", " nvidia.com/gpu=1"), proptest.Some(r, 0, 2, pt.Tolerates("dedicated"), pt.Binds("", 9100))...)
	pod.UID = "web"
	severalTerms = severalTerms && proptest.Chance(r, 0.4)
	for i, rule := range drawRules(r, 4, true) {
		if i == 0 || severalTerms {
			pt.Requires(rule)(pod)
		} else {
			pt.Prefers(int32(i), rule)(pod)
		}
	}
	return pod
}

type placementInput struct {
	Config nodepool.Config
	Pod    *corev1.Pod
}

func drawPlacementInput(r *rand.Rand) (in placementInput) {
	in.Config.IgnorePreferences, in.Config.BestEffortMinValues = proptest.Chance(r, 0.2), proptest.Chance(r, 0.2)
	softTaints := false
	for i := range 1 + r.Intn(3) {
		pool := drawPool(r, fmt.Sprint("pool", i))
		in.Config.Pools = append(in.Config.Pools, pool)
		softTaints = softTaints || len(pool.Spec.Template.Spec.Taints) > 0 && pool.Spec.Template.Spec.Taints[0].Effect == corev1.TaintEffectPreferNoSchedule
	}
	in.Config.Daemons = proptest.Some(r, 0, 3,
		pt.Pod("network", "cpu=50m memory=64Mi", pt.Tolerates("")),
		pt.Pod("profiler", "cpu=500m memory=1Gi", pt.Selects("kubernetes.io/arch", "amd64"), pt.Binds("", 9100)),
		pt.Pod("cache", "memory=2Gi", pt.Requires(aws+"local-nvme Exists")))
	in.Pod = drawPod(r, !softTaints)
	return in
}

func TestPlaceAgreesWithKarpenter(t *testing.T) {
	catalog, placed := shopping.Catalog(t), map[bool]int{}
	types := peerTypes(catalog)
	proptest.ForAll(t, 400, drawPlacementInput, func(s require.TestingT, in placementInput) {
		in.Config.Catalog = catalog
		placement, err := pt.Planner(s, in.Config).Place(in.Pod)
		results := newPeer(s, in.Config, types).prepare(s, []*corev1.Pod{in.Pod})()
		require.Equal(s, len(results.NewNodeClaims) == 1, err == nil, "ours: %v; Karpenter's: %v", err, results.PodErrors)
		placed[err == nil]++
		if err != nil {
			return
		}
		claim := results.NewNodeClaims[0]
		require.Equal(s, claim.NodePoolName, placement.Pool)
		require.Equal(s, namesOf(claim.InstanceTypeOptions), placement.Candidates.Names())
		_, offering, _ := placement.Candidates.Cheapest()
		require.InDelta(s, priceOf(results), offering.Price, 0)
	})
	t.Log(catalog, "placed:", placed)
	assert.Greater(t, min(placed[true], placed[false]), 40)
}

package karpenter_test

import (
	"fmt"
	"math"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/kubematch/kubematch/bench/internal/shopping"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/nodepool"
)

// drawWorkloads returns the pods of up to eight, of which over half have a rule or a preference about their replicas.
func drawWorkloads(r *rand.Rand) (pods []*corev1.Pod) {
	for i := range 3 + r.Intn(6) {
		app, cpu := fmt.Sprint("app", i), proptest.Pick(r, 100, 250, 500, 1000, 2000)
		spread, apart := pt.Spreads(pt.Zone, 1), pt.Avoids(app, pt.Hostname)
		rules := proptest.Pick(r, nil, nil, []pt.Rule{spread}, []pt.Rule{pt.Preferably(1, spread)}, []pt.Rule{pt.Preferably(1, apart)})
		if proptest.Chance(r, 0.5) {
			rules = append(rules, pt.Selects("kubernetes.io/arch", "amd64"))
		}
		pod := pt.Pod(app, fmt.Sprintf("cpu=%dm memory=%dMi", cpu, cpu<<r.Intn(4)), rules...)
		pods = append(pods, pt.Replicas(proptest.Pick(r, 2, 3, 6, 12, 30), pod)...)
	}
	for _, pod := range pods {
		pod.UID = types.UID(pod.Name)
	}
	return pods
}

// requirePreferencesKept holds a plan to the preferences of [drawWorkloads], which a new node can always meet.
func requirePreferencesKept(t require.TestingT, pods []*corev1.Pod, zones []string, podsOf [][]*corev1.Pod) {
	type replicasAt struct{ app, place string }
	counts := map[replicasAt]int{}
	for i, onNode := range podsOf {
		for _, pod := range onNode {
			counts[replicasAt{pod.Labels["app"], zones[i]}]++
			counts[replicasAt{pod.Labels["app"], fmt.Sprint(i)}]++
		}
	}
	for _, pod := range pods {
		app := pod.Labels["app"]
		for i := range podsOf {
			require.False(t, pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAntiAffinity.Size() > 0 && counts[replicasAt{app, fmt.Sprint(i)}] > 1, "%s shares a node", app)
		}
		for _, a := range shopping.Zones {
			for _, b := range shopping.Zones {
				require.False(t, len(pod.Spec.TopologySpreadConstraints) > 0 && counts[replicasAt{app, a}] > counts[replicasAt{app, b}]+1, "%s is skewed", app)
			}
		}
	}
}

// TestPackCostsLessThanKarpenter has one pool. Of several, Karpenter lets a pod join any that has an open claim.
func TestPackCostsLessThanKarpenter(t *testing.T) {
	config := shopping.Config(shopping.Catalog(t))
	config.Pools = []*nodepool.NodePool{pt.Pool("all", aws+"category In c m r", aws+"generation Gt 5", pt.CapacityType+" In on-demand")}
	planner, p := pt.Planner(t, config), newPeer(t, config, peerTypes(config.Catalog))
	var logs, cases, worst float64
	proptest.ForAll(t, 30, drawWorkloads, func(s require.TestingT, pods []*corev1.Pod) {
		results := p.prepare(s, pods)()
		require.Empty(s, results.PodErrors)
		var zones []string
		var podsOf [][]*corev1.Pod
		for _, claim := range results.NewNodeClaims {
			zones, podsOf = append(zones, claim.Requirements.Get(pt.Zone).Any()), append(podsOf, claim.Pods)
		}
		requirePreferencesKept(s, pods, zones, podsOf)

		plan, err := planner.Pack(t.Context(), pods, nodepool.PackOptions{})
		require.NoError(s, err)
		require.Empty(s, plan.Refusals)
		zones, podsOf = nil, nil
		for _, claim := range plan.Claims {
			zones, podsOf = append(zones, claim.Offering.Zone), append(podsOf, claim.Pods)
		}
		requirePreferencesKept(s, pods, zones, podsOf)

		ratio := plan.Price / priceOf(results)
		logs, cases, worst = logs+math.Log(ratio), cases+1, max(worst, ratio)
	})
	t.Logf("our price over Karpenter's: %.3f as the geometric mean, and %.3f at worst", math.Exp(logs/cases), worst)
	assert.Less(t, math.Exp(logs/cases), 1.0)
}

// BenchmarkKarpenterPack requires that both place every pod, and that our plan is valid. The plans differ,
// so their hourly prices are reported too. Only Karpenter's Solve is timed, not its preparations.
func BenchmarkKarpenterPack(b *testing.B) {
	config := shopping.Config(shopping.Catalog(b))
	planner, p := pt.Planner(b, config), newPeer(b, config, peerTypes(config.Catalog))
	pack := func(name string, pods []*corev1.Pod) {
		type outcome struct {
			results scheduler.Results
			plan    nodepool.Plan
		}
		var theirPrice, ourPrice float64
		race.RunWith(b, name, 1, func(t require.TestingT, theirs, ours outcome) {
			require.Empty(t, theirs.results.PodErrors)
			require.Empty(t, ours.plan.Refusals)
			pt.CheckPlan(t, config, pods, nodepool.PackOptions{}, ours.plan)
			theirPrice, ourPrice = priceOf(theirs.results), ours.plan.Price
		}, func(int) outcome {
			var solve func() scheduler.Results
			race.Untimed(func() { solve = p.prepare(b, pods) })
			return outcome{results: solve()}
		}, func(int) outcome {
			plan, err := planner.Pack(b.Context(), pods, nodepool.PackOptions{})
			require.NoError(b, err)
			return outcome{plan: plan}
		})
		b.Run(name+"-price", func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(theirPrice, "peer-price")
			b.ReportMetric(ourPrice, "price")
		})
	}
	pack("workloads", shopping.Workloads(1000, false))
	pack("spread", shopping.Workloads(1000, true))
	pack("distinct", shopping.Distinct(1000))
}

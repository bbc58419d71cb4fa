package nodepool_test

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

func poolOfCores(name string, cores int) *nodepool.NodePool {
	pool := pt.Pool(name)
	pool.Spec.Limits = nodepool.Limits(pt.Amounts(fmt.Sprint("cpu=", cores)))
	return pool
}

func placedByApp(plan nodepool.Plan) map[string]int {
	placed := map[string]int{}
	for _, b := range plan.Bindings {
		placed[b.Pod.Labels["app"]]++
	}
	return placed
}

func TestPackRationsALimit(t *testing.T) {
	spread := func(n int, app string, rules ...pt.Rule) []*corev1.Pod {
		return pt.Replicas(n, pt.Pod(app, "cpu=1", append(rules, pt.Spreads(pt.Zone, 1))...))
	}
	// A node has one core less than its size for pods of one core, so 48 cores hold 45 at best.
	config := nodepool.Config{Pools: []*nodepool.NodePool{poolOfCores("all", 48)}}
	for name, c := range map[string]struct {
		pods []*corev1.Pod
		want map[string]int
	}{
		"a few replicas too many":  {spread(50, "web"), map[string]int{"web": 45}},
		"far too many":             {spread(500, "web"), map[string]int{"web": 45}},
		"each gets the same share": {slices.Concat(spread(200, "web"), spread(100, "api")), map[string]int{"web": 30, "api": 15}},
		"the pod that others follow comes first": {
			append(pt.Replicas(90, pt.Pod("web", "cpu=1", pt.Follows("db", pt.Zone))), pt.Pod("db", "cpu=5")),
			map[string]int{"db": 1, "web": 40},
		},
	} {
		t.Run(name, func(t *testing.T) {
			plan := checkedPlan(t, config, nodepool.PackOptions{}, c.pods)
			assert.Equal(t, c.want, placedByApp(plan))
			for _, refusal := range plan.Refusals {
				assert.Equal(t, reason.OverPoolLimit, refusal.Reasons()[0].Code)
			}
		})
	}

	t.Run("pods with another pool leave the limit to those without", func(t *testing.T) {
		first, weight := poolOfCores("first", 48), int32(1)
		first.Spec.Weight = &weight
		config := nodepool.Config{Pools: []*nodepool.NodePool{first, pt.Pool("next")}}
		plan := checkedPlan(t, config, nodepool.PackOptions{}, spread(90, "api"), spread(90, "web", pt.Selects(nodepool.PoolLabel, "first")))
		assert.Equal(t, map[string]int{"api": 90, "web": 45}, placedByApp(plan))
	})
}

func TestOnlyTheLimitLeavesOutReplicasThatSpread(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) packInput {
		in := packInput{Types: pt.Types(), Pools: []*nodepool.NodePool{poolOfCores("all", 2+r.Intn(100))}}
		for i := range 1 + r.Intn(5) {
			app := fmt.Sprint("app", i)
			rules := append(proptest.Some(r, 0, 1, pt.Avoids(app, pt.Hostname)), pt.Spreads(pt.Zone, 1+r.Int31n(3)))
			in.Pods = append(in.Pods, pt.Replicas(1+r.Intn(70), pt.Pod(app, proptest.Pick(r, "cpu=300m", "cpu=1 memory=5Gi", "cpu=3"), rules...))...)
		}
		return in
	}
	proptest.ForAll(t, 30, draw, func(t require.TestingT, in packInput) {
		_, plan := in.pack(t)
		for _, refusal := range plan.Refusals {
			require.Equal(t, reason.OverPoolLimit, refusal.Reasons()[0].Code)
		}
	})
}

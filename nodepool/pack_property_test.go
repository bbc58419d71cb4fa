package nodepool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
)

// packInput is everything that a plan depends on.
type packInput struct {
	Types   []instancetype.Type
	Pools   []*nodepool.NodePool
	Daemons []*corev1.Pod
	Nodes   []*corev1.Node
	Running []*corev1.Pod
	// Earlier is packed first, and its claims are then in flight.
	Earlier, Pods []*corev1.Pod
	// Lenient ignores preferences, and lowers minValues.
	Lenient bool
}

// String shows one replica of each workload.
func (in packInput) String() string {
	same := func(a, b *corev1.Pod) bool { return assert.ObjectsAreEqual(a.Spec, b.Spec) }
	in.Earlier, in.Pods = slices.CompactFunc(slices.Clone(in.Earlier), same), slices.CompactFunc(slices.Clone(in.Pods), same)
	text, _ := json.Marshal(in)
	return string(text)
}

func drawPackInput(r *rand.Rand, related float64) packInput {
	return packInput{Types: pt.DrawTypes(r, 20), Pools: drawPools(r), Daemons: drawDaemons(r), Pods: drawWorkloads(r, related)}
}

func drawInhabitedInput(r *rand.Rand) packInput {
	in := drawPackInput(r, 0.4)
	if proptest.Chance(r, 0.8) {
		in.Nodes, in.Running = sample.Cluster(r)
	}
	if proptest.Chance(r, 0.4) {
		in.Earlier = drawWorkloads(r, 0.3)
	}
	return in
}

func (in packInput) config(t require.TestingT) nodepool.Config {
	return nodepool.Config{Catalog: pt.Catalog(t, in.Types), Pools: in.Pools, Daemons: in.Daemons, IgnorePreferences: in.Lenient, BestEffortMinValues: in.Lenient}
}

func (in packInput) options(t require.TestingT, planner *nodepool.Planner) (options nodepool.PackOptions) {
	if in.Nodes != nil {
		options.Cluster = fit.NewCluster()
	}
	for _, node := range in.Nodes {
		options.Cluster.SetNode(node)
	}
	for _, pod := range in.Running {
		options.Cluster.SetPod(pod)
	}
	earlier, err := planner.Pack(context.Background(), in.Earlier, nodepool.PackOptions{})
	require.NoError(t, err)
	options.InFlight = earlier.Claims
	return options
}

// pack returns a plan that has been checked.
func (in packInput) pack(t require.TestingT) (*nodepool.Planner, nodepool.Plan) {
	config := in.config(t)
	planner := pt.Planner(t, config)
	options := in.options(t, planner)
	plan, err := planner.Pack(context.Background(), in.Pods, options)
	require.NoError(t, err)
	pt.CheckPlan(t, config, in.Pods, options, plan)
	return planner, plan
}

func TestEveryPlanIsValid(t *testing.T) {
	t.Parallel()
	draws := map[string]func(*rand.Rand) packInput{
		"on an empty cluster": func(r *rand.Rand) packInput { return drawPackInput(r, 0.5) },
		"beside other nodes":  drawInhabitedInput,
		"with reservations and the other policies": func(r *rand.Rand) packInput {
			in := drawInhabitedInput(r)
			addReservations(r, in.Types)
			in.Lenient = proptest.Chance(r, 0.5)
			return in
		},
		"of pods that all differ": func(r *rand.Rand) packInput {
			in := drawPackInput(r, 0.3)
			for i, pod := range in.Pods {
				pod.Spec.Containers[0].Resources.Requests = pt.Amounts(fmt.Sprintf("cpu=%dm memory=%dMi", 10+r.Intn(900), 1+i*7))
			}
			return in
		},
		"of pods with any rules": func(r *rand.Rand) packInput {
			in := proptest.Pick(r, drawPackInput(r, 0), drawInhabitedInput(r))
			in.Pods = nil
			for i := range 1 + r.Intn(8) {
				if pod, err := limits.Admit(sample.Probe(r, fmt.Sprint("probe", i)), nil); err == nil {
					in.Pods = append(in.Pods, pt.Replicas(1+r.Intn(15), pod)...)
				}
			}
			return in
		},
	}
	for name, draw := range draws {
		t.Run(name, func(t *testing.T) {
			claims := 0
			proptest.ForAll(t, 60, draw, func(t require.TestingT, in packInput) {
				_, plan := in.pack(t)
				claims += len(plan.Claims)
			})
			assert.Greater(t, claims, 60, "the inputs should lead to purchases")
		})
	}
}

func TestPackGivesEachPodWhatPlaceWould(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) packInput {
		in := drawPackInput(r, 0)
		for _, pool := range in.Pools {
			pool.Spec.Limits = nil
		}
		return in
	}
	proptest.ForAll(t, 150, draw, func(t require.TestingT, in packInput) {
		planner, plan := in.pack(t)
		for i, pod := range plan.Unplaced {
			_, err := planner.Place(pod)
			require.EqualError(t, err, plan.Refusals[i].Error())
		}
		for _, claim := range plan.Claims {
			node, err := planner.Node(claim)
			require.NoError(t, err)
			for _, pod := range claim.Pods {
				alone, err := planner.Place(pod)
				require.NoError(t, err)
				assert.Equal(t, alone.Pool, claim.Pool)
				assert.Subset(t, alone.Candidates.Names(), claim.Candidates.Names())
				assert.True(t, pt.Meets(node, alone.Requirements), "%s keeps its preferences", pod.Name)
			}
			if _, cheapest, _ := claim.Candidates.Cheapest(); !cheapest.PriceUnknown {
				assert.Equal(t, cheapest, claim.Offering)
			}
		}
	})
}

// With every type in every zone, the rules that a workload has about itself alone can always be met.
func TestPackPlacesEverySelfContainedWorkload(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) packInput {
		in := packInput{Types: pt.Types(), Pools: []*nodepool.NodePool{pt.Pool("all")}}
		for i := range 1 + r.Intn(6) {
			app, skew := fmt.Sprint("app", i), 1+r.Int31n(4)
			rules := proptest.Some(r, 0, 3, pt.Spreads(pt.Zone, skew), pt.Spreads(pt.CapacityType, skew), proptest.Pick(r, pt.Spreads(pt.Hostname, skew), pt.Avoids(app, pt.Hostname)))
			in.Pods = append(in.Pods, pt.Replicas(1+r.Intn(70), pt.Pod(app, proptest.Pick(r, "cpu=100m", "cpu=1 memory=5Gi"), rules...))...)
		}
		return in
	}
	proptest.ForAll(t, 30, draw, func(t require.TestingT, in packInput) {
		_, plan := in.pack(t)
		assert.Empty(t, plan.Refusals)
	})
}

// Long runs of followers and anchors are placed by repeating a cycle.
func TestPackPlacesEveryFollower(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) packInput {
		n := 1 + r.Intn(60)
		anchor := pt.Pod("cache", "cpu=1", proptest.Some(r, 0, 2, pt.Avoids("cache", pt.Hostname), pt.Spreads(pt.Zone, 3))...)
		follower := pt.Pod("web", proptest.Pick(r, "cpu=1", "cpu=6"), append(
			proptest.Some(r, 0, 2, pt.Spreads(pt.Hostname, 1+r.Int31n(2)), pt.Spreads(pt.Zone, 1)), pt.Follows("cache", proptest.Pick(r, pt.Hostname, pt.Hostname, pt.Zone)))...)
		pods := append(pt.Replicas(n+r.Intn(5), anchor), pt.Replicas(n, follower)...)
		return packInput{Types: pt.Types(), Pools: []*nodepool.NodePool{pt.Pool("all")}, Pods: pods}
	}
	proptest.ForAll(t, 40, draw, func(t require.TestingT, in packInput) {
		_, plan := in.pack(t)
		assert.Empty(t, plan.Refusals)
	})
}

func TestPackIsPure(t *testing.T) {
	t.Parallel()
	encode := func(t require.TestingT, values ...any) string {
		text, err := json.Marshal(values)
		require.NoError(t, err)
		return string(text)
	}
	proptest.ForAll(t, 50, drawInhabitedInput, func(t require.TestingT, in packInput) {
		planner := pt.Planner(t, in.config(t))
		options := in.options(t, planner)
		state := func() string {
			return encode(t, in, options.InFlight, options.Cluster.Nodes(), options.Cluster.Explain(in.Pods[0]))
		}
		before := state()
		first, err := planner.Pack(context.Background(), in.Pods, options)
		require.NoError(t, err)
		want := encode(t, first)
		for _, claim := range first.Claims {
			node, err := planner.Node(claim)
			require.NoError(t, err)
			clear(node.Labels)
			clear(node.Spec.Taints)
			clear(node.Status.Allocatable)
			clear(claim.Requests)
			for _, r := range claim.Requirements {
				clear(r.Values)
				if r.MinValues != nil {
					*r.MinValues = 99
				}
			}
		}
		require.Equal(t, before, state())

		reversed := in
		reversed.Types, reversed.Pools = slices.Clone(in.Types), slices.Clone(in.Pools)
		slices.Reverse(reversed.Types)
		slices.Reverse(reversed.Pools)
		for _, p := range []*nodepool.Planner{planner, pt.Planner(t, reversed.config(t))} {
			again, err := p.Pack(context.Background(), in.Pods, options)
			require.NoError(t, err)
			assert.Equal(t, want, encode(t, again))
		}
	})
}

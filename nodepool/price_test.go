package nodepool_test

import (
	"fmt"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"

	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
)

// The packer is a heuristic, so no model says what a plan should cost. These are the best figures so far, for
// inputs that never change: lower them when a change earns it.
func TestPlansGetNoWorse(t *testing.T) {
	t.Parallel()
	distinct := func(r *rand.Rand) packInput {
		in := packInput{Types: pt.Types(), Pools: []*nodepool.NodePool{pt.Pool("all")}}
		for i := range 20 + r.Intn(150) {
			app := fmt.Sprint("app", i)
			rules := proptest.Some(r, 0, 1, pt.Avoids(app, pt.Hostname), pt.Selects("family", "m"), pt.Tolerates("x"), pt.Tolerates("y"))
			in.Pods = append(in.Pods, replicas(1+r.Intn(4), app, fmt.Sprintf("cpu=%dm memory=%dMi", 50+r.Intn(1500), 50+r.Intn(5000)), rules...)...)
		}
		return in
	}
	limited := func(r *rand.Rand) packInput {
		in := drawPackInput(r, 0.3)
		for _, pool := range in.Pools {
			pool.Spec.Limits = nodepool.Limits(pt.Amounts(proptest.Pick(r, "cpu=8", "cpu=20", "nodes=3", "cpu=30 memory=40Gi", "")))
		}
		addReservations(r, in.Types)
		return in
	}
	beside := func(r *rand.Rand) packInput {
		in := packInput{Types: pt.Types(), Pools: []*nodepool.NodePool{pt.Pool("all", "rack Exists", "disk In ssd")}, Pods: drawWorkloads(r, 0.7)}
		for i := range 1 + r.Intn(5) {
			node := plainNode(fmt.Sprint("n", i), proptest.Pick(r, "cpu=2", "cpu=8"), pt.Zone, proptest.Pick(r, "z1", "z2"), "rack", "r1", "disk", "ssd")
			running := pt.Pod(proptest.Pick(r, "web", "other"), "cpu=1", proptest.Some(r, 0, 1, pt.Avoids("db", pt.Zone), pt.Avoids("cache", pt.Hostname))...)
			running.Name, running.Spec.NodeName = node.Name, node.Name
			in.Nodes, in.Running = append(in.Nodes, node), append(in.Running, running)
		}
		return in
	}
	for name, c := range map[string]struct {
		draw   func(*rand.Rand) packInput
		inputs int
		placed int
		price  float64
	}{
		"plain pods":           {func(r *rand.Rand) packInput { return drawPackInput(r, 0) }, 60, 806, 10.416},
		"related pods":         {func(r *rand.Rand) packInput { return drawPackInput(r, 0.7) }, 100, 1008, 30.368},
		"pods that all differ": {distinct, 8, 1689, 32.242},
		"under limits":         {limited, 100, 1156, 20.88},
		"beside running pods":  {beside, 80, 1146, 30.9652},
	} {
		r, placed, price := rand.New(rand.NewSource(1)), 0, 0.0
		for range c.inputs {
			in := c.draw(r)
			planner := pt.Planner(t, in.config(t))
			plan := orPanic(planner.Pack(t.Context(), in.Pods, in.options(t, planner)))
			placed, price = placed+len(plan.Bindings), price+plan.Price
		}
		t.Logf("%s: %d pods for %.4f", name, placed, price)
		assert.GreaterOrEqual(t, placed, c.placed, name)
		assert.LessOrEqual(t, price/float64(placed), 1.001*c.price/float64(c.placed), name)
	}
}

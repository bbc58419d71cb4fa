package nodepool_test

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/nodepool"
)

func TestAPoolsSelectorMatchesWhatItsRequirementsAllow(t *testing.T) {
	t.Parallel()
	type input struct {
		Types []instancetype.Type
		Pool  *nodepool.NodePool
		Pod   *corev1.Pod
	}
	draw := func(r *rand.Rand) input { return input{pt.DrawTypes(r, 6), drawPools(r)[0], drawPod(r, "web")} }
	proptest.ForAll(t, 100, draw, func(t require.TestingT, in input) {
		ofPool := orPanic(in.Pool.Selector())
		planner := pt.Planner(t, nodepool.Config{Catalog: pt.Catalog(t, in.Types), Pools: []*nodepool.NodePool{in.Pool}})
		placement, _ := planner.Place(in.Pod)
		ofPlacement := orPanic(nodepool.Selector(placement.Requirements))
		for _, machine := range in.Types {
			for _, offering := range machine.Offerings {
				node := orPanic(planner.Node(nodepool.Claim{Pool: in.Pool.Name, InstanceType: machine.Name, Offering: offering, Requirements: placement.Requirements}))
				require.Equal(t, pt.Meets(node, in.Pool.Spec.Template.Spec.Requirements), ofPool.Matches(node.Labels))
				require.Equal(t, pt.Meets(node, placement.Requirements), ofPlacement.Matches(node.Labels))
			}
		}
	})
}

func TestAnInvalidRequirementSelectsNothing(t *testing.T) {
	s, err := pt.Pool("all", "cores Gte many").Selector()
	var fault *field.Error
	require.ErrorAs(t, err, &fault)
	assert.False(t, s.Matches(map[string]string{nodepool.PoolLabel: "all", "cores": "many"}))
}

func ExampleNodePool_Selector() {
	pool, _ := nodepool.From(json.RawMessage(`{"metadata": {"name": "large"}, "spec": {"template": {"spec": {"requirements": [
		{"key": "cores", "operator": "Gte", "values": ["16"]}]}}}}`))
	nodes, _ := pool.Selector()
	fmt.Println(nodes.Values("cores").Has("16"), nodes.Values("cores").Has("8"))
	// Output: true false
}

func roundTrip[T any](t *testing.T, value T) (decoded T) {
	t.Helper()
	text := orPanic(json.Marshal(value))
	require.NoError(t, json.Unmarshal(text, &decoded))
	assert.JSONEq(t, string(text), string(orPanic(json.Marshal(decoded))))
	return decoded
}

func TestEveryAnswerDecodesFromItsJSON(t *testing.T) {
	planner := pt.Planner(t, nodepool.Config{Pools: []*nodepool.NodePool{pt.Pool("all", "cores Gte 4")}})
	placement := orPanic(planner.Place(pt.Pod("web", "cpu=1")))
	assert.Equal(t, placement.Candidates.Names(), roundTrip(t, placement).Candidates.Names())

	plan := orPanic(planner.Pack(t.Context(), []*corev1.Pod{pt.Pod("web", "cpu=1"), pt.Pod("huge", "cpu=99")}, nodepool.PackOptions{}))
	decoded := roundTrip(t, plan)
	assert.Equal(t, plan.Refusals[0].Error(), decoded.Refusals[0].Error())
	assert.Equal(t, orPanic(planner.Node(plan.Claims[0])), orPanic(planner.Node(decoded.Claims[0])))

	assert.NotEmpty(t, roundTrip(t, orPanic(newEstate("m.large 1").consolidate(t.Context()))).Actions)
	assert.Equal(t, "Planner of the pools [all]", fmt.Sprint(planner))
}

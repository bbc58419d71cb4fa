package nodepool_test

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/nodepool"
)

// placeModel answers by building every node that each pool could launch, and asking the scheduler's filters.
type placeModel struct{ packInput }

func (m placeModel) place(pod *corev1.Pod) (pool string, types []string) {
	pools := slices.SortedFunc(slices.Values(m.Pools), func(a, b *nodepool.NodePool) int {
		zero := new(int32)
		return cmp.Or(cmp.Compare(*cmp.Or(b.Spec.Weight, zero), *cmp.Or(a.Spec.Weight, zero)), cmp.Compare(b.Name, a.Name))
	})
	for _, try := range modelTries(pod) {
		for _, p := range pools {
			if !pt.Repels(p.Spec.Template.Spec.Taints, pod, try.lenient) {
				if types := m.types(p, try.pod); types != nil {
					return p.Name, types
				}
			}
		}
	}
	return "", nil
}

type modelTry struct {
	pod     *corev1.Pod
	lenient bool
}

// modelTries relaxes a pod step by step. Each try requires one term and one preference together.
func modelTries(pod *corev1.Pod) (tries []modelTry) {
	required, preferred := []corev1.NodeSelectorTerm{{}}, []corev1.PreferredSchedulingTerm(nil)
	if a := pod.Spec.Affinity; a != nil {
		if r := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; r != nil {
			required = r.NodeSelectorTerms
		}
		preferred = slices.Clone(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
		slices.SortStableFunc(preferred, func(a, b corev1.PreferredSchedulingTerm) int { return cmp.Compare(b.Weight, a.Weight) })
	}
	add := func(term corev1.NodeSelectorTerm, lenient bool) {
		expressions := append(slices.Clone(term.MatchExpressions), pt.Expression(nodepool.PoolLabel+" Exists"))
		if len(preferred) > 0 {
			expressions = append(expressions, preferred[0].Preference.MatchExpressions...)
		}
		try := pod.DeepCopy()
		try.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: expressions}}},
		}}
		tries = append(tries, modelTry{try, lenient})
	}
	for _, term := range required {
		add(term, false)
	}
	last := required[len(required)-1]
	for len(preferred) > 0 {
		preferred = preferred[1:]
		add(last, false)
	}
	add(last, true)
	for _, lenient := range []bool{false, true} {
		for _, term := range required {
			add(term, lenient)
		}
	}
	return tries
}

func (m placeModel) types(pool *nodepool.NodePool, pod *corev1.Pod) (names []string) {
	var serving []*corev1.Node
	rules := affinity.CompileNode(&pod.Spec)
	for _, t := range m.Types {
		nodes := slices.DeleteFunc(modelNodes(pool, t), func(node *corev1.Node) bool { return !rules.Matches(node) })
		if len(nodes) > 0 && modelAffords(pool, t) && m.holds(nodes[0], pod) {
			names, serving = append(names, t.Name), append(serving, nodes...)
		}
	}
	for _, r := range pool.Spec.Template.Spec.Requirements {
		values := map[string]bool{}
		for _, node := range serving {
			values[node.Labels[r.Key]] = true
		}
		if r.MinValues != nil && len(values) < *r.MinValues {
			return nil
		}
	}
	slices.Sort(names)
	return names
}

func modelNodes(pool *nodepool.NodePool, t instancetype.Type) (nodes []*corev1.Node) {
	spec, racks := &pool.Spec.Template.Spec, []string{""}
	if slices.ContainsFunc(spec.Requirements, func(r nodepool.Requirement) bool { return r.Key == "rack" }) {
		racks = append(racks, "r1", "r2", "r3", "ssd")
	}
	for _, o := range t.Offerings {
		for _, rack := range racks {
			node := &corev1.Node{Spec: corev1.NodeSpec{Taints: spec.Taints}, Status: corev1.NodeStatus{Allocatable: t.Allocatable}}
			node.Name = "node"
			node.Labels = map[string]string{nodepool.PoolLabel: pool.Name, corev1.LabelInstanceTypeStable: t.Name, pt.Zone: o.Zone, pt.CapacityType: o.CapacityType, "rack": rack}
			maps.DeleteFunc(node.Labels, func(_, value string) bool { return value == "" })
			maps.Copy(node.Labels, t.Labels)
			if o.Available && pt.Meets(node, spec.Requirements) {
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

func modelAffords(pool *nodepool.NodePool, t instancetype.Type) bool {
	for name, limit := range pool.Spec.Limits {
		used := pool.Status.Resources[name].DeepCopy()
		used.Add(t.Capacity[name])
		if used.Cmp(limit) > 0 {
			return false
		}
	}
	return true
}

func (m placeModel) holds(node *corev1.Node, pod *corev1.Pod) bool {
	cluster := fit.NewCluster()
	cluster.SetNode(node)
	for _, daemon := range m.Daemons {
		daemon = daemon.DeepCopy()
		if pt.RunsOn(daemon, node) {
			daemon.Spec.NodeName = node.Name
			cluster.SetPod(daemon)
		}
	}
	return cluster.Check(pod).Count() == 1
}

func TestPlaceAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) packInput {
		return packInput{Types: pt.DrawTypes(r, proptest.Pick(r, 5, 5, 12, 80)), Pools: drawPools(r), Daemons: drawDaemons(r), Pods: []*corev1.Pod{drawPod(r, "p")}}
	}
	placed, refused := 0, 0
	proptest.ForAll(t, 300, draw, func(t require.TestingT, in packInput) {
		pool, types := placeModel{in}.place(in.Pods[0])
		placement, err := pt.Planner(t, in.config(t)).Place(in.Pods[0])
		if pool != "" {
			placed++
			require.NoError(t, err)
			assert.Equal(t, pool, placement.Pool)
			assert.Equal(t, types, placement.Candidates.Names())
			return
		}
		refused++
		var refusal *nodepool.Refusal
		require.ErrorAs(t, err, &refusal)
		assert.NotEmpty(t, refusal.Reasons())
		for _, p := range refusal.Pools() {
			assert.NotEmpty(t, p.Reasons, p.Pool)
		}
	})
	assert.Greater(t, min(placed, refused), 50)
}

func TestInvalidPodsGetAnAnswer(t *testing.T) {
	t.Parallel()
	draw := func(r *rand.Rand) packInput {
		in := drawInhabitedInput(r)
		in.Daemons, in.Pods = proptest.List(r, 0, 1, sample.DoubtfulPod), proptest.List(r, 1, 6, sample.DoubtfulPod)
		in.Pods = append(in.Pods, in.Pods...)
		return in
	}
	proptest.ForAll(t, 150, draw, func(t require.TestingT, in packInput) {
		planner := pt.Planner(t, in.config(t))
		placement, refusal := planner.Place(in.Pods[0])
		assert.Equal(t, refusal == nil, placement.Candidates.Len() > 0)
		plan, err := planner.Pack(context.Background(), in.Pods, in.options(t, planner))
		require.NoError(t, err)
		assert.Len(t, in.Pods, len(plan.Bindings)+len(plan.Unplaced))
		_, err = json.Marshal([]any{placement, refusal, plan})
		assert.NoError(t, err)
	})
}

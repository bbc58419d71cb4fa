package conformance_test

import (
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
)

// spoilNodeTerm may give the term a requirement that the API server would refuse, or would store
// although the scheduler cannot evaluate it.
func spoilNodeTerm(r *rand.Rand, term *corev1.NodeSelectorTerm) {
	doubtful := corev1.NodeSelectorRequirement{
		Key:      proptest.Pick(r, "cores", "rack", metav1.ObjectNameField, metav1.ObjectNameField, "", "a b"),
		Operator: proptest.Pick[corev1.NodeSelectorOperator](r, "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "", "in"),
		Values:   proptest.Some(r, 0, 2, "", "8", "08", "-1", "+1", "1.5", "9223372036854775807", "9223372036854775808", "node-1", "a b", strings.Repeat("n", 64)),
	}
	switch r.Intn(8) {
	case 0:
		term.MatchExpressions = append(term.MatchExpressions, doubtful)
	case 1:
		term.MatchFields = append(term.MatchFields, doubtful)
	}
}

func drawNodeRules(r *rand.Rand) *corev1.Pod {
	rules := sample.NodeAffinity(r)
	if required := rules.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for i := range required.NodeSelectorTerms {
			spoilNodeTerm(r, &required.NodeSelectorTerms[i])
		}
		if proptest.Chance(r, 0.03) {
			required.NodeSelectorTerms = nil
		}
	}
	for i := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
		wish := &rules.PreferredDuringSchedulingIgnoredDuringExecution[i]
		spoilNodeTerm(r, &wish.Preference)
		wish.Weight = proptest.Pick(r, wish.Weight, wish.Weight, wish.Weight, 0, -3)
	}
	return &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: proptest.Pick(r, nil, nil, map[string]string{"disk": "ssd"}, map[string]string{"rack": ""}, map[string]string{"cores": "-1"}),
		Affinity:     &corev1.Affinity{NodeAffinity: rules},
	}}
}

func TestNodeAffinityAgreesWithComponentHelpers(t *testing.T) {
	type input struct {
		Pod   *corev1.Pod
		Nodes []*corev1.Node
	}
	draw := func(r *rand.Rand) input {
		nodes, _ := sample.Cluster(r)
		nodes[0].Name = proptest.Pick(r, nodes[0].Name, "", strings.Repeat("n", 64))
		nodes[0].Labels["cores"] = proptest.Pick(r, "-1", "+9", "", "9223372036854775807", "9223372036854775808")
		return input{drawNodeRules(r), nodes}
	}
	proptest.ForAll(t, 5000, draw, func(t require.TestingT, in input) {
		ours, written := affinity.CompileNode(&in.Pod.Spec), in.Pod.Spec.Affinity.NodeAffinity
		required := nodeaffinity.GetRequiredNodeAffinity(in.Pod)
		preferred, preferredErr := nodeaffinity.NewPreferredSchedulingTerms(written.PreferredDuringSchedulingIgnoredDuringExecution)
		var requiredErr error
		if terms := written.RequiredDuringSchedulingIgnoredDuringExecution; terms != nil {
			_, requiredErr = nodeaffinity.NewNodeSelector(terms)
		}
		require.Equal(t, requiredErr == nil && preferredErr == nil, ours.Err() == nil, "theirs: %v and %v, ours: %v", requiredErr, preferredErr, ours.Err())

		for _, node := range in.Nodes {
			want, _ := required.Match(node)
			require.Equal(t, want, ours.Matches(node), node.Name)
			require.Equal(t, want, len(ours.Explain(node)) == 0, node.Name)
			if preferredErr == nil {
				require.Equal(t, preferred.Score(node), ours.Score(node), node.Name)
			}
		}
	})
}

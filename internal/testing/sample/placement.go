package sample

import (
	"math/rand"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// label is a key and the values that it takes.
type label struct {
	key    string
	values []string
}

func podLabels() []label {
	return []label{{"app", []string{"web", "db", "cache"}}, {"tier", []string{"front", "back"}}, {"rev", []string{"v1", "v2"}}}
}

func nodeLabels() []label {
	return []label{
		{corev1.LabelTopologyZone, []string{"z1", "z2", "z3"}},
		{"rack", []string{"r1", "r2", ""}},
		{"disk", []string{"ssd", "hdd"}},
		{"cores", []string{"2", "8", "010", "64", "many"}},
	}
}

func drawLabels(r *rand.Rand, pool []label) map[string]string {
	labels := map[string]string{}
	for _, l := range pool {
		if proptest.Chance(r, 0.8) {
			labels[l.key] = proptest.Pick(r, l.values...)
		}
	}
	return labels
}

// Namespaces lists the namespaces that drawn pods live in and refer to.
func Namespaces() []string {
	return []string{"default", "team-a", "team-b"}
}

// setTest draws one of the four set operators, with values if it takes any.
func setTest(r *rand.Rand, values ...string) (operator string, operands []string) {
	operator = proptest.Pick(r, "In", "In", "NotIn", "Exists", "DoesNotExist")
	if strings.HasSuffix(operator, "In") {
		operands = proptest.Some(r, 1, 2, values...)
	}
	return operator, operands
}

func weight(r *rand.Rand) int32 {
	return 1 + r.Int31n(100)
}

// NodeAffinity draws valid rules over the labels and names of drawn nodes.
func NodeAffinity(r *rand.Rand) *corev1.NodeAffinity {
	rules := new(corev1.NodeAffinity)
	if proptest.Chance(r, 0.6) {
		rules.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: proptest.List(r, 1, 3, nodeTerm)}
	}
	rules.PreferredDuringSchedulingIgnoredDuringExecution = proptest.List(r, 0, 2, func(r *rand.Rand) corev1.PreferredSchedulingTerm {
		return corev1.PreferredSchedulingTerm{Weight: weight(r), Preference: nodeTerm(r)}
	})
	return rules
}

func nodeTerm(r *rand.Rand) corev1.NodeSelectorTerm {
	var term corev1.NodeSelectorTerm
	for _, l := range proptest.Some(r, 0, 2, nodeLabels()...) {
		operator, values := setTest(r, l.values...)
		if l.key == "cores" && proptest.Chance(r, 0.7) {
			operator, values = proptest.Pick(r, "Gt", "Lt"), proptest.Some(r, 1, 1, l.values...)
		}
		term.MatchExpressions = append(term.MatchExpressions, corev1.NodeSelectorRequirement{Key: l.key, Operator: corev1.NodeSelectorOperator(operator), Values: values})
	}
	if len(term.MatchExpressions) == 0 && proptest.Chance(r, 0.7) || proptest.Chance(r, 0.1) {
		term.MatchFields = proptest.List(r, 1, 2, func(r *rand.Rand) corev1.NodeSelectorRequirement {
			operator := proptest.Pick(r, corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn)
			return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{nodeName(r.Intn(5))}}
		})
	}
	return term
}

// podSelector also draws keys for matchLabelKeys that the selector does not use.
func podSelector(r *rand.Rand) (s *metav1.LabelSelector, keys []string) {
	s = new(metav1.LabelSelector)
	switch l := proptest.Pick(r, podLabels()[:2]...); r.Intn(20) {
	case 0:
		return nil, nil
	case 1:
	case 2, 3, 4, 5, 6, 7:
		operator, values := setTest(r, l.values...)
		s.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: l.key, Operator: metav1.LabelSelectorOperator(operator), Values: values}}
	default:
		s.MatchLabels = map[string]string{l.key: proptest.Pick(r, l.values...)}
	}
	if proptest.Chance(r, 0.2) {
		keys = []string{"rev"}
	}
	return s, keys
}

func topologyKeys() []string {
	return []string{corev1.LabelHostname, corev1.LabelTopologyZone, "rack"}
}

// PodAffinity draws valid affinity and anti-affinity, with each list present at the given chance. No
// namespaceSelector is purely negative, since the scheduler has a bug there.
func PodAffinity(r *rand.Rand, required, preferred float64) *corev1.Affinity {
	draw := func() *corev1.PodAffinity {
		rules := new(corev1.PodAffinity)
		if proptest.Chance(r, required) {
			rules.RequiredDuringSchedulingIgnoredDuringExecution = proptest.List(r, 1, 2, podTerm)
		}
		if proptest.Chance(r, preferred) {
			rules.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: weight(r), PodAffinityTerm: podTerm(r)}}
		}
		return rules
	}
	return &corev1.Affinity{PodAffinity: draw(), PodAntiAffinity: (*corev1.PodAntiAffinity)(draw())}
}

func podTerm(r *rand.Rand) corev1.PodAffinityTerm {
	term := corev1.PodAffinityTerm{TopologyKey: proptest.Pick(r, topologyKeys()...)}
	term.LabelSelector, term.MatchLabelKeys = podSelector(r)
	if proptest.Chance(r, 0.3) {
		term.MatchLabelKeys, term.MismatchLabelKeys = nil, term.MatchLabelKeys
	}
	if proptest.Chance(r, 0.2) {
		term.Namespaces = proptest.Some(r, 1, 2, Namespaces()...)
	}
	term.NamespaceSelector = maybe(r, 0.2, metav1.LabelSelector{
		MatchLabels: proptest.Pick(r, nil, map[string]string{corev1.LabelMetadataName: proptest.Pick(r, Namespaces()...)}),
	})
	return term
}

// Spread draws valid topology spread constraints.
func Spread(r *rand.Rand) []corev1.TopologySpreadConstraint {
	var constraints []corev1.TopologySpreadConstraint
	policy := func() *corev1.NodeInclusionPolicy {
		return maybe(r, 0.4, proptest.Pick(r, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore))
	}
	for _, key := range proptest.Some(r, 1, 2, topologyKeys()...) {
		c := corev1.TopologySpreadConstraint{
			TopologyKey: key, MaxSkew: proptest.Pick[int32](r, 1, 1, 2), WhenUnsatisfiable: corev1.ScheduleAnyway,
			NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
		}
		c.LabelSelector, c.MatchLabelKeys = podSelector(r)
		if proptest.Chance(r, 0.65) {
			c.WhenUnsatisfiable, c.MinDomains = corev1.DoNotSchedule, maybe(r, 0.3, 2+r.Int31n(3))
		}
		constraints = append(constraints, c)
	}
	return constraints
}

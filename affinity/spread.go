package affinity

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/selector"
)

// Spread is one compiled topology spread constraint, with the API's defaults filled in.
type Spread struct {
	// Index is the constraint's position in spec.topologySpreadConstraints.
	Index       int
	TopologyKey string
	// Selector selects the pods to spread, matchLabelKeys included.
	Selector selector.Selector
	MaxSkew  int
	// MinDomains is the number of domains below which the emptiest one is taken to have no pods.
	MinDomains int
	// Required is true for DoNotSchedule, and false for ScheduleAnyway.
	Required bool
	// HonorsAffinity and HonorsTaints leave out the nodes that fail the pod's node rules, or whose
	// taints it does not tolerate.
	HonorsAffinity, HonorsTaints bool
}

func (r *PodRules) compileSpread(pod *corev1.Pod, index int) Spread {
	c := &pod.Spec.TopologySpreadConstraints[index]
	s := Spread{
		Index: index, TopologyKey: c.TopologyKey, MaxSkew: int(c.MaxSkew), MinDomains: 1,
		Required:       c.WhenUnsatisfiable == corev1.DoNotSchedule,
		HonorsAffinity: c.NodeAffinityPolicy == nil || *c.NodeAffinityPolicy == corev1.NodeInclusionPolicyHonor,
		HonorsTaints:   c.NodeTaintsPolicy != nil && *c.NodeTaintsPolicy == corev1.NodeInclusionPolicyHonor,
	}
	if c.MinDomains != nil {
		s.MinDomains = max(int(*c.MinDomains), 1)
	}
	if s.MaxSkew < 1 {
		r.faults = append(r.faults, field.Invalid(field.NewPath(s.Field(), "maxSkew"), c.MaxSkew, "must be greater than zero"))
	}
	if !s.Required && c.WhenUnsatisfiable != corev1.ScheduleAnyway {
		r.faults = append(r.faults, field.Invalid(field.NewPath(s.Field(), "whenUnsatisfiable"), string(c.WhenUnsatisfiable), "must be DoNotSchedule or ScheduleAnyway"))
	}
	// Unlike the keys of affinity terms, these are read by the scheduler too, so always.
	s.Selector = r.compileSelector(c.LabelSelector, s.Field, "labelSelector").And(ownValues(pod.Labels, c.MatchLabelKeys, constraint.In, c.LabelSelector))
	return s
}

// Field returns the path of the constraint in its pod.
func (s Spread) Field() string { return fmt.Sprintf("spec.topologySpreadConstraints[%d]", s.Index) }

// Counts reports whether another pod of the same namespace adds to its domain's count. Terminating
// and finished pods do not. As in the scheduler, an empty selector counts no pod at all.
func (s Spread) Counts(pod *corev1.Pod) bool {
	return pod != nil && pod.DeletionTimestamp == nil &&
		!podspec.Finished(pod) &&
		!s.Selector.IsEverything() && s.Selector.Matches(pod.Labels)
}

// Skew returns the skew that a pod with these labels causes by joining a domain. counts holds the
// number of counted pods in each eligible domain, the empty ones too. A required constraint allows
// the domain if the result is at most MaxSkew.
func (s Spread) Skew(labels map[string]string, domain string, counts map[string]int) int {
	skew := counts[domain]
	if s.Selector.Matches(labels) {
		skew++
	}
	if len(counts) < s.MinDomains {
		return skew
	}
	lowest, first := 0, true
	for _, count := range counts {
		if first || count < lowest {
			lowest, first = count, false
		}
	}
	return skew - lowest
}

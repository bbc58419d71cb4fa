package podcheck

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/pod/podspec"
)

func (c *checker) podAffinity(rules *corev1.PodAffinity, at *field.Path) {
	if rules == nil {
		return
	}
	for i, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
		c.podTerm(term, at.Child(requiredField).Index(i))
	}
	for i, term := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
		here := at.Child(preferredField).Index(i)
		c.weight(term.Weight, here)
		c.podTerm(term.PodAffinityTerm, here.Child("podAffinityTerm"))
	}
}

func (c *checker) podTerm(term corev1.PodAffinityTerm, at *field.Path) {
	pods := c.merge(term.LabelSelector, term.MatchLabelKeys, term.MismatchLabelKeys)
	c.add(c.words.Selector(pods, at.Child("labelSelector"))...)
	c.add(c.words.Selector(term.NamespaceSelector, at.Child("namespaceSelector"))...)
	for _, namespace := range term.Namespaces {
		// The server's path has the singular, and no index.
		c.invalid(at.Child("namespace"), namespace, validation.IsDNS1123Label(namespace))
	}
	c.labelKeys(pods, term.MatchLabelKeys, term.MismatchLabelKeys, at)
	c.topologyKey(term.TopologyKey, at)
	c.labelKey(term.TopologyKey, at.Child("topologyKey"))
}

func (c *checker) spread(constraints []corev1.TopologySpreadConstraint, at *field.Path) {
	identity := func(s corev1.TopologySpreadConstraint) [2]string {
		return [2]string{s.TopologyKey, string(s.WhenUnsatisfiable)}
	}
	last := map[[2]string]int{}
	for i, s := range constraints {
		last[identity(s)] = i
	}
	for i, s := range constraints {
		here := at.Index(i)
		c.positive(s.MaxSkew, here.Child("maxSkew"))
		c.topologyKey(s.TopologyKey, here)
		oneOf(c, here.Child("whenUnsatisfiable"), s.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
		if last[identity(s)] > i {
			c.add(field.Duplicate(here.Child("{topologyKey, whenUnsatisfiable}"), fmt.Sprintf("{%s, %s}", s.TopologyKey, s.WhenUnsatisfiable)))
		}
		c.minDomains(s, here.Child("minDomains"))
		c.nodePolicy(s.NodeAffinityPolicy, here.Child("nodeAffinityPolicy"))
		c.nodePolicy(s.NodeTaintsPolicy, here.Child("nodeTaintsPolicy"))
		c.spreadSelector(s, here)
	}
}

func (c *checker) spreadSelector(s corev1.TopologySpreadConstraint, at *field.Path) {
	pods := s.LabelSelector
	if c.release.AtLeast(34) {
		pods = c.merge(pods, s.MatchLabelKeys, nil)
		c.labelKeys(pods, s.MatchLabelKeys, nil, at)
	} else {
		c.unmergedKeys(pods, s.MatchLabelKeys, at.Child("matchLabelKeys"))
	}
	c.add(c.words.Selector(pods, at.Child("labelSelector"))...)
}

// unmergedKeys is for the releases in which the scheduler, and not the server, applies a constraint's keys.
func (c *checker) unmergedKeys(pods *metav1.LabelSelector, keys []string, at *field.Path) {
	used := sets.New[string]()
	if pods != nil {
		used = sets.KeySet(pods.MatchLabels)
		for _, e := range pods.MatchExpressions {
			used.Insert(e.Key)
		}
	} else if len(keys) > 0 {
		c.add(field.Forbidden(at, "must not be specified when labelSelector is not set"))
	}
	for i, key := range keys {
		c.labelKey(key, at.Index(i))
		if used.Has(key) {
			c.add(field.Invalid(at.Index(i), key, "exists in both matchLabelKeys and labelSelector"))
		}
	}
}

func (c *checker) positive(n int32, at *field.Path) {
	if n < 1 {
		c.add(field.Invalid(at, n, "must be greater than zero"))
	}
}

func (c *checker) topologyKey(key string, rule *field.Path) {
	if key == "" {
		c.add(field.Required(rule.Child("topologyKey"), "can not be empty"))
	}
}

func (c *checker) minDomains(s corev1.TopologySpreadConstraint, at *field.Path) {
	if s.MinDomains == nil {
		return
	}
	c.positive(*s.MinDomains, at)
	if s.WhenUnsatisfiable != corev1.DoNotSchedule {
		c.add(field.Invalid(at, *s.MinDomains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule, not "+string(s.WhenUnsatisfiable)))
	}
}

func (c *checker) nodePolicy(policy *corev1.NodeInclusionPolicy, at *field.Path) {
	if policy != nil {
		oneOf(c, at, *policy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
	}
}

// merge returns the selector as the server validates it. Unlike podspec.MergeLabelKeys it keeps repeats,
// which are errors.
func (c *checker) merge(s *metav1.LabelSelector, match, mismatch []string) *metav1.LabelSelector {
	if s == nil {
		return nil
	}
	return &metav1.LabelSelector{MatchLabels: s.MatchLabels, MatchExpressions: slices.Concat(s.MatchExpressions, podspec.LabelKeyRequirements(c.merged, match, mismatch))}
}

func (c *checker) labelKeys(merged *metav1.LabelSelector, match, mismatch []string, rule *field.Path) {
	c.keyList(match, merged != nil, rule.Child("matchLabelKeys"))
	c.keyList(mismatch, merged != nil, rule.Child("mismatchLabelKeys"))
	if merged != nil {
		c.repeatedKeys(merged, match, rule)
	}
	opposed := sets.New(mismatch...)
	for i, key := range match {
		if opposed.Has(key) {
			c.add(field.Invalid(rule.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys"))
		}
	}
}

func (c *checker) keyList(keys []string, hasSelector bool, at *field.Path) {
	if len(keys) > 0 && !hasSelector {
		c.add(field.Forbidden(at, "must not be specified when labelSelector is not set"))
		return
	}
	for i, key := range keys {
		c.labelKey(key, at.Index(i))
	}
}

// repeatedKeys finds the matchLabelKeys that the selector uses more than once after the merge. The
// server puts the key's index on the path of the rule, not on that of the list.
func (c *checker) repeatedKeys(merged *metav1.LabelSelector, match []string, rule *field.Path) {
	index := map[string]int{}
	for i, key := range match {
		index[key] = i
	}
	used := sets.KeySet(merged.MatchLabels)
	for _, e := range merged.MatchExpressions {
		if i, listed := index[e.Key]; listed && used.Has(e.Key) {
			c.add(field.Invalid(rule.Index(i), e.Key, "exists in both matchLabelKeys and labelSelector"))
		}
		used.Insert(e.Key)
	}
}

package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/constraint"
	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/internal/shrink"
)

// ruleStore keeps the placement rules of running pods. Replicas have the same rules, so each
// distinct part is stored once, in the API's protobuf encoding, which is both its identity and its
// most compact form. The parts are apart because they vary apart: each pod of a DaemonSet has its
// own node affinity, and the same tolerations.
type ruleStore struct {
	parts   shrink.Map[string, *part]
	terms   shrink.Map[string, *termSet]
	byPods  postings.Reverse[*heldTerm] // finds the terms that select a pod
	scratch []byte
}

// storedRules is the rules of one pod. A part that it does not have is nil.
type storedRules struct {
	tolerations, placement *part
	terms                  *termSet
}

// part is an encoded corev1.PodSpec with only some fields set.
type part struct {
	encoded string
	holders int
}

// termSet is the pod affinity and anti-affinity of some pods.
type termSet struct {
	part    // here a corev1.Pod, as terms depend on the namespace, and may on labels
	rules   affinity.PodRules
	entries []*postings.Entry[*heldTerm]
	hosts   shrink.Map[*nodeRecord, int] // bound pods with these terms, by node
}

// heldTerm is a term of running pods.
type heldTerm struct {
	affinity.PodTerm
	set *termSet
	// A required anti-affinity term repels; every other term adds its weight to a score.
	repels bool
	weight int64
}

// requiredAffinityWeight is the scheduler's default hardPodAffinityWeight.
const requiredAffinityWeight = 1

// of returns the pod's rules, which the caller must go on to hold.
func (s *ruleStore) of(pod *corev1.Pod) (rules storedRules) {
	spec := &pod.Spec
	if len(spec.Tolerations) > 0 {
		rules.tolerations = s.part(&corev1.PodSpec{Tolerations: spec.Tolerations})
	}
	var a corev1.Affinity
	if spec.Affinity != nil {
		a = *spec.Affinity
	}
	if len(spec.NodeSelector)+len(spec.TopologySpreadConstraints) > 0 || a.NodeAffinity != nil {
		rules.placement = s.part(&corev1.PodSpec{
			NodeSelector: spec.NodeSelector, TopologySpreadConstraints: spec.TopologySpreadConstraints,
			Affinity: &corev1.Affinity{NodeAffinity: a.NodeAffinity},
		})
	}
	if a.PodAffinity != nil || a.PodAntiAffinity != nil {
		rules.terms = s.termSet(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: labelsToMerge(pod)},
			Spec:       corev1.PodSpec{Affinity: &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}},
		})
	}
	return rules
}

// labelsToMerge returns the labels that affinity.CompilePod reads for the pod's terms.
func labelsToMerge(pod *corev1.Pod) (labels map[string]string) {
	if pod.UID != "" {
		return nil
	}
	for _, term := range podspec.AffinityTerms(&pod.Spec) {
		for _, key := range slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys) {
			if value, ok := pod.Labels[key]; ok {
				if labels == nil {
					labels = map[string]string{}
				}
				labels[key] = value
			}
		}
	}
	return labels
}

// The generated encoders have no failing case for these types, nor the decoders for their output.
// They are called on concrete types, as an interface would move each argument to the heap.

func (s *ruleStore) part(spec *corev1.PodSpec) *part {
	encoded := s.buffer(spec.Size())
	_, _ = spec.MarshalToSizedBuffer(encoded)
	if p := shrink.ByBytes(&s.parts, encoded); p != nil {
		return p
	}
	return &part{encoded: string(encoded)}
}

func (s *ruleStore) termSet(pod *corev1.Pod) *termSet {
	encoded := s.buffer(pod.Size())
	_, _ = pod.MarshalToSizedBuffer(encoded)
	if t := shrink.ByBytes(&s.terms, encoded); t != nil {
		return t
	}
	t := &termSet{part: part{encoded: string(encoded)}}
	t.rules = affinity.CompilePod(t.decode())
	return t
}

func (s *ruleStore) buffer(size int) []byte {
	s.scratch = slices.Grow(s.scratch[:0], size)
	return s.scratch[:size]
}

func (t *termSet) decode() *corev1.Pod {
	pod := &corev1.Pod{}
	_ = pod.Unmarshal([]byte(t.encoded))
	return pod
}

// decode returns a spec with all the rules, and the label keys of its terms merged.
func (r storedRules) decode() corev1.PodSpec {
	var spec corev1.PodSpec
	for _, p := range []*part{r.tolerations, r.placement} {
		if p != nil {
			_ = spec.Unmarshal([]byte(p.encoded)) // adds to what is there
		}
	}
	if r.terms != nil {
		terms := r.terms.decode()
		podspec.MergeLabelKeys(terms)
		if spec.Affinity != nil {
			terms.Spec.Affinity.NodeAffinity = spec.Affinity.NodeAffinity
		}
		spec.Affinity = terms.Spec.Affinity
	}
	return spec
}

// like returns this store's equal of another store's rules.
func (s *ruleStore) like(other storedRules) (rules storedRules) {
	equal := func(p *part) *part {
		if p == nil {
			return nil
		}
		if own := s.parts.Get(p.encoded); own != nil {
			return own
		}
		return &part{encoded: p.encoded}
	}
	rules.tolerations, rules.placement = equal(other.tolerations), equal(other.placement)
	if other.terms != nil {
		if rules.terms = s.terms.Get(other.terms.encoded); rules.terms == nil {
			rules.terms = &termSet{part: part{encoded: other.terms.encoded}, rules: other.terms.rules}
		}
	}
	return rules
}

func (s *ruleStore) hold(p *podRecord) {
	for _, held := range [...]*part{p.rules.tolerations, p.rules.placement} {
		if held != nil {
			if held.holders++; held.holders == 1 {
				s.parts.Set(held.encoded, held)
			}
		}
	}
	t := p.rules.terms
	if t == nil {
		return
	}
	if t.holders++; t.holders == 1 {
		s.terms.Set(t.encoded, t)
		s.file(t)
	}
	if !p.nominated {
		t.hosts.Set(p.node, t.hosts.Get(p.node)+1)
	}
}

func (s *ruleStore) file(t *termSet) {
	add := func(term *heldTerm) {
		namespace := "" // all of them; the caller tests the scope
		if names, byLabels := term.Namespaces(); len(names) == 1 && constraint.Of(byLabels).IsZero() {
			namespace = names[0]
		}
		t.entries = append(t.entries, s.byPods.Add(term, namespace, constraint.Of(term.Selector())))
	}
	for _, term := range t.rules.AntiAffinity() {
		add(&heldTerm{PodTerm: term, set: t, repels: true})
	}
	for _, term := range t.rules.Affinity() {
		add(&heldTerm{PodTerm: term, set: t, weight: requiredAffinityWeight})
	}
	for _, term := range t.rules.Preferred() {
		add(&heldTerm{PodTerm: term, set: t, weight: term.Weight()})
	}
}

func (s *ruleStore) release(p *podRecord) {
	for _, held := range [...]*part{p.rules.tolerations, p.rules.placement} {
		if held != nil {
			if held.holders--; held.holders == 0 {
				s.parts.Delete(held.encoded)
			}
		}
	}
	t := p.rules.terms
	if t == nil {
		return
	}
	switch count := t.hosts.Get(p.node); {
	case p.nominated:
	case count > 1:
		t.hosts.Set(p.node, count-1)
	default:
		t.hosts.Delete(p.node)
	}
	if t.holders--; t.holders == 0 {
		s.terms.Delete(t.encoded)
		for _, entry := range t.entries {
			s.byPods.Remove(entry)
		}
	}
}

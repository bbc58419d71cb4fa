package nodepool

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/binpack"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/podspec"
)

// cohort is the pods that no rule can tell apart.
type cohort struct {
	*outlook
	pod     *corev1.Pod // the first
	members []int
	usage   usage

	relations
	// marks keep the members off a node that has the wrong pods or ports.
	marks []binpack.Mark
	// assigned counts the members that the dry run has placed, which are the first ones.
	assigned int
	// crowdedOut is set once a node that a member clings to has had no room for it.
	crowdedOut bool
}

// outlook is what pods ask of a node, and the options that they so have. Cohorts share it.
type outlook struct {
	wishes  *wishes
	options []*option
}

func (c *cohort) waiting() []int { return c.members[c.assigned:] }

func (k *packing) formCohorts() error {
	outlooks, cohorts := map[string]*outlook{}, map[string]*cohort{}
	labelKeys := selectedLabels(k.pods)
	var key fingerprint
	var c *cohort
	for i, pod := range k.pods {
		if i > 0 && pod == k.pods[i-1] {
			c.members = append(c.members, i)
			continue
		}
		if err := k.ctx.Err(); err != nil {
			return err
		}
		key.bytes = key.bytes[:0]
		if key.wishes(&pod.Spec); key.err != nil {
			return fmt.Errorf("pods[%d]: %w", i, key.err)
		}
		wishesEnd, u := len(key.bytes), usageOf(pod)
		key.usage(u)
		if k.inhabited { // a running pod may select by any label
			key.identity(pod, slices.Sorted(maps.Keys(pod.Labels)))
		} else if labelKeys != nil {
			key.identity(pod, labelKeys)
		}
		if c = cohorts[string(key.bytes)]; c == nil {
			c = &cohort{outlook: outlooks[string(key.bytes[:wishesEnd])], pod: pod, usage: u}
			if c.outlook == nil {
				c.outlook = k.outlookOf(&pod.Spec)
				outlooks[string(key.bytes[:wishesEnd])] = c.outlook
			}
			cohorts[string(key.bytes)], k.cohorts = c, append(k.cohorts, c)
		}
		c.members = append(c.members, i)
	}
	return nil
}

func (p *Planner) outlookOf(spec *corev1.PodSpec) *outlook {
	look := &outlook{wishes: wishesOf(spec)}
	for o := range p.options(look.wishes) {
		look.options = append(look.options, &o)
	}
	return look
}

// selectedLabels returns the label keys by which any of the pods selects others. It is nil only if
// none does.
func selectedLabels(pods []*corev1.Pod) []string {
	keys, selects := map[string]bool{}, false
	note := func(s *metav1.LabelSelector, more ...[]string) {
		selects = true
		for _, key := range slices.Concat(more...) {
			keys[key] = true
		}
		if s == nil {
			return
		}
		for key := range s.MatchLabels {
			keys[key] = true
		}
		for _, e := range s.MatchExpressions {
			keys[e.Key] = true
		}
	}
	for _, pod := range pods {
		for _, c := range pod.Spec.TopologySpreadConstraints {
			note(c.LabelSelector, c.MatchLabelKeys)
		}
		for _, t := range podspec.AffinityTerms(&pod.Spec) {
			note(t.LabelSelector, t.MatchLabelKeys, t.MismatchLabelKeys)
		}
	}
	if !selects {
		return nil
	}
	return slices.AppendSeq([]string{}, maps.Keys(keys))
}

// fingerprint is bytes that are equal only for equal values. Every part carries its length.
type fingerprint struct {
	bytes []byte
	err   error
}

func (f *fingerprint) number(n int64) { f.bytes = binary.AppendVarint(f.bytes, n) }

func (f *fingerprint) flag(set bool) {
	if f.bytes = append(f.bytes, 0); set {
		f.bytes[len(f.bytes)-1] = 1
	}
}

func (f *fingerprint) text(texts ...string) {
	for _, text := range texts {
		f.number(int64(len(text)))
		f.bytes = append(f.bytes, text...)
	}
}

// message adds an API object in its protobuf encoding, which sorts maps.
func (f *fingerprint) message(m interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
},
) {
	size := m.Size()
	f.number(int64(size))
	f.bytes = append(f.bytes, make([]byte, size)...)
	if _, err := m.MarshalToSizedBuffer(f.bytes[len(f.bytes)-size:]); err != nil {
		f.err = err
	}
}

func (f *fingerprint) labels(labels map[string]string, keys []string) {
	for _, key := range keys {
		if value, present := labels[key]; present {
			f.flag(true)
			f.text(key, value)
		}
	}
	f.flag(false)
}

func (f *fingerprint) wishes(spec *corev1.PodSpec) {
	f.text(spec.NodeName)
	var stack [8]string
	keys := stack[:0]
	for key := range spec.NodeSelector {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	f.labels(spec.NodeSelector, keys)
	if f.flag(spec.Affinity != nil); spec.Affinity != nil {
		f.message(spec.Affinity)
	}
	f.number(int64(len(spec.TopologySpreadConstraints)))
	for i := range spec.TopologySpreadConstraints {
		f.message(&spec.TopologySpreadConstraints[i])
	}
	f.number(int64(len(spec.Tolerations)))
	for _, t := range spec.Tolerations {
		f.text(t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	ports := hostport.Of(spec)
	f.number(int64(len(ports)))
	for _, p := range ports {
		f.text(p.IP, string(p.Protocol))
		f.number(int64(p.Port))
	}
}

func (f *fingerprint) usage(u usage) {
	f.number(int64(len(u)))
	for _, p := range u {
		f.text(string(p.name))
		f.number(p.amount)
	}
}

// identity adds what the rules of other pods, and a pod's own rules about them, depend on.
func (f *fingerprint) identity(pod *corev1.Pod, labelKeys []string) {
	f.text(pod.Namespace)
	f.labels(pod.Labels, labelKeys)
	f.flag(pod.UID == "")
	f.flag(pod.DeletionTimestamp == nil)
	if f.flag(pod.Spec.Priority != nil); pod.Spec.Priority != nil {
		f.number(int64(*pod.Spec.Priority))
	}
}

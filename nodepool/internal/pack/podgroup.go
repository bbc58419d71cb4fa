package pack

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/podspec"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// podGroup is the pods that no rule can tell apart.
type podGroup struct {
	*podOptions
	pod      *corev1.Pod // the first
	members  []int
	requests provision.Resources

	relations
	// marks keep the members off a node that has the wrong pods or ports.
	marks []binpack.Mark
	// assigned counts the members that the simulation has placed, which are the first ones.
	assigned int
	// noRoom is set once a node that a member clings to has had no room for it.
	noRoom bool
}

// podOptions is what pods ask of a node, and the options that they so have. Groups share it.
type podOptions struct {
	data    *provision.PodData
	options []*provision.Option
}

func (c *podGroup) waiting() []int { return c.members[c.assigned:] }

func (k *packing) formGroups() error {
	shared, groups := map[string]*podOptions{}, map[string]*podGroup{}
	labelKeys := selectedLabels(k.pods)
	var key fingerprint
	var c *podGroup
	for i, pod := range k.pods {
		if i > 0 && pod == k.pods[i-1] {
			c.members = append(c.members, i)
			continue
		}
		if err := k.ctx.Err(); err != nil {
			return err
		}
		key.bytes = key.bytes[:0]
		key.nodeRules(&pod.Spec)
		if key.err != nil {
			return fmt.Errorf("pods[%d]: %w", i, key.err)
		}
		rulesEnd, u := len(key.bytes), provision.RequestsOf(pod)
		key.usage(u)
		if k.hasNodes { // a running pod may select by any label
			key.identity(pod, slices.Sorted(maps.Keys(pod.Labels)))
		} else if labelKeys != nil {
			key.identity(pod, labelKeys)
		}
		c = groups[string(key.bytes)]
		if c == nil {
			c = &podGroup{podOptions: shared[string(key.bytes[:rulesEnd])], pod: pod, requests: u}
			if c.podOptions == nil {
				c.podOptions = k.optionsOf(pod)
				shared[string(key.bytes[:rulesEnd])] = c.podOptions
			}
			groups[string(key.bytes)], k.groups = c, append(k.groups, c)
		}
		c.members = append(c.members, i)
	}
	return nil
}

func (k *packing) optionsOf(pod *corev1.Pod) *podOptions {
	look := &podOptions{data: k.PodData(pod)}
	for o := range k.Options(look.data) {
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
	f.bytes = append(f.bytes, 0)
	if set {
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

func (f *fingerprint) nodeRules(spec *corev1.PodSpec) {
	f.text(spec.NodeName)
	var stack [8]string
	keys := stack[:0]
	for key := range spec.NodeSelector {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	f.labels(spec.NodeSelector, keys)
	f.flag(spec.Affinity != nil)
	if spec.Affinity != nil {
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

func (f *fingerprint) usage(u provision.Resources) {
	f.number(int64(len(u)))
	for _, p := range u {
		f.text(string(p.Name))
		f.number(p.Amount)
	}
}

// identity adds what the rules of other pods, and a pod's own rules about them, depend on.
func (f *fingerprint) identity(pod *corev1.Pod, labelKeys []string) {
	f.text(pod.Namespace)
	f.labels(pod.Labels, labelKeys)
	f.flag(pod.UID == "")
	f.flag(pod.DeletionTimestamp == nil)
	f.flag(pod.Spec.Priority != nil)
	if pod.Spec.Priority != nil {
		f.number(int64(*pod.Spec.Priority))
	}
}

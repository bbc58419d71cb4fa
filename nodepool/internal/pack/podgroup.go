package pack

import (
	"bytes"
	"encoding/binary"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// workload is the pods that no rule can tell apart. It lasts through all attempts.
type workload struct {
	// pod is the first of them, and indexes are their places in the input.
	pod      *corev1.Pod
	indexes  []int
	requests provision.Resources
	// variants has the strictest first, and the pod as it is last.
	variants []variant
	// hasClaims is set if binding a pod takes more than room, and sharesClaim if that decides the zone
	// of other pods too.
	hasClaims, sharesClaim bool
	hints
}

// variant is a workload's pod with some of its preferences made required.
type variant struct {
	strict *corev1.Pod
	// pods is how many of the workload's pods the next attempt places so.
	pods int
	*podOptions
}

// podOptions is what pods ask of a node, and the options that they so have. Workloads share it.
type podOptions struct {
	data    *provision.PodData
	options []*provision.Option
	// unknown are the options in pools whose machines are unknown.
	unknown []*provision.Option
}

// podGroup is the pods of one variant of a workload, in one attempt.
type podGroup struct {
	*workload
	variant
	level   int
	members []int

	relations
	// marks keep the members off a node that has the wrong pods or ports.
	marks []binpack.Mark
	// canBuy is set if some pool has a node for a member, and choices counts the existing nodes that
	// take one before any other pod is placed.
	canBuy  bool
	choices int
	// assigned counts the members that the simulation has placed, which are the first ones.
	assigned int

	// What the attempt has shown. noRoom: a node that a member must share was full. overtaken: members
	// were left out that had a choice before other groups came. repelled: a running pod kept one off its
	// claim. refusedOnClaim: any rule did.
	noRoom, overtaken, repelled, refusedOnClaim bool
}

func (g *podGroup) waiting() []int { return g.members[g.assigned:] }

func (g *podGroup) hasPreferences() bool { return g.level < len(g.variants)-1 }

// checked reports whether rules beyond those of the packer bear on each member's binding.
func (g *podGroup) checked() bool { return g.hasClaims || g.data.Extension != nil }

// groupPods sorts the pods into workloads.
func (p *planning) groupPods() error {
	byKey := map[string]*workload{}
	selected := selectedLabels(p.pods)
	var key, lastKey []byte
	var w *workload
	for i, pod := range p.pods {
		if i == 0 || pod != p.pods[i-1] {
			key = p.appendKey(key[:0], pod, selected)
			if !bytes.Equal(key, lastKey) {
				w = byKey[string(key)]
			}
			if w == nil {
				w = p.newWorkload(pod)
				byKey[string(key)], p.workloads = w, append(p.workloads, w)
			}
			key, lastKey = lastKey, key
		}
		w.indexes = append(w.indexes, i)
		w.variants[0].pods++
		if i%64 == 0 && p.ctx.Err() != nil {
			return p.ctx.Err()
		}
	}
	p.findSharedClaims()
	return nil
}

// appendKey adds to what the scheduler reads of a pod itself what the rules of other pods read of it.
func (p *planning) appendKey(key []byte, pod *corev1.Pod, selected []string) []byte {
	key = framework.AppendText(p.AppendKey(key, pod), pod.Namespace)
	if p.hasNodes || p.HasExtensions() { // these may select by any label
		key = framework.AppendLabels(key, pod.Labels)
	}
	for _, name := range selected {
		if value, present := pod.Labels[name]; present {
			key = framework.AppendText(key, name, value)
		}
	}
	key = strconv.AppendBool(key, pod.DeletionTimestamp == nil)
	if pod.Spec.Priority != nil {
		key = binary.AppendVarint(key, int64(*pod.Spec.Priority))
	}
	return key
}

func (p *planning) newWorkload(pod *corev1.Pod) *workload {
	w := &workload{pod: pod, requests: provision.RequestsOf(pod), hasClaims: len(pod.Spec.ResourceClaims) > 0 || provision.HasDisks(&pod.Spec)}
	for _, strict := range p.Preferences(pod) {
		w.variants = append(w.variants, variant{strict: strict})
	}
	return w
}

// findSharedClaims marks the workloads whose pods use a claim that has no volume yet, and not alone.
func (p *planning) findSharedClaims() {
	users := map[types.NamespacedName][]*workload{}
	for _, w := range p.workloads {
		for _, claim := range p.UnboundClaims(w.pod) {
			users[claim] = append(users[claim], w)
		}
	}
	for _, sharing := range users {
		for _, w := range sharing {
			w.sharesClaim = w.sharesClaim || len(sharing) > 1 || len(w.indexes) > 1
		}
	}
}

// newGroups divides each workload among its variants.
func (p *planning) newGroups() (groups []*podGroup) {
	for _, w := range p.workloads {
		rest := w.indexes
		for level := range w.variants {
			v := &w.variants[level]
			if v.pods == 0 || p.ctx.Err() != nil {
				continue
			}
			if v.podOptions == nil {
				v.podOptions = p.optionsOf(v.strict)
			}
			groups = append(groups, &podGroup{workload: w, variant: *v, level: level, members: rest[:v.pods:v.pods]})
			rest = rest[v.pods:]
		}
	}
	return groups
}

func (p *planning) optionsOf(pod *corev1.Pod) *podOptions {
	data := p.PodData(pod)
	key, shareable := data.Key()
	if known := p.sharedOptions[key]; shareable && known != nil {
		return known
	}
	found := &podOptions{data: data}
	for o := range p.Options(data) {
		if o.Pool.NoCatalog {
			found.unknown = append(found.unknown, &o)
		} else {
			found.options = append(found.options, &o)
		}
	}
	if shareable {
		p.sharedOptions[key] = found
	}
	return found
}

// selectedLabels returns, sorted, the label keys by which any of the pods selects others.
func selectedLabels(pods []*corev1.Pod) []string {
	keys := sets.New[string]()
	note := func(s *metav1.LabelSelector, more ...[]string) {
		for _, list := range more {
			keys.Insert(list...)
		}
		if s == nil {
			return
		}
		for key := range s.MatchLabels {
			keys.Insert(key)
		}
		for _, e := range s.MatchExpressions {
			keys.Insert(e.Key)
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
	return sets.List(keys)
}

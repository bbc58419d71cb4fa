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
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/nodepool/internal/pack/binpack"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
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
	hints                  hints
}

// variant is a workload's pod with some of its preferences made required.
type variant struct {
	strict *corev1.Pod
	// pods is how many of the workload's pods the next attempt places so.
	pods    int
	options *podOptions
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
	workload *workload
	members  []int
	// level is the variant's place among the workload's, and strict its pod.
	level  int
	strict *corev1.Pod
	*podOptions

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
	notChecked                                  []reason.Reason
}

func (g *podGroup) waiting() []int { return g.members[g.assigned:] }

func (g *podGroup) hasPreferences() bool { return g.level < len(g.workload.variants)-1 }

// checked reports whether rules beyond those of the packer bear on each member's binding.
func (g *podGroup) checked() bool { return g.workload.hasClaims || g.data.OtherRules != nil }

// groupPods sorts the pods into workloads.
func (c *call) groupPods() error {
	byKey := map[string]*workload{}
	selected := selectedLabels(c.pods)
	var key, lastKey []byte
	var w *workload
	for i, pod := range c.pods {
		if i == 0 || pod != c.pods[i-1] {
			key = c.appendKey(key[:0], pod, selected)
			if !bytes.Equal(key, lastKey) {
				w = byKey[string(key)]
			}
			if w == nil {
				w = c.newWorkload(pod)
				byKey[string(key)], c.workloads = w, append(c.workloads, w)
			}
			key, lastKey = lastKey, key
		}
		w.indexes = append(w.indexes, i)
		w.variants[0].pods++
		if i%64 == 0 && c.ctx.Err() != nil {
			return c.ctx.Err()
		}
	}
	c.findSharedClaims()
	return nil
}

// appendKey adds to what the scheduler reads of a pod itself what the rules of other pods read of it.
func (c *call) appendKey(key []byte, pod *corev1.Pod, selected []string) []byte {
	key = c.provisioner.AppendKey(key, pod)
	if c.hasNodes { // their pods may select by any label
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

func (c *call) newWorkload(pod *corev1.Pod) *workload {
	w := &workload{pod: pod, requests: c.provisioner.RequestsOf(pod), hasClaims: len(pod.Spec.ResourceClaims) > 0}
	for i := range pod.Spec.Volumes {
		w.hasClaims = w.hasClaims || storage.Matters(&pod.Spec.Volumes[i])
	}
	for _, strict := range c.provisioner.Preferences(pod) {
		w.variants = append(w.variants, variant{strict: strict})
	}
	return w
}

// findSharedClaims marks the workloads whose pods use a claim that has no volume yet, and not alone.
func (c *call) findSharedClaims() {
	users := map[types.NamespacedName][]*workload{}
	for _, w := range c.workloads {
		for _, claim := range c.provisioner.UnboundClaims(w.pod) {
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
func (c *call) newGroups() (groups []*podGroup) {
	for _, w := range c.workloads {
		rest := w.indexes
		for level := range w.variants {
			v := &w.variants[level]
			if v.pods == 0 || c.ctx.Err() != nil {
				continue
			}
			if v.options == nil {
				v.options = c.optionsOf(v.strict)
			}
			groups = append(groups, &podGroup{workload: w, strict: v.strict, podOptions: v.options, level: level, members: rest[:v.pods:v.pods]})
			rest = rest[v.pods:]
		}
	}
	return groups
}

func (c *call) optionsOf(pod *corev1.Pod) *podOptions {
	data := c.provisioner.PodData(pod)
	key, shareable := data.Key()
	if known := c.sharedOptions[key]; shareable && known != nil {
		return known
	}
	found := &podOptions{data: data}
	for o := range c.provisioner.Options(data) {
		if o.Pool.NoCatalog {
			found.unknown = append(found.unknown, &o)
		} else {
			found.options = append(found.options, &o)
		}
	}
	if shareable {
		c.sharedOptions[key] = found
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

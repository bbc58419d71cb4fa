package plugins

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// termIndex finds the terms of bound and nominated pods that select a pod. Replicas have the same
// terms, so each distinct set is filed once.
type termIndex struct {
	sets   cow.Map[termSetKey, termSet]
	byPods postings.Reverse[*existingTerm]
}

type termSetKey struct {
	namespace string
	terms     framework.SpecPart
}

func termsOf(p *framework.PodInfo) termSetKey { return termSetKey{p.Namespace(), p.Terms} }

type termSet struct {
	holders int
	entries []*postings.Entry[*existingTerm]
	hosts   cow.Map[string, host] // of the bound holders
}

type host struct{ pods, likelySlot int32 }

func (s *termSet) Fork() termSet { return termSet{s.holders, s.entries, s.hosts.Fork()} }

// existingTerm is a term of pods in the cluster.
type existingTerm struct {
	affinity.PodTerm
	set termSetKey
	// A required anti-affinity term repels, and a required affinity term attracts. The others are preferred.
	repels, attracts bool
}

func (x *termIndex) fork() termIndex { return termIndex{x.sets.Fork(), x.byPods.Fork()} }

func (x *termIndex) IndexPod(p *framework.PodInfo, n *framework.NodeInfo, present bool) {
	if p.Terms == (framework.SpecPart{}) {
		return
	}
	key, sign := termsOf(p), int32(-1)
	if present {
		sign = 1
	}
	set := x.sets.Edit(key)
	if set.holders == 0 {
		set.entries = x.file(key)
	}
	set.holders += int(sign)
	if !p.Nominated {
		h := set.hosts.Edit(n.Name)
		h.pods, h.likelySlot = h.pods+sign, int32(n.Slot)
		if h.pods == 0 {
			set.hosts.Delete(n.Name)
		}
	}
	if set.holders == 0 {
		for _, entry := range set.entries {
			x.byPods.Remove(entry)
		}
		x.sets.Delete(key)
	}
}

func (x *termIndex) file(key termSetKey) (entries []*postings.Entry[*existingTerm]) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.namespace}}
	key.terms.AddTo(&pod.Spec)
	rules := affinity.CompilePod(pod)
	add := func(terms []affinity.PodTerm, repels, attracts bool) {
		for _, term := range terms {
			entries = append(entries, x.byPods.Add(&existingTerm{term, key, repels, attracts}, onlyNamespace(term), constraint.Of(term.Selector())))
		}
	}
	add(rules.AntiAffinity(), true, false)
	add(rules.Affinity(), false, true)
	add(rules.Preferred(), false, false)
	return entries
}

// onlyNamespace returns the one namespace that a term looks in, or "" if there may be others.
func onlyNamespace(term affinity.PodTerm) string {
	if names, byLabels := term.Namespaces(); len(names) == 1 && constraint.Of(byLabels).IsZero() {
		return names[0]
	}
	return ""
}

// selecting returns the terms that select the labels of the cycle's pod. They may look in other namespaces.
func (x *termIndex) selecting(c *framework.Cycle) []*existingTerm {
	if x.sets.Len() == 0 {
		return nil
	}
	return x.byPods.AppendMatches(nil, c.Namespace, c.Pod.Labels)
}

// eachHost visits the slots of the nodes with bound pods that have the term, and their number there.
func (x *termIndex) eachHost(c *framework.Cycle, t *existingTerm, visit func(slot, pods int)) {
	for name, h := range x.sets.Ref(t.set).hosts.All() {
		if slot := c.Names.SlotNear(name, int(h.likelySlot)); slot != framework.NoSlot {
			visit(slot, int(h.pods))
		}
	}
}

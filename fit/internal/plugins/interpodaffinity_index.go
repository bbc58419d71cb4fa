package plugins

import (
	"slices"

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
	hosts   framework.Hosts // of the bound holders
}

func (s *termSet) Fork() termSet { return termSet{s.holders, s.entries, s.hosts.Fork()} }

// existingTerm is a term of pods in the cluster.
type existingTerm struct {
	affinity.PodTerm
	set termSetKey
	// A required anti-affinity term repels, and a required affinity term attracts. The others are preferred.
	repels, attracts bool
}

func (x *termIndex) fork() termIndex { return termIndex{x.sets.Fork(), x.byPods.Fork()} }

func (x *termIndex) IndexNode(n *framework.NodeInfo, present bool) {
	for _, p := range n.Pods {
		if p.Terms != (framework.SpecPart{}) {
			x.sets.Edit(termsOf(p)).hosts.Put(n.Slot, present)
		}
	}
}

func (x *termIndex) IndexPod(p *framework.PodInfo, n *framework.NodeInfo, present bool) {
	if p.Terms == (framework.SpecPart{}) {
		return
	}
	key, sign := termsOf(p), -1
	if present {
		sign = 1
	}
	set := x.sets.Edit(key)
	if set.holders == 0 {
		set.entries = x.file(key)
	}
	set.holders += sign
	if !p.Nominated {
		set.hosts.Put(n.Slot, present)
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
	return slices.DeleteFunc(x.byPods.AppendMatches(nil, c.Namespace, c.Pod.Labels), func(t *existingTerm) bool {
		return t.isOwn(c) && x.sets.Ref(t.set).holders == 1
	})
}

func (t *existingTerm) isOwn(c *framework.Cycle) bool { return c.Own != nil && termsOf(c.Own) == t.set }

// addHolders adds the bound pods that have a term.
func (x *termIndex) addHolders(c *framework.Cycle, t *existingTerm, counts *framework.Counts) {
	counts.AddHosts(&x.sets.Ref(t.set).hosts, t.isOwn(c))
}

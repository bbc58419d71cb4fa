package framework

import (
	"iter"
	"slices"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
)

// LabelGroup is the pods of one namespace that have the same labels, and that all terminate or all do not.
// Selectors are run on groups, so a workload of any size costs them as much as one pod.
type LabelGroup struct {
	Labels      postings.Row
	Terminating bool

	members, bound int32
	hosts          Hosts
}

// GroupID names a [LabelGroup] for as long as it has pods.
type GroupID uint64

// Fork returns a copy that shares g's storage.
func (g *LabelGroup) Fork() LabelGroup {
	fork := *g
	fork.hosts = g.hosts.Fork()
	return fork
}

// GroupCount returns the number of label groups.
func (s *View) GroupCount() int { return s.groups.Len() }

// Matching yields the groups with bound pods, of a namespace or of all for "", that a selector matches. Loops
// over it must not nest.
func (c *Cycle) Matching(namespace string, s constraint.Conjunction) iter.Seq[*LabelGroup] {
	return func(yield func(*LabelGroup) bool) {
		c.groupLabels.Find(&c.search, namespace, s)
		for at := range c.search.All {
			g := c.groups.RefAt(at)
			if empty := g.bound == 0 || g.bound == 1 && g == c.ownGroup; !empty && !yield(g) {
				return
			}
		}
	}
}

// findGroup gives a pod the group of its labels, which is added if there is none.
func (s *State) findGroup(p *PodInfo, labels map[string]string) {
	namespace := p.Namespace()
	// If a deletion leaves a gap in this sequence, some pods get a second group. That changes no answer.
	for p.Group = GroupID(postings.Hash(s.seed, namespace, labels)); ; p.Group++ {
		at := s.groups.Add(p.Group)
		if at == s.groupLabels.Len() {
			s.groupLabels.Put(at, namespace, labels)
			p.Labels = s.groupLabels.Row(at)
			*s.groups.EditAt(at) = LabelGroup{Labels: p.Labels, Terminating: p.Terminating}
			return
		}
		if g := s.groups.RefAt(at); g.Terminating == p.Terminating && g.Labels.Equal(namespace, labels) {
			p.Labels = g.Labels
			return
		}
	}
}

func (s *State) leaveGroup(p *PodInfo) {
	at, _ := s.groups.Index(p.Group)
	g := s.groups.EditAt(at)
	g.members--
	if g.members == 0 {
		s.groupLabels.Remove(at)
		s.groups.DeleteAt(at)
	}
}

// countBound tells a pod's group that it has come to the node in a slot, or left it.
func (s *State) countBound(p *PodInfo, slot int, present bool) {
	g := s.groups.Edit(p.Group)
	if present {
		g.bound++
	} else {
		g.bound--
	}
	g.hosts.Put(slot, present)
}

// putHost tells the groups of a node's pods that it has taken its slot, or is to leave it.
func (s *State) putHost(n *NodeInfo, present bool) {
	for _, p := range n.Pods {
		s.groups.Edit(p.Group).hosts.Put(n.Slot, present)
	}
}

// Hosts stores a number of pods for each slot. The numbers are binary, with a set of slots for each digit,
// so that they are summed for all nodes at once. The zero value has no pods.
type Hosts struct {
	digits []postings.Set // the lowest first
	shared bool           // with the Hosts that these were forked from
}

// Fork returns a copy that shares h's storage.
func (h *Hosts) Fork() Hosts { return Hosts{digits: h.digits, shared: true} }

// Put counts one pod more in a slot, or else one less. It ignores [NoSlot].
func (h *Hosts) Put(slot int, more bool) {
	if h.shared {
		*h = Hosts{digits: slices.Clone(h.digits)}
		for i := range h.digits {
			h.digits[i] = h.digits[i].Fork()
		}
	}
	for i, carry := 0, slot != NoSlot; carry; i++ {
		if i == len(h.digits) {
			h.digits = append(h.digits, postings.Set{})
		}
		had := h.digits[i].Has(slot)
		h.digits[i].Put(slot, !had)
		carry = had == more
	}
}

// AddTo adds the slots that have pods to a set.
func (h *Hosts) AddTo(nodes postings.Bits) {
	for i := range h.digits {
		h.digits[i].AddTo(nodes)
	}
}

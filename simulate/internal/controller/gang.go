package controller

import (
	"slices"
	"strconv"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// gang is the pods of a PodGroup that wait, and must be placed together.
type gang struct {
	pods []*store.Pod
	fit.Gang
	// held says why none is tried.
	held       []reason.Reason
	notChecked []reason.Reason
}

// gangOf returns that of a pod which waits. Its MinCount is 0 if the pod is scheduled alone.
func gangOf(s *store.Store, p *store.Pod) (g gang) {
	if p.Group == nil {
		return g
	}
	name, group := p.Group.String(), s.Objects.Get(*p.Group)
	doubt := func(subject string) {
		g.notChecked = append(g.notChecked, reason.Reason{Code: reason.NotChecked, Object: name, Subject: subject})
	}
	switch {
	case p.Group.GroupKind != kinds.PodGroup:
		doubt("how another scheduler places the pods of the PodGroup " + p.Group.Name)
	// Before 1.37 a second gate decides whether a group's minimum counts.
	case !s.Gangs || !s.Release.AtLeast(37):
		doubt("whether the scheduler follows the PodGroup " + p.Group.Name + ", as it does from 1.37 with the gate " + release.GenericWorkload.String())
		return g
	}
	var minCount int
	if group != nil {
		minCount, g.TopologyKey = workload.ReadGang(group)
	} else if p.Group.GroupKind == kinds.PodGroup {
		g.held = []reason.Reason{{Code: reason.PodGroupMissing, Object: name}}
		if !s.IsComplete(kinds.PodGroup) {
			doubt("the PodGroup " + p.Group.Name + ", which was not given")
		}
	}
	members := s.Pods.InGroup(*p.Group)
	if len(members) < minCount {
		g.held = []reason.Reason{{Code: reason.TooFewMembers, Object: name, Want: strconv.Itoa(minCount), Found: strconv.Itoa(len(members))}}
		g.notChecked = nil
	}
	g.pods = slices.DeleteFunc(slices.Clone(members), func(member *store.Pod) bool { return member.Node != "" })
	g.MinCount = max(minCount-len(members)+len(g.pods), 0)
	if g.TopologyKey != "" && (g.MinCount == 0 || len(g.pods) < len(members)) {
		doubt("that all the pods of the PodGroup " + p.Group.Name + " share one " + g.TopologyKey)
	}
	for _, member := range g.pods {
		g.Pods = append(g.Pods, member.Object())
	}
	return g
}

// scheduleGang binds enough of a pod's gang, or none. It reports whether the pod's turn is over.
func (m *Manager) scheduleGang(p *store.Pod) (handled bool) {
	if p.Group == nil {
		return false
	}
	if at, failed := m.failedGangs[*p.Group]; failed && at == m.changes {
		return true
	}
	g := gangOf(m.Store, p)
	m.doubt(p.Owner, g.notChecked)
	if g.MinCount == 0 && g.held == nil {
		delete(m.failedGangs, *p.Group)
		return false
	}
	m.failedGangs[*p.Group] = m.changes
	if g.held != nil {
		return true
	}
	result := m.Cluster.CheckGang(g.Gang)
	if result.Rearranged() {
		g.notChecked = append(g.notChecked, reason.Reason{
			Code: reason.NotChecked, Object: p.Group.String(), Subject: "whether the scheduler finds the place that the PodGroup has, as it tries only one order of the pods",
		})
	}
	for i, node := range result.Nodes() {
		if node != "" {
			m.doubt(g.pods[i].Owner, append(result.NotChecked(), g.notChecked...))
			m.bind(g.pods[i], node)
		}
	}
	return true
}

// WhyGangWaits returns what keeps a pod's gang from being placed, and what could let it be after all. The
// reasons are nil if the pod is scheduled alone.
func WhyGangWaits(s *store.Store, p *store.Pod) (reasons, notChecked []reason.Reason) {
	g := gangOf(s, p)
	if g.held != nil || g.MinCount == 0 {
		return g.held, g.notChecked
	}
	result := s.Cluster.CheckGang(g.Gang)
	if result.Verdict() != reason.No {
		return result.Reasons(), append(result.NotChecked(), g.notChecked...)
	}
	if s.Pods.MayPreempt(p) || s.Pools.Len() > 0 {
		notChecked = []reason.Reason{{Code: reason.NotChecked, Object: p.Group.String(), Subject: "whether preemption or a NodePool makes room for the whole PodGroup"}}
	}
	return result.Reasons(), notChecked
}

// waitsForGang reports whether a pod was held back or refused with its gang.
func (m *Manager) waitsForGang(p *store.Pod) bool {
	if p.Group == nil {
		return false
	}
	_, failed := m.failedGangs[*p.Group]
	return failed
}

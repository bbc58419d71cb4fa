package provision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/reason"
)

const containersField = "spec.containers"

// hostPorts removes the types on which a daemon holds one of the pod's ports.
func (f filter) hostPorts() bool {
	if f.Pod == nil {
		return true
	}
	for i, port := range f.Pod.Ports {
		for _, o := range f.pool.overheads {
			if hostport.Clash(f.Pod.Ports[i:i+1], o.ports) {
				f.option.Types.Types().AndNot(o.types)
			}
		}
		if d := f.diagnosis; d != nil && d.step("host port "+port.String(), containersField) {
			return d.fail(reason.Reason{Code: reason.HostPortTaken, Field: containersField, Subject: port.String(), Source: "a daemon holds it on every type that matches"})
		}
	}
	return true
}

// conflict is a daemon with which a pod may share no node.
type conflict struct {
	daemon *Daemon
	why    reason.Reason
}

// antiAffinity removes the types on which such a daemon runs. Karpenter would launch one, and the
// scheduler would then keep either the pod or the daemon off it.
func (f filter) antiAffinity() bool {
	if f.Pod == nil {
		return true
	}
	for _, c := range f.Pod.conflicts {
		for _, o := range f.pool.overheads {
			if slices.Contains(o.Daemons, c.daemon) {
				f.option.Types.Types().AndNot(o.types)
			}
		}
		if d := f.diagnosis; d != nil && d.step("anti-affinity with "+c.why.Object, c.why.Field) {
			return d.fail(c.why)
		}
	}
	return true
}

func antiAffinityOf(pod *corev1.Pod) []affinity.PodTerm {
	if a := pod.Spec.Affinity; a == nil || a.PodAntiAffinity == nil {
		return nil
	}
	return affinity.CompilePod(pod).AntiAffinity()
}

// addConflicts finds the anti-affinity between a pod and the daemons, in both directions.
func (p *Provisioner) addConflicts(d *PodData, pod *corev1.Pod) {
	if len(p.Daemons) == 0 {
		return
	}
	own := antiAffinityOf(pod)
	for _, daemon := range p.Daemons {
		for _, term := range daemon.avoids {
			if selected := p.Selects(term, pod); selected != reason.No {
				found := daemon.String() + " avoids " + cmp.Or(term.Selector().String(), "every pod") + " on its node"
				d.addConflict(daemon, term, selected, reason.Reason{Code: reason.RepelledByPod, Field: "metadata.labels", Found: found})
			}
		}
		for _, term := range own {
			if selected := p.Selects(term, daemon.Pod); selected != reason.No {
				why := reason.Reason{Code: reason.PodAntiAffinityConflict, Field: term.Field(), Subject: term.TopologyKey(), Found: "each new node"}
				why.Want = cmp.Or(term.Selector().String(), "any labels")
				d.addConflict(daemon, term, selected, why)
			}
		}
	}
}

// addConflict leaves unchecked what the type of a node does not decide.
func (d *PodData) addConflict(daemon *Daemon, term affinity.PodTerm, selected reason.Verdict, why reason.Reason) {
	byMarket := func(t Term) bool {
		return slices.ContainsFunc(t.Requirements, func(r Requirement) bool { return slices.Contains(marketKeys, r.Key) })
	}
	if selected == reason.Unknown || term.TopologyKey() != corev1.LabelHostname || byMarket(daemon.data.Always) || slices.ContainsFunc(daemon.data.Required, byMarket) {
		d.NotChecked = distinct.Append(d.NotChecked, NotChecked(DaemonsField, "anti-affinity between the pod and the daemon "+daemon.String()))
		return
	}
	why.Object, why.Source = daemon.String(), "a daemon of every type that matches"
	d.conflicts = append(d.conflicts, conflict{daemon, why})
}

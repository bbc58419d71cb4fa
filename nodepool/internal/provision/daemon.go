package provision

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Daemon is the pod of a DaemonSet.
type Daemon struct {
	Pod      *corev1.Pod
	data     *PodData
	requests Resources
	avoids   []affinity.PodTerm
}

// DaemonSetOf returns the name of the DaemonSet that owns a pod, or nothing.
func DaemonSetOf(pod *corev1.Pod) string {
	for i := range pod.OwnerReferences {
		if owner := &pod.OwnerReferences[i]; owner.Kind == "DaemonSet" && owner.APIVersion == "apps/v1" {
			return owner.Name
		}
	}
	return ""
}

// NewDaemon copies a DaemonSet's template, or one of its pods.
func (s *Settings) NewDaemon(pod *corev1.Pod) *Daemon {
	// A running daemon is tied to its node by name, which says nothing about the next node.
	pod = pod.DeepCopy()
	spec := &pod.Spec
	spec.NodeName, spec.TopologySpreadConstraints, spec.Tolerations = "", nil, taint.ForDaemon(spec)
	if required := nodeterm.Required(spec); required != nil {
		for _, t := range required.NodeSelectorTerms {
			for i := range t.MatchFields {
				t.MatchFields[i].Operator = corev1.NodeSelectorOpNotIn
			}
		}
	}
	return &Daemon{pod, newPodData(spec), s.RequestsOf(pod), antiAffinityOf(pod)}
}

// DaemonsField is that of the reasons which are about daemons.
const DaemonsField = "daemons"

// String names the daemon's pod as a reason does.
func (d *Daemon) String() string {
	return reason.KindPod + "/" + object.Namespace(d.Pod.Namespace) + "/" + cmp.Or(d.Pod.Name, DaemonSetOf(d.Pod))
}

// RunsOn reports whether the DaemonSet puts a pod on the node, whatever room there is.
func (d *Daemon) RunsOn(node *corev1.Node, option taint.Option) bool {
	_, repelled := taint.Untolerated(d.data.Tolerations, node.Spec.Taints, option)
	refuses := func(r Requirement) bool { return !r.Allows(StableLabel(node.Labels, r.Key)) }
	meets := func(t Term) bool { return t.Flaw == nil && !slices.ContainsFunc(t.Requirements, refuses) }
	return !repelled && meets(d.data.Always) && slices.ContainsFunc(d.data.Required, meets)
}

// DaemonsToCome returns what the daemons of a node request beyond those that run on it already.
func (s *Settings) DaemonsToCome(node *corev1.Node, running Resources) (requests Resources) {
	for _, d := range s.Daemons {
		if d.RunsOn(node, s.TaintOption) && !hasResourceClaims(&d.Pod.Spec) {
			requests = requests.Add(d.requests)
		}
	}
	return requests.Less(running)
}

// Overhead is the daemons that run on each of a set of types, summed.
type Overhead struct {
	Daemons  []*Daemon
	Requests Resources
	ports    []hostport.Port
	types    postings.Bits
}

// addDaemons divides all types, not only the allowed ones, so that a refusal can speak of any.
func (p *Pool) addDaemons() {
	p.overheads = []Overhead{{types: p.Index.All().Types()}}
	for _, d := range p.Daemons {
		if hasResourceClaims(&d.Pod.Spec) { // Karpenter keeps no room for it
			continue
		}
		hosts := p.hostsOf(d.data)
		for i := range len(p.overheads) {
			o := &p.overheads[i]
			with := Overhead{append(slices.Clip(o.Daemons), d), slices.Clone(o.Requests).Add(d.requests), slices.Concat(o.ports, d.data.Ports), slices.Clone(o.types)}
			with.types.And(hosts)
			switch with.types.Count() {
			case 0:
			case o.types.Count():
				*o = with
			default:
				o.types.AndNot(hosts)
				p.overheads = append(p.overheads, with)
			}
		}
	}
}

// hostsOf returns the types on which a daemon could run in this pool.
func (p *Pool) hostsOf(daemon *PodData) postings.Bits {
	hosts := postings.NewBits(p.Index.Len())
	if !p.tolerated(daemon.Tolerations, true) {
		return hosts
	}
	alternatives, _ := daemon.Alternatives()
	for _, requirements := range alternatives {
		f := filter{pool: p, Request: Request{Requirements: requirements}, option: Option{p, requirements, p.Index.All()}}
		types := f.option.Types
		types.Markets().And(p.Allowed.Markets())
		if f.ownLabels() && f.typeLabels() && types.Markets().Count() > 0 {
			p.keepOfferedApart(types.Types(), requirements)
			hosts.Or(types.Types())
		}
	}
	return hosts
}

var marketKeys = []string{machines.ZoneLabel, machines.CapacityTypeLabel}

// keepOfferedApart asks, as Karpenter does, that a type has a daemon's zone and its capacity type, but
// not that one offering does.
func (p *Pool) keepOfferedApart(types postings.Bits, requirements []Requirement) {
	for _, key := range marketKeys {
		alone := p.Index.All()
		for _, r := range requirements {
			if r.Key == key {
				alone.Keep(r.Clause)
			}
		}
		if alone.Markets().Count() < p.Index.Markets() {
			alone.KeepAvailable()
			types.And(alone.Types())
		}
	}
}

// OverheadOf returns the daemons that run on a type.
func (p *Pool) OverheadOf(t int) *Overhead {
	i := 0
	for !p.overheads[i].types.Has(t) {
		i++
	}
	return &p.overheads[i]
}

// LeastOverhead returns, resource by resource, the least that daemons take of any of the option's types.
func (o *Option) LeastOverhead() (least Resources) {
	first := true
	for _, overhead := range o.Pool.overheads {
		switch {
		case !machines.Overlap(overhead.types, o.Types.Types()):
		case first:
			least, first = slices.Clone(overhead.Requests), false
		default:
			for j := range least {
				least[j].Amount = min(least[j].Amount, overhead.Requests.Of(least[j].Name))
			}
		}
	}
	return slices.DeleteFunc(least, func(r Resource) bool { return r.Amount == 0 })
}

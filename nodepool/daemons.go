package nodepool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/internal/hostport"
	"github.com/kubematch/kubematch/internal/machines"
	"github.com/kubematch/kubematch/internal/postings"
	"github.com/kubematch/kubematch/taint"
)

// daemon is the pod of a DaemonSet.
type daemon struct {
	*wishes
	usage usage
	pod   *corev1.Pod // the planner's own copy
}

func compileDaemon(pod *corev1.Pod) *daemon {
	// A running daemon is tied to its node by name, which says nothing about the next node.
	pod = pod.DeepCopy()
	spec := &pod.Spec
	spec.NodeName, spec.TopologySpreadConstraints, spec.Tolerations = "", nil, taint.ForDaemon(spec)
	defaultHostPorts(spec)
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		for i := range terms {
			for j := range terms[i].MatchFields {
				terms[i].MatchFields[j].Operator = corev1.NodeSelectorOpNotIn
			}
		}
	}
	return &daemon{wishesOf(spec), usageOf(pod), pod}
}

// overhead is the daemons that run on each of a set of types, summed.
type overhead struct {
	types   postings.Bits
	usage   usage
	ports   []hostPort
	daemons []*daemon
}

// addDaemons divides all types, not only the allowed ones, so that a refusal can speak of any.
func (p *pool) addDaemons(daemons []*daemon) {
	p.overheads = []overhead{{types: p.index.All().Types()}}
	for _, d := range daemons {
		hosts := p.hostsOf(d)
		for i := range len(p.overheads) {
			o := &p.overheads[i]
			with := overhead{slices.Clone(o.types), slices.Clone(o.usage).add(d.usage), slices.Concat(o.ports, d.ports), append(slices.Clip(o.daemons), d)}
			switch with.types.And(hosts); with.types.Count() {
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

// hostsOf returns the types on which the daemon could run in this pool.
func (p *pool) hostsOf(d *daemon) postings.Bits {
	hosts := postings.NewBits(p.index.Len())
	if !p.tolerated(d.tolerations, true) {
		return hosts
	}
	for _, t := range d.required {
		if t.flaw != nil {
			continue
		}
		s, rules := p.index.All(), slices.Concat(d.always.rules, t.rules)
		s.Markets().And(p.allowed.Markets())
		if p.narrowForDaemon(s, rules) {
			hosts.Or(s.Types())
		}
	}
	return hosts
}

// narrowForDaemon asks, as Karpenter does, that the pool and the type each allow the daemon's zone
// and capacity type, but not that one offering does.
func (p *pool) narrowForDaemon(s machines.Selection, rules []rule) bool {
	for i := range rules {
		switch r := &rules[i]; {
		case p.index.Decides(r.Key):
			s.Keep(r.Clause)
		case !p.permits(r, rules):
			return false
		}
	}
	if s.Markets().Count() == 0 {
		return false
	}
	for _, key := range []string{machines.ZoneLabel, machines.CapacityTypeLabel} {
		alone := p.index.All()
		for i := range rules {
			if rules[i].Key == key {
				alone.Keep(rules[i].Clause)
			}
		}
		if alone.Markets().Count() < p.index.Markets() {
			alone.KeepAvailable()
			s.Types().And(alone.Types())
		}
	}
	return true
}

func (p *pool) overheadOf(t int) *overhead {
	return &p.overheads[slices.IndexFunc(p.overheads, func(o overhead) bool { return o.types.Has(t) })]
}

// keepFreePorts removes the types on which a daemon holds one of the ports.
func (p *pool) keepFreePorts(types postings.Bits, ports []hostPort) {
	for i := range p.overheads {
		if hostport.Clash(ports, p.overheads[i].ports) {
			types.AndNot(p.overheads[i].types)
		}
	}
}

// keepLargeEnough removes the types that cannot hold the usage beside their daemons.
func (p *pool) keepLargeEnough(types postings.Bits, u usage) {
	var stack [32]uint64
	for i := range p.overheads {
		o := &p.overheads[i]
		roomy := append(postings.Bits(stack[:0]), types...)
		roomy.And(o.types)
		for _, wanted := range u {
			p.index.Column(wanted.name).KeepAtLeast(roomy, amount.Add(wanted.amount, o.usage.of(wanted.name)))
		}
		for _, held := range o.usage {
			if u.of(held.name) == 0 {
				p.index.Column(held.name).KeepAtLeast(roomy, held.amount)
			}
		}
		types.AndNot(o.types)
		types.Or(roomy)
	}
}

// leastOverhead returns, resource by resource, the least that daemons take of any of the types.
func (p *pool) leastOverhead(types postings.Bits) (least usage) {
	first := true
	for i := range p.overheads {
		switch o := &p.overheads[i]; {
		case !machines.Overlap(o.types, types):
		case first:
			least, first = slices.Clone(o.usage), false
		default:
			for j := range least {
				least[j].amount = min(least[j].amount, o.usage.of(least[j].name))
			}
		}
	}
	return slices.DeleteFunc(least, func(p portion) bool { return p.amount == 0 })
}

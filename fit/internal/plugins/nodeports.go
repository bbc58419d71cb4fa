package plugins

import (
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/fix/podedit"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var (
	_ framework.PodReader   = (*nodePorts)(nil)
	_ framework.NodeIndexer = (*nodePorts)(nil)
	_ framework.PodIndexer  = (*nodePorts)(nil)
	_ framework.SetFilter   = (*nodePortsFilter)(nil)
	_ framework.Limiter     = (*nodePortsFilter)(nil)
	_ framework.Fixer       = (*nodePortsFilter)(nil)
)

var statusPortTaken = &framework.Status{Code: reason.HostPortTaken, Text: "node(s) didn't have free ports for the requested pod ports"}

// nodePorts keeps two pods from taking one port of a node.
type nodePorts struct {
	// inUse has each port under its address, and also under none.
	inUse   postings.Groups[hostport.Port]
	release release.Release
}

func newNodePorts(config *framework.Config) framework.Plugin {
	return &nodePorts{release: config.GivenRelease}
}

func portsOf(p *framework.PodInfo) []hostport.Port { return framework.PodData[[]hostport.Port](p) }

func (p *nodePorts) Fork() framework.Plugin { return &nodePorts{p.inUse.Fork(), p.release} }

// AppendKey has all the ports, as Karpenter counts those of sidecars in every release.
func (p *nodePorts) AppendKey(key []byte, pod *corev1.Pod) []byte {
	key = binary.AppendUvarint(key, uint64(len(hostport.Scheduled(&pod.Spec, p.release))))
	for _, port := range hostport.Of(&pod.Spec) {
		key = framework.AppendText(binary.AppendVarint(key, int64(port.Port)), string(port.Protocol), port.IP)
	}
	return key
}

func (p *nodePorts) ReadPod(pod *corev1.Pod) any {
	if ports := hostport.Scheduled(&pod.Spec, p.release); ports != nil {
		return ports
	}
	return nil
}

func (p *nodePorts) IndexNode(n *framework.NodeInfo, present bool) {
	if !present && p.inUse.Len() == 0 {
		return
	}
	for _, pod := range n.Pods {
		p.put(portsOf(pod), n.Slot, present)
	}
}

func (p *nodePorts) put(ports []hostport.Port, slot int, present bool) {
	for _, port := range ports {
		p.inUse.Put(port, slot, present)
		p.inUse.Put(hostport.Port{Number: port.Number}, slot, present)
	}
}

func (p *nodePorts) IndexPod(pod *framework.PodInfo, n *framework.NodeInfo, present bool) {
	ports := portsOf(pod)
	if len(ports) == 0 || pod.Nominated || n.Slot == framework.NoSlot {
		return
	}
	p.put(ports, n.Slot, present)
	if !present {
		p.IndexNode(n, true) // another pod may have the same number
	}
}

type nodePortsFilter struct {
	*nodePorts
	ports []hostport.Port
}

func (p *nodePorts) PreFilter(c *framework.Cycle) framework.Filter {
	ports := hostport.Scheduled(&c.Pod.Spec, p.release)
	if ports == nil {
		return nil
	}
	return &nodePortsFilter{p, ports}
}

func (f *nodePortsFilter) FilterNodes(c *framework.Cycle, nodes postings.Bits) {
	for _, port := range f.ports {
		if port.IP == hostport.Wildcard {
			f.inUse.Get(hostport.Port{Number: port.Number}).RemoveFrom(nodes)
		} else {
			f.inUse.Get(port).RemoveFrom(nodes)
			f.inUse.Get(hostport.Port{Number: port.Number, IP: hostport.Wildcard}).RemoveFrom(nodes)
		}
	}
	c.Tally(statusPortTaken)
}

func (f *nodePortsFilter) clashes(n *framework.NodeInfo) bool {
	return slices.ContainsFunc(n.Pods, func(p *framework.PodInfo) bool { return hostport.Clash(f.ports, portsOf(p)) })
}

func (f *nodePortsFilter) FilterNode(c *framework.Cycle, n *framework.NodeInfo) {
	if f.clashes(n) {
		c.Fail(framework.Failure{Status: statusPortTaken, Resolvable: true})
	}
}

func (f *nodePortsFilter) Room(_ *framework.Cycle, n *framework.NodeInfo) int {
	if f.clashes(n) {
		return 0
	}
	return 1
}

// Reasons names, for each port, the first pod that has it.
func (f *nodePortsFilter) Reasons(_ *framework.Cycle, n *framework.NodeInfo, _ framework.Failure) (reasons []reason.Reason) {
	users := slices.DeleteFunc(slices.Clone(n.Pods), func(p *framework.PodInfo) bool { return portsOf(p) == nil })
	slices.SortFunc(users, (*framework.PodInfo).Compare)
	for _, port := range f.ports {
		for _, p := range users {
			if at := slices.IndexFunc(portsOf(p), port.Clashes); at >= 0 {
				reasons = append(reasons, reason.Reason{
					Code: reason.HostPortTaken, Field: "spec.containers", Subject: port.String(), Found: portsOf(p)[at].String(), Object: p.String(),
				})
				break
			}
		}
	}
	return reasons
}

func (*nodePortsFilter) Fix(_ *framework.Cycle, n *framework.NodeInfo, _ []framework.Failure, d *framework.FixDraft) {
	var taken []hostport.Port
	for _, p := range slices.Concat(n.Pods, n.Nominees) {
		taken = append(taken, portsOf(p)...)
	}
	d.EditPod(podedit.MovePorts(&d.Pod.Spec, taken)...)
}

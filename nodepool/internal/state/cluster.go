package state

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// StartingIn brings a list of starting machines up to date with the provisioner's cluster. It drops those that are in
// service there, and adds the pools' other nodes that still have a taint that will go.
func StartingIn(p *provision.Provisioner, known []*Machine) (starting []*Machine) {
	cluster, listed := p.State, map[string]bool{}
	for _, m := range known {
		listed[m.Name] = true
		if n := cluster.NodeNamed(m.Name); n == nil || !initialized(n) {
			starting = append(starting, m)
		}
	}
	for slot := range cluster.Names.Len() {
		n := cluster.Node(slot)
		if len(n.Taints) == 0 || listed[n.Name] || initialized(n) {
			continue
		}
		name, _ := n.Labels.Lookup(provision.PoolLabel)
		pool := p.Pool(name)
		if pool == nil || !slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return willGo(t, pool.StartupTaints) }) {
			continue
		}
		var daemons provision.Resources // hardly any other pod tolerates such a taint
		for _, pod := range n.Pods {
			daemons = daemons.Add(provision.ResourcesOf(&pod.Demand))
		}
		starting = append(starting, newMachine(p, n.Object(), new(NodeClaim), daemons))
	}
	return starting
}

func initialized(n *framework.NodeInfo) bool {
	value, _ := n.Labels.Lookup(provision.InitializedLabel)
	return value == "true"
}

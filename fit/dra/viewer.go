package dra

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// viewer puts each node of a cycle into the form that package device takes, in the same memory.
type viewer struct {
	store *pools
	node  corev1.Node
	// labelKeys are the only labels that anything reads.
	labelKeys []string
	// pools starts with the shared ones.
	pools []*device.Pool
}

func (p *plugin) newViewer(c *framework.Cycle) *viewer {
	v := framework.NewCycleState[viewer](c)
	*v = viewer{store: &p.pools}
	v.node.Labels = map[string]string{}
	if c.NoRelease() && c.Release.AtLeast(35) {
		v.node.Status.NodeInfo.KubeletVersion = c.Release.String()
	}
	for key, labels := range p.pools.shared.All() {
		v.pools, v.labelKeys = append(v.pools, p.pools.byKey.Get(key).current()), append(v.labelKeys, labels...)
	}
	slices.Sort(v.labelKeys)
	v.labelKeys = slices.Compact(v.labelKeys)
	return v
}

// view returns a node, and the pools that it may reach. They are valid until the next call.
func (v *viewer) view(n *framework.NodeInfo) (*corev1.Node, []*device.Pool) {
	v.pools = v.store.appendLocal(v.pools[:v.store.shared.Len()], n.Name)
	return v.describe(n), v.pools
}

func (v *viewer) describe(n *framework.NodeInfo) *corev1.Node {
	v.node.Name = n.Name
	for _, key := range v.labelKeys {
		if value, ok := n.Labels.Lookup(key); ok {
			v.node.Labels[key] = value
		} else {
			delete(v.node.Labels, key)
		}
	}
	return &v.node
}

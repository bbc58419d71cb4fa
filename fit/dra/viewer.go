package dra

import (
	"cmp"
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
	keys      []poolKey
	pools     []*device.Pool
}

func (p *plugin) newViewer(c *framework.Cycle) *viewer {
	v := framework.NewCycleState[viewer](c)
	*v = viewer{store: &p.pools}
	v.node.Labels = map[string]string{}
	if c.NoRelease() && c.Release.AtLeast(35) {
		v.node.Status.NodeInfo.KubeletVersion = c.Release.String()
	}
	for key := range p.pools.labelKeys.All() {
		v.labelKeys = append(v.labelKeys, key)
	}
	return v
}

// view returns a node, and the pools that it may reach. They are valid until the next call.
func (v *viewer) view(n *framework.NodeInfo) (*corev1.Node, []*device.Pool) {
	node := v.describe(n)
	v.keys, v.pools = v.keys[:0], v.pools[:0]
	v.gather(place{value: n.Name})
	v.gather(anywhere)
	for _, key := range v.labelKeys {
		if value, ok := node.Labels[key]; ok {
			v.gather(place{key, value})
		}
	}
	if len(v.keys) > 1 {
		slices.SortFunc(v.keys, func(a, b poolKey) int { return cmp.Or(cmp.Compare(a.driver, b.driver), cmp.Compare(a.name, b.name)) })
	}
	for _, key := range slices.Compact(v.keys) {
		v.pools = append(v.pools, v.store.compiled(key))
	}
	return node, v.pools
}

func (v *viewer) gather(at place) {
	for pools, i := v.store.reach.Ref(at), 0; pools != nil && i < pools.Len(); i++ {
		v.keys = append(v.keys, pools.KeyAt(i))
	}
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

package dra

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/newer/taintrule"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/release"
)

// pools files slices, taint rules and allocations under their pools, and pools under their nodes.
type pools struct {
	release release.Release
	byKey   cow.Map[poolKey, *pool]
	bySlice cow.Map[string, *resourcev1.ResourceSlice]
	// local has, by node, the pool of each slice that names it.
	local cow.Map[string, []poolKey]
	// shared has the pools with a slice that names no node, and the labels that those select by.
	shared cow.Map[poolKey, []string]
	// spanning has the pools that are not for one node alone.
	spanning cow.Map[poolKey, struct{}]
	// partial has the pools that lack a slice.
	partial cow.Map[poolKey, struct{}]
	rules   cow.Map[string, *taintrule.Rule]
}

type poolKey struct{ driver, name string }

func keyOf(slice *resourcev1.ResourceSlice) poolKey {
	return poolKey{slice.Spec.Driver, slice.Spec.Pool.Name}
}

// pool never changes once it is stored.
type pool struct {
	slices   []*resourcev1.ResourceSlice
	holdings []holding
	// idle is the compiled pool, and current is that with the holdings in use.
	idle, current func() *device.Pool
}

// holder is a claim, or a pod for all the claims that would be generated for it.
type holder struct {
	types.NamespacedName
	isPod bool
}

type holding struct {
	holder
	result *resourcev1.DeviceRequestAllocationResult
}

func (p *pools) fork() pools {
	return pools{p.release, p.byKey.Fork(), p.bySlice.Fork(), p.local.Fork(), p.shared.Fork(), p.spanning.Fork(), p.partial.Fork(), p.rules.Fork()}
}

// get returns a copy to change, and then to put.
func (p *pools) get(key poolKey) pool {
	if stored := p.byKey.Get(key); stored != nil {
		return *stored
	}
	return pool{idle: func() *device.Pool { return nil }}
}

func (p *pools) put(key poolKey, changed pool) {
	if len(changed.slices)+len(changed.holdings) == 0 {
		p.byKey.Delete(key)
		return
	}
	changed.current = sync.OnceValue(func() *device.Pool {
		results := make([]resourcev1.DeviceRequestAllocationResult, len(changed.holdings))
		for i, h := range changed.holdings {
			results[i] = *h.result
		}
		return changed.idle().Using(results...)
	})
	p.byKey.Set(key, &changed)
}

// move changes what a holder holds. It keeps a reference to after.
func (p *pools) move(h holder, before, after []resourcev1.DeviceRequestAllocationResult) {
	for i := range before {
		key := poolKey{before[i].Driver, before[i].Pool}
		changed := p.get(key)
		changed.holdings = slices.DeleteFunc(slices.Clone(changed.holdings), func(other holding) bool { return other.holder == h })
		p.put(key, changed)
	}
	for i := range after {
		key := poolKey{after[i].Driver, after[i].Pool}
		changed := p.get(key)
		changed.holdings = append(slices.Clip(changed.holdings), holding{h, &after[i]})
		p.put(key, changed)
	}
}

func nodeOf(slice *resourcev1.ResourceSlice) string {
	if slice.Spec.NodeName == nil {
		return ""
	}
	return *slice.Spec.NodeName
}

// setSlice keeps the slice.
func (p *pools) setSlice(slice *resourcev1.ResourceSlice) {
	p.deleteSlice(slice.Name)
	slice.ManagedFields = nil
	p.bySlice.Set(slice.Name, slice)
	key := keyOf(slice)
	if node := nodeOf(slice); node != "" {
		p.local.Set(node, append(slices.Clip(p.local.Get(node)), key))
	}
	p.setSlices(key, append(slices.Clip(p.get(key).slices), slice))
}

func (p *pools) deleteSlice(name string) {
	slice := p.bySlice.Get(name)
	if slice == nil {
		return
	}
	p.bySlice.Delete(name)
	key, node := keyOf(slice), nodeOf(slice)
	if keys := p.local.Get(node); len(keys) > 1 {
		p.local.Set(node, without(keys, key))
	} else {
		p.local.Delete(node)
	}
	p.setSlices(key, without(p.get(key).slices, slice))
}

// without returns a copy of a list that lacks one occurrence of an element.
func without[T comparable](list []T, element T) []T {
	at := slices.Index(list, element)
	return slices.Concat(list[:at], list[at+1:])
}

// classify files a pool under what its slices say of nodes.
func (p *pools) classify(key poolKey, all []*resourcev1.ResourceSlice) {
	p.shared.Delete(key)
	p.spanning.Delete(key)
	p.partial.Delete(key)
	var newest resourcev1.ResourcePool
	counts := map[int64]int64{}
	for _, slice := range all {
		counts[slice.Spec.Pool.Generation]++
		if slice.Spec.Pool.Generation >= newest.Generation {
			newest = slice.Spec.Pool
		}
		if nodeOf(slice) == "" {
			labels := p.shared.Edit(key)
			*labels = appendLabelKeys(*labels, slice.Spec.NodeSelector)
			for i := range slice.Spec.Devices {
				*labels = appendLabelKeys(*labels, slice.Spec.Devices[i].NodeSelector)
			}
		}
		if nodeOf(slice) == "" || nodeOf(slice) != nodeOf(all[0]) {
			p.spanning.Set(key, struct{}{})
		}
	}
	if counts[newest.Generation] < newest.ResourceSliceCount {
		p.partial.Set(key, struct{}{})
	}
}

func (p *pools) setSlices(key poolKey, all []*resourcev1.ResourceSlice) {
	p.classify(key, all)
	var rules []*taintrule.Rule
	for _, rule := range p.rules.All() {
		if rule.SelectsPool(key.driver, key.name) {
			rules = append(rules, rule)
		}
	}
	slices.SortFunc(rules, func(a, b *taintrule.Rule) int { return cmp.Compare(a.Name, b.Name) })
	changed, version := p.get(key), p.release
	changed.slices = all
	changed.idle = sync.OnceValue(func() *device.Pool {
		if len(all) == 0 {
			return nil
		}
		return device.CompilePools(version, tainted(all, rules)...)[0]
	})
	p.put(key, changed)
}

// appendLabelKeys adds the keys that a selector reads, if they are new.
func appendLabelKeys(keys []string, selector *corev1.NodeSelector) []string {
	if selector == nil {
		return keys
	}
	for _, term := range selector.NodeSelectorTerms {
		for _, expression := range term.MatchExpressions {
			keys = distinct.Append(keys, expression.Key)
		}
	}
	return keys
}

// setRule deletes the rule if it is given nil.
func (p *pools) setRule(name string, rule *taintrule.Rule) {
	// 1.34 has the rules under the gate of the taints.
	if p.release.AtLeast(35) && !p.release.Enabled(release.DRADeviceTaintRules) {
		return
	}
	old := p.rules.Get(name)
	if rule == nil {
		p.rules.Delete(name)
	} else {
		p.rules.Set(name, rule)
	}
	var touched []poolKey
	for key := range p.byKey.All() {
		if old.SelectsPool(key.driver, key.name) || rule.SelectsPool(key.driver, key.name) {
			touched = append(touched, key)
		}
	}
	for _, key := range touched {
		p.setSlices(key, p.get(key).slices)
	}
}

// tainted returns the slices with the taints that the rules of their pool add.
func tainted(all []*resourcev1.ResourceSlice, rules []*taintrule.Rule) []*resourcev1.ResourceSlice {
	if len(rules) == 0 {
		return all
	}
	copies := make([]*resourcev1.ResourceSlice, len(all))
	for i, slice := range all {
		copies[i] = slice.DeepCopy()
		for j := range slice.Spec.Devices {
			d := &copies[i].Spec.Devices[j]
			for _, rule := range rules {
				if rule.SelectsDevice(d.Name) {
					d.Taints = append(d.Taints, rule.Taint)
				}
			}
		}
	}
	return copies
}

// appendLocal appends the pools that have a slice for this node, and none that is shared.
func (p *pools) appendLocal(compiled []*device.Pool, node string) []*device.Pool {
	keys := p.local.Get(node)
	for i, key := range keys {
		if !slices.Contains(keys[:i], key) && (p.shared.Len() == 0 || p.shared.Ref(key) == nil) {
			compiled = append(compiled, p.byKey.Get(key).current())
		}
	}
	return compiled
}

package dra

import (
	"cmp"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/api/newer/taintrule"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/release"
)

// pools files slices and allocations under their pools, and pools under the nodes that may reach them.
type pools struct {
	release release.Release
	byKey   cow.Map[poolKey, pool]
	bySlice cow.Map[string, *resourcev1.ResourceSlice]
	// reach counts the slices of each pool for each place, and labelKeys those that select nodes by each label.
	reach     cow.Map[place, cow.Map[poolKey, int]]
	labelKeys cow.Map[string, int]
	// spanning has the pools that are not for one node alone.
	spanning cow.Map[poolKey, struct{}]
	// partial has the pools that lack a slice.
	partial cow.Map[poolKey, struct{}]
	// rules is replaced with each change. It is nil if there never were any.
	rules *ruleList
}

// ruleList is sorted by name.
type ruleList struct{ all []*taintrule.Rule }

type poolKey struct{ driver, name string }

// place is the nodes that have a label, or without a key, the node of that name.
type place struct{ key, value string }

var anywhere = place{}

type pool struct {
	slices cow.Map[string, *resourcev1.ResourceSlice]
	// nodes and generations count the slices by their node's name, and by what they say of the pool.
	nodes       cow.Map[string, int]
	generations cow.Map[generation, int]
	holdings    cow.Map[holder, []resourcev1.DeviceRequestAllocationResult]
	// idle is the compiled slices, and current is those with the holdings in use. A change replaces them with
	// empty ones, which the next question fills.
	idle, current *atomic.Pointer[compiledPool]
}

type generation struct{ number, slices int64 }

type compiledPool struct {
	*device.Pool
	// It is for these rules, of which applied taint some device.
	rules   *ruleList
	applied []*taintrule.Rule
}

// holder is a claim, or a pod for all the claims that would be generated for it.
type holder struct {
	types.NamespacedName
	isPod bool
}

// Fork returns a copy that shares p's storage.
func (p *pool) Fork() pool {
	return pool{p.slices.Fork(), p.nodes.Fork(), p.generations.Fork(), p.holdings.Fork(), p.idle, p.current}
}

func (p *pools) fork() pools {
	return pools{p.release, p.byKey.Fork(), p.bySlice.Fork(), p.reach.Fork(), p.labelKeys.Fork(), p.spanning.Fork(), p.partial.Fork(), p.rules}
}

func (p *pools) edit(key poolKey, change func(*pool)) {
	changed := p.byKey.Edit(key)
	change(changed)
	changed.current = new(atomic.Pointer[compiledPool])
	if changed.slices.Len()+changed.holdings.Len() == 0 {
		p.byKey.Delete(key)
	}
}

// compiled returns a pool that has slices. Questions may call it at the same time.
func (p *pools) compiled(key poolKey) *device.Pool {
	stored := p.byKey.Ref(key)
	if current := stored.current.Load(); current != nil && current.rules == p.rules {
		return current.Pool
	}
	idle := stored.idle.Load()
	if idle == nil || idle.rules != p.rules {
		idle = p.compileIdle(key, stored, idle)
		stored.idle.Store(idle)
	}
	var results []resourcev1.DeviceRequestAllocationResult
	for _, held := range stored.holdings.All() {
		results = append(results, held...)
	}
	current := &compiledPool{Pool: idle.Using(results...), rules: p.rules}
	stored.current.Store(current)
	return current.Pool
}

// compileIdle keeps what was compiled under other rules, if the same ones apply.
func (p *pools) compileIdle(key poolKey, stored *pool, old *compiledPool) *compiledPool {
	var all []*resourcev1.ResourceSlice
	for _, slice := range stored.slices.All() {
		all = append(all, slice)
	}
	idle := &compiledPool{rules: p.rules}
	for _, rule := range cmp.Or(p.rules, &ruleList{}).all {
		if rule.SelectsPool(key.driver, key.name) && slices.ContainsFunc(all, func(s *resourcev1.ResourceSlice) bool { return selectsAny(rule, s) }) {
			idle.applied = append(idle.applied, rule)
		}
	}
	if old != nil && slices.Equal(old.applied, idle.applied) {
		idle.Pool = old.Pool
	} else {
		idle.Pool = device.CompilePools(p.release, tainted(all, idle.applied)...)[0]
	}
	return idle
}

func selectsAny(rule *taintrule.Rule, slice *resourcev1.ResourceSlice) bool {
	return slices.ContainsFunc(slice.Spec.Devices, func(d resourcev1.Device) bool { return rule.SelectsDevice(d.Name) })
}

// move changes what a holder holds.
func (p *pools) move(h holder, before, after []resourcev1.DeviceRequestAllocationResult) {
	for _, result := range before {
		p.edit(poolKey{result.Driver, result.Pool}, func(changed *pool) { changed.holdings.Delete(h) })
	}
	for _, result := range after {
		p.edit(poolKey{result.Driver, result.Pool}, func(changed *pool) { changed.holdings.Set(h, append(slices.Clip(changed.holdings.Get(h)), result)) })
	}
}

// setSlice keeps the slice.
func (p *pools) setSlice(slice *resourcev1.ResourceSlice) {
	p.deleteSlice(slice.Name)
	slice.ManagedFields = nil
	p.putSlice(slice, true)
}

func (p *pools) deleteSlice(name string) {
	if slice := p.bySlice.Get(name); slice != nil {
		p.putSlice(slice, false)
	}
}

func (p *pools) putSlice(slice *resourcev1.ResourceSlice, present bool) {
	spec := &slice.Spec
	key := poolKey{spec.Driver, spec.Pool.Name}
	p.bySlice.Put(slice.Name, slice, present)
	p.putSelection(key, spec.NodeName, spec.AllNodes, spec.NodeSelector, present)
	for i := range spec.Devices {
		d := &spec.Devices[i]
		p.putSelection(key, d.NodeName, d.AllNodes, d.NodeSelector, present)
	}
	p.edit(key, func(changed *pool) {
		changed.slices.Put(slice.Name, slice, present)
		cow.Count(&changed.nodes, *cmp.Or(spec.NodeName, new(string)), present)
		cow.Count(&changed.generations, generation{spec.Pool.Generation, spec.Pool.ResourceSliceCount}, present)
		changed.idle = new(atomic.Pointer[compiledPool])
		p.spanning.Put(key, struct{}{}, changed.nodes.Len() > 1 || changed.nodes.Get("") > 0)
		p.partial.Put(key, struct{}{}, changed.lacksSlices())
	})
}

func (p *pool) lacksSlices() bool {
	var newest generation
	var found int64
	for g, count := range p.generations.All() {
		if g.number > newest.number {
			newest, found = g, 0
		}
		if g.number == newest.number {
			newest.slices, found = max(newest.slices, g.slices), found+int64(count)
		}
	}
	return found < newest.slices
}

// putSelection files a pool under places that hold all the nodes which a slice or a device selects.
func (p *pools) putSelection(key poolKey, name *string, all *bool, selector *corev1.NodeSelector, present bool) {
	var places []place
	switch {
	case name != nil && *name != "":
		places = []place{{value: *name}}
	case all != nil && *all:
		places = []place{anywhere}
	case selector != nil:
		for _, term := range selector.NodeSelectorTerms {
			places = append(places, placesOf(term)...)
		}
	}
	for _, at := range places {
		there := p.reach.Edit(at)
		cow.Count(there, key, present)
		if there.Len() == 0 {
			p.reach.Delete(at)
		}
	}
	for _, label := range appendLabelKeys(nil, selector) {
		cow.Count(&p.labelKeys, label, present)
	}
}

func placesOf(term corev1.NodeSelectorTerm) (places []place) {
	at := slices.IndexFunc(term.MatchExpressions, func(e corev1.NodeSelectorRequirement) bool { return e.Operator == corev1.NodeSelectorOpIn })
	if at < 0 {
		return []place{anywhere}
	}
	for _, value := range term.MatchExpressions[at].Values {
		places = append(places, place{term.MatchExpressions[at].Key, value})
	}
	return places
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
	all := slices.Clone(cmp.Or(p.rules, &ruleList{}).all)
	at, found := slices.BinarySearchFunc(all, name, func(r *taintrule.Rule, name string) int { return cmp.Compare(r.Name, name) })
	if found {
		all = slices.Delete(all, at, at+1)
	}
	if rule != nil {
		all = slices.Insert(all, at, rule)
	}
	p.rules = &ruleList{all}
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

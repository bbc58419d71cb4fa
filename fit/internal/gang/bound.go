package gang

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// bound says how many members a domain could take at most, in any order and on any nodes. It may say too
// many, and never too few.
type bound struct {
	*placer
	groups []*group
	// byWant has for each resource the groups that want it, those that want the most first.
	byWant map[corev1.ResourceName][]*group
	rules  []*rule
	// binds is how many more pods may be bound to measure the room of a node.
	binds int
}

func newBound(p *placer) *bound {
	b := &bound{placer: p, groups: groupMembers(p.start.state, p.members), byWant: map[corev1.ResourceName][]*group{}, binds: p.steps}
	for _, g := range b.groups {
		b.measure(g)
		for name := range g.wants {
			b.byWant[name] = append(b.byWant[name], g)
		}
	}
	for name, groups := range b.byWant {
		slices.SortFunc(groups, func(x, y *group) int { return cmp.Compare(y.wants[name], x.wants[name]) })
	}
	b.findRules()
	return b
}

// roomFor returns the domains that could take so many members, the roomiest first, and the roomiest of all.
func (b *bound) roomFor(need int, domains []domain) (open []domain, roomiest domain) {
	most, order := make([]int, len(domains)), make([]int, len(domains))
	for i, d := range domains {
		most[i], order[i] = b.most(d), i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(most[j], most[i]) })
	for rank, i := range order {
		if rank == 0 {
			roomiest = domains[i]
		}
		if most[i] >= need {
			open = append(open, domains[i])
		}
	}
	return open, roomiest
}

// most is what the resources allow, or the tightest rule.
func (b *bound) most(d domain) int {
	most := b.fitting(b.groups, d)
	for _, r := range b.rules {
		others := slices.DeleteFunc(slices.Clone(b.groups), func(g *group) bool { return slices.Contains(r.holders, g) })
		most = min(most, r.most(r.holders, d)+b.fitting(others, d))
	}
	return most
}

// fitting counts each of the groups as if it were alone, and takes off what the scarcest resource leaves out.
func (b *bound) fitting(groups []*group, d domain) int {
	for _, g := range b.groups {
		g.most = 0
	}
	for _, g := range groups {
		for _, slot := range d {
			g.most = min(g.most+int(g.room[slot]), len(g.members))
		}
	}
	left := 0
	for name, wanting := range b.byWant {
		left = max(left, b.leftOutBy(name, wanting, d))
	}
	return sumMost(groups) - left
}

func sumMost(groups []*group) (sum int) {
	for _, g := range groups {
		sum += g.most
	}
	return sum
}

// leftOutBy returns how many members find too little of a resource. It looks at the largest group, then at
// the two largest and so on, as small members would hide that large ones fit nowhere.
func (b *bound) leftOutBy(name corev1.ResourceName, groups []*group, d domain) (left int) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *group) bool { return g.most == 0 })
	free := make([]int64, len(d)) // 0 until one of the groups can use the node
	for i, g := range groups {
		var total, places int64
		want := g.wants[name]
		for at, slot := range d {
			if free[at] == 0 && g.room[slot] > 0 {
				free[at] = freeOn(b.start.state.Node(slot), name)
			}
			total, places = amount.Add(total, free[at]), amount.Add(places, free[at]/want)
		}
		if i+1 < len(groups) && groups[i+1].wants[name] == want {
			continue
		}
		// The total goes furthest if the smallest members get it first.
		var served int64
		for _, smallest := range slices.Backward(groups[:i+1]) {
			n := int64(smallest.most)
			if total < math.MaxInt64 {
				n = min(n, total/smallest.wants[name])
				total -= n * smallest.wants[name]
			}
			served += n
		}
		left = max(left, sumMost(groups[:i+1])-int(min(places, served)))
	}
	return left
}

func freeOn(n *framework.NodeInfo, name corev1.ResourceName) int64 {
	if name == corev1.ResourcePods {
		return n.MaxPods - int64(len(n.Pods))
	}
	return n.Resource(name).Free()
}

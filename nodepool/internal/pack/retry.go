package pack

import "slices"

const (
	// maxPlans bounds the attempts that are made for the sake of pods without preferences left.
	maxPlans = 4
	// After maxRelaxations attempts, a workload that fails gives up all its preferences at once, and after
	// twice as many, all workloads do.
	maxRelaxations = 10
)

// hints is what earlier attempts have shown about a workload.
type hints struct {
	// needsZone ties its pods to a zone and a capacity type, as a running pod or a volume kept them out
	// of the one that the packer chose. That is too rare to be the rule.
	needsZone bool
	// alone gives each pod a node of its own, as an extension refused it beside others.
	alone bool
	// newNodesOnly keeps pods that must share a node off the existing ones, which were too small for all.
	newNodesOnly bool
	// promoted puts it before the workloads that took its place.
	promoted int
}

// bestAttempt returns the one that places most pods.
func (p *planning) bestAttempt() (best *packing, err error) {
	for plans, relaxations := 0, 0; plans < maxPlans; {
		k := p.newPacking()
		relax, err := k.run()
		switch {
		case err != nil:
			return nil, err
		case relax:
			relaxations++
			k.relax(relaxations)
			continue
		case best == nil || k.unplaced() < best.unplaced():
			best = k
		}
		plans++
		if !k.takeHints(plans) {
			break
		}
	}
	return best, nil
}

func (k *packing) unplaced() (n int) {
	for _, g := range k.groups {
		n += k.unplacedOf(g)
	}
	return n
}

func (k *packing) unplacedOf(g *podGroup) (n int) {
	for _, i := range g.members {
		if k.outcomes[i].Refusal != nil {
			n++
		}
	}
	return n
}

// canRelax reports whether a pod that has no place still has a preference to give up.
func (k *packing) canRelax() bool {
	return slices.ContainsFunc(k.groups, func(g *podGroup) bool { return g.hasPreferences() && k.unplacedOf(g) > 0 })
}

// relax moves the pods that have no place on to their next variant. Those that were left out only when
// machines were bought give up all preferences, as nothing shows which one was in the way.
func (k *packing) relax(round int) {
	for _, g := range k.groups {
		failed, last := k.unplacedOf(g), len(g.variants)-1
		next := min(g.level+1, last)
		if round > 2*maxRelaxations || round > maxRelaxations && failed > 0 {
			failed = len(g.members)
		}
		if k.bought || round > maxRelaxations {
			next = last
		}
		g.variants[g.level].pods -= failed
		g.variants[next].pods += failed
	}
}

// takeHints reports whether the attempt has shown anything new.
func (k *packing) takeHints(plans int) (changed bool) {
	for _, g := range k.groups {
		if k.unplacedOf(g) == 0 {
			continue
		}
		before := g.hints
		onExisting := slices.ContainsFunc(g.members, func(i int) bool { return k.outcomes[i].Existing != "" })
		switch {
		case !g.needsZone && (g.repelled || g.refusedOnClaim && g.hasClaims):
			g.needsZone = true
		case g.refusedOnClaim && g.data.Extension != nil:
			g.alone = true
		case g.sameNode && onExisting && g.canBuy:
			g.newNodesOnly = true
		case g.overtaken && g.promoted == 0:
			g.promoted = plans
		}
		changed = changed || g.hints != before
	}
	return changed
}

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
	// alone gives each pod a node of its own, as one of the scheduler's other rules refused it beside others.
	alone bool
	// newNodesOnly keeps pods that must share a node off the existing ones, which were too small for all.
	newNodesOnly bool
	// promoted puts it before the workloads that took its place.
	promoted int
}

// bestAttempt returns the one that places most pods.
func (c *call) bestAttempt() (best *attempt, err error) {
	for plans, relaxations := 0, 0; plans < maxPlans; {
		a := c.newAttempt()
		relax, err := a.run()
		switch {
		case err != nil:
			return nil, err
		case relax:
			relaxations++
			a.relax(relaxations)
			continue
		case best == nil || a.unplaced() < best.unplaced():
			best = a
		}
		plans++
		if !a.takeHints(plans) {
			break
		}
	}
	return best, nil
}

func (a *attempt) unplaced() (n int) {
	for _, g := range a.groups {
		n += a.unplacedOf(g)
	}
	return n
}

func (a *attempt) unplacedOf(g *podGroup) (n int) {
	for _, i := range g.members {
		if a.buyer.outcomes[i].Refusal != nil {
			n++
		}
	}
	return n
}

// canRelax reports whether a pod that has no place still has a preference to give up.
func (a *attempt) canRelax() bool {
	return slices.ContainsFunc(a.groups, func(g *podGroup) bool { return g.hasPreferences() && a.unplacedOf(g) > 0 })
}

// relax moves the pods that have no place on to their next variant. Those that were left out only when
// machines were bought give up all preferences, as nothing shows which one was in the way.
func (a *attempt) relax(round int) {
	for _, g := range a.groups {
		failed, last := a.unplacedOf(g), len(g.workload.variants)-1
		next := min(g.level+1, last)
		if round > 2*maxRelaxations || round > maxRelaxations && failed > 0 {
			failed = len(g.members)
		}
		if a.bought || round > maxRelaxations {
			next = last
		}
		g.workload.variants[g.level].pods -= failed
		g.workload.variants[next].pods += failed
	}
}

// takeHints reports whether the attempt has shown anything new.
func (a *attempt) takeHints(plans int) (changed bool) {
	for _, g := range a.groups {
		if a.unplacedOf(g) == 0 {
			continue
		}
		before := g.workload.hints
		onExisting := slices.ContainsFunc(g.members, func(i int) bool { return a.buyer.outcomes[i].Existing != "" })
		switch {
		case !g.workload.hints.needsZone && (g.repelled || g.refusedOnClaim && g.workload.hasClaims):
			g.workload.hints.needsZone = true
		case g.refusedOnClaim && g.data.OtherRules != nil:
			g.workload.hints.alone = true
		case g.sameNode && onExisting && g.canBuy:
			g.workload.hints.newNodesOnly = true
		case g.overtaken && g.workload.hints.promoted == 0:
			g.workload.hints.promoted = plans
		}
		changed = changed || g.workload.hints != before
	}
	return changed
}

package pack

import (
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// assumeMachines gives each pod that is left a machine of unknown type, if the rules and the limits of
// such a pool allow. Nobody knows that machine's zone or its other pods, so rules about those go unchecked.
func (a *attempt) assumeMachines() {
	b := a.buyer
	for _, g := range a.groups {
		before := len(b.claims)
		for _, i := range g.members {
			if b.outcomes[i].Refusal != nil && g.invalid == nil {
				b.assumeMachine(g, i)
			}
		}
		if len(b.claims) > before {
			g.notChecked = append(g.notChecked, provision.UncheckedTopology(&g.workload.pod.Spec)...)
		}
	}
	if last := len(b.claims) - 1; last >= 0 && b.claims[last].Name == "" {
		a.nameClaims()
	}
}

func (b *buyer) assumeMachine(g *podGroup, pod int) {
	for _, o := range g.unknown {
		if sized, served := b.sizedFor(o, itemOf(g, nil)); served {
			claim := &NodeClaim{Option: sized, Offer: sized.Types.Cheapest(), contents: contents{requests: g.workload.requests}}
			b.claims, b.outcomes[pod] = append(b.claims, claim), Outcome{Claim: claim}
			b.left.take(o.Pool, g.workload.requests, "")
			return
		}
	}
}

package pack

import (
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// assumeMachines gives each pod that is left a machine of unknown type, if the rules and the limits of
// such a pool allow. Nobody knows that machine's zone or its other pods, so rules about those go unchecked.
func (k *packing) assumeMachines() {
	known := len(k.claims)
	for _, g := range k.groups {
		if len(g.unknown) == 0 || g.invalid != nil {
			continue
		}
		before := len(k.claims)
		for _, i := range g.members {
			if k.outcomes[i].Refusal != nil {
				k.assumeMachine(g, i)
			}
		}
		if len(k.claims) > before {
			k.note(provision.UncheckedTopology(&g.pod.Spec)...)
		}
	}
	if len(k.claims) > known {
		k.nameClaims()
	}
}

func (k *packing) assumeMachine(g *podGroup, pod int) {
	for _, o := range g.unknown {
		if sized, served := k.sizedFor(o, itemOf(g, nil)); served {
			claim := &NodeClaim{Option: sized, Offer: sized.Types.Cheapest(), contents: contents{requests: g.requests}}
			k.claims, k.outcomes[pod] = append(k.claims, claim), Outcome{Claim: claim}
			k.take(o.Pool, g.requests, "")
			return
		}
	}
}

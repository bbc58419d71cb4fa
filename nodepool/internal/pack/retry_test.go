package pack

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// attemptWith has one group of two pods, of which the second has no place.
func attemptWith(g *podGroup, first Outcome) *attempt {
	g.members, g.workload = []int{0, 1}, cmp.Or(g.workload, new(workload))
	g.podOptions = cmp.Or(g.podOptions, &podOptions{data: new(provision.PodData)})
	return &attempt{groups: []*podGroup{g}, buyer: &buyer{outcomes: []Outcome{first, {Refusal: new(provision.Refusal)}}}}
}

func TestHints(t *testing.T) {
	ruled := &podOptions{data: &provision.PodData{OtherRules: func(*corev1.Node) []reason.Reason { return nil }}}
	together, existing, bought := relations{sameNode: true}, Outcome{Existing: "old"}, Outcome{Claim: new(NodeClaim)}
	for name, c := range map[string]struct {
		group podGroup
		first Outcome
		want  hints
	}{
		"nothing shows a way":             {podGroup{}, bought, hints{}},
		"a running pod repelled it":       {podGroup{repelled: true}, bought, hints{needsZone: true}},
		"its claim kept it off a machine": {podGroup{refusedOnClaim: true, workload: &workload{hasClaims: true}}, bought, hints{needsZone: true}},
		"a claim alone is no cause":       {podGroup{workload: &workload{hasClaims: true}}, bought, hints{}},
		"another rule kept it off":        {podGroup{refusedOnClaim: true, podOptions: ruled}, bought, hints{alone: true}},
		"such a rule alone is no cause":   {podGroup{podOptions: ruled}, bought, hints{}},
		"an existing node was too small":  {podGroup{relations: together, canBuy: true}, existing, hints{newNodesOnly: true}},
		"a new one was":                   {podGroup{relations: together, canBuy: true}, bought, hints{}},
		"nothing else can be bought":      {podGroup{relations: together}, existing, hints{}},
		"its pods need not be together":   {podGroup{canBuy: true}, existing, hints{}},
		"others took its place":           {podGroup{overtaken: true}, bought, hints{promoted: 2}},
		"it is promoted once":             {podGroup{overtaken: true, workload: &workload{hints: hints{promoted: 1}}}, bought, hints{promoted: 1}},
	} {
		a := attemptWith(&c.group, c.first)
		before := c.group.workload.hints
		assert.Equal(t, c.want != before, a.takeHints(2), name)
		assert.Equal(t, c.want, c.group.workload.hints, name)
	}
}

func TestRelaxing(t *testing.T) {
	for name, c := range map[string]struct {
		round          int
		bought, placed bool
		// want has the pods of each of three variants afterwards.
		want [3]int
	}{
		"one preference goes":              {round: maxRelaxations, want: [3]int{1, 1, 0}},
		"all go if no machine was found":   {round: 1, bought: true, want: [3]int{1, 0, 1}},
		"later the whole workload's go":    {round: maxRelaxations + 1, want: [3]int{0, 0, 2}},
		"unless all its pods have a place": {round: 2 * maxRelaxations, placed: true, want: [3]int{2, 0, 0}},
		"and at last even then":            {round: 2*maxRelaxations + 1, placed: true, want: [3]int{0, 0, 2}},
	} {
		w := &workload{variants: []variant{{pods: 2}, {}, {}}}
		a := attemptWith(&podGroup{workload: w}, Outcome{})
		a.bought = c.bought
		if c.placed {
			a.buyer.outcomes[1] = Outcome{}
		}
		a.relax(c.round)
		assert.Equal(t, c.want, [3]int{w.variants[0].pods, w.variants[1].pods, w.variants[2].pods}, name)
	}
}

func TestWhatIsAskedAgainOncePodsAreLeftOut(t *testing.T) {
	// In a list of moves, x is a pod of the group that has no place, and o one of another group. In the
	// result, a move whose answer is still inferred is i, and one that is asked again is a.
	for name, c := range map[string]struct {
		moves       string
		needsOthers bool
		want        string
	}{
		"no pod is lost":          {"gggg", true, "iiii"},
		"the last are lost":       {"ggggxx", false, "iiaa"},
		"one in the middle is":    {"gggxg", false, "aaaa"},
		"another group's is":      {"ggggo", false, "iiii"},
		"on which this one rests": {"ggggo", true, "aaaa"},
	} {
		own, v := &podGroup{relations: relations{needsOthers: c.needsOthers}}, verifier{buyer: new(buyer)}
		var moves []move
		for i, letter := range c.moves {
			m, o := move{pod: i, group: own, inferred: true, period: 2}, Outcome{}
			if letter == 'o' {
				m.group = new(podGroup)
			}
			if letter != 'g' {
				o.Refusal = new(provision.Refusal)
			}
			moves, v.buyer.outcomes = append(moves, m), append(v.buyer.outcomes, o)
		}
		got := ""
		for _, m := range v.withoutRefused(moves) {
			got += map[bool]string{true: "i", false: "a"}[m.inferred]
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestLoadsOnReservationsComeFirstAndTheFullestOfThose(t *testing.T) {
	load := func(reservation string, pieces int) machineLoad {
		one := &item{requests: provision.Resources{{Name: corev1.ResourceCPU, Amount: 1}}}
		return machineLoad{&machines.Offer{Offering: &machines.Offering{ReservationID: reservation}}, []share{{one, pieces}}}
	}
	plain, light, full := load("", 9), load("r", 1), load("r", 2)
	assert.Equal(t, []machineLoad{full, light, plain}, reservedFirst([]machineLoad{plain, light, full}))
}

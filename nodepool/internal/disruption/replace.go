package disruption

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

const (
	// spotToSpotTypes is how many cheaper types Karpenter needs to replace one spot node with another.
	spotToSpotTypes = 15
	// maxMarketsTried bounds the search for a zone in which the rules about other pods hold.
	maxMarketsTried = 16
)

// command is what can be done about some nodes together: nothing if it has a refusal.
type command struct {
	nodes   []*stateNode
	launch  *nodeLaunch // nil for a deletion
	saving  float64     // 0 with a refusal
	refusal *reason.Reason
}

// nodeLaunch is the pods that need a replacement, and what it may be.
type nodeLaunch struct {
	provision.Option
	pods []*movablePod
	// offer is the option's cheapest, and node is set once the moves to it have succeeded.
	offer *machines.Offer
	node  *corev1.Node
}

// estimateCommand drains nothing. It takes the pods that were left over before, when there was more
// room, so the saving may turn out smaller.
func (c *consolidator) estimateCommand(nodes []*stateNode) command {
	leftOver, _ := splitLeftOver(c.largestPodsFirst(nodes))
	return c.commandFor(nodes, leftOver)
}

// computeCommand leaves the cluster as it was.
func (c *consolidator) computeCommand(nodes []*stateNode) command {
	leftOver, others := splitLeftOver(c.largestPodsFirst(nodes))
	d := c.simulation.begin(nodes)
	d.movePods(others, true)
	d.undo()
	return c.commandFor(nodes, append(leftOver, d.stuck...))
}

func (c *consolidator) commandFor(nodes []*stateNode, leftOver []*movablePod) command {
	cmd := command{nodes: nodes}
	if len(leftOver) > 0 {
		cmd.launch, cmd.refusal = c.findLaunch(nodes, leftOver)
	}
	cmd.price()
	return cmd
}

// price works out the saving, and whether it is worth the disruption.
func (cmd *command) price() {
	cmd.saving = priceOfNodes(cmd.nodes)
	if cmd.launch != nil {
		cmd.saving -= cmd.launch.offer.Price
	}
	if cmd.refusal == nil {
		cmd.refusal = notWorth(cmd.nodes, cmd.saving)
	}
	if cmd.refusal != nil {
		cmd.saving = 0
	}
}

// carryOut makes a command's moves, with the cheapest offer on which they succeed. All are checked
// anew, as a replacement can add a domain to a spread. If there is none, the command gets a refusal.
func (c *consolidator) carryOut(cmd *command) *drain {
	for tried := 1; cmd.refusal == nil; tried++ {
		d, l := c.simulation.begin(cmd.nodes), cmd.launch
		if l != nil {
			l.node = l.Node(c.freeName(), l.offer)
			d.add(l.node, l.Pool.OverheadOf(l.offer.Type).Requests, l.pods)
		}
		if d.movePods(c.largestPodsFirst(cmd.nodes), false) {
			return d
		}
		d.undo()
		if l == nil || tried == maxMarketsTried || !l.tryAnotherMarket() {
			cmd.refusal = cannotMove(d.stuck[0])
		}
		cmd.price()
	}
	return nil
}

func (l *nodeLaunch) tryAnotherMarket() bool {
	l.Types.Markets().Remove(l.offer.Market)
	next := l.Types.Cheapest()
	l.offer = cmp.Or(next, l.offer)
	return next != nil
}

func cannotMove(pod *movablePod) *reason.Reason {
	return &reason.Reason{Code: reason.PodCannotMove, Found: podText(pod.Pod)}
}

func (c *consolidator) findLaunch(nodes []*stateNode, pods []*movablePod) (*nodeLaunch, *reason.Reason) {
	if nodes[0].poolState.NoCatalog {
		return nil, nodes[0].unpriced
	}
	o, leftOver := c.sharedOption(nodes, pods)
	if leftOver != nil {
		return nil, cannotMove(leftOver)
	}
	if why := c.keepCheaper(o, nodes); why != nil {
		return nil, why
	}
	if !hasReserved(o.Types) {
		o.KeepPreferred()
	}
	return &nodeLaunch{Option: o, pods: pods, offer: o.Types.Cheapest()}, nil
}

// sharedOption returns what the pool of highest weight that can hold all the pods on one node could launch.
// If there is none, it returns a pod that one node could not take with those before it.
func (c *consolidator) sharedOption(nodes []*stateNode, pods []*movablePod) (o provision.Option, leftOver *movablePod) {
	for _, pod := range pods {
		if pod.data == nil {
			next := c.simulation.recreated(pod.Pod)
			pod.data, pod.requests = c.provisioner.PodData(next), c.provisioner.RequestsOf(next)
		}
	}
	most := 0
	for _, p := range c.provisioner.Pools {
		if p.Skipped != nil || p.NoCatalog {
			continue
		}
		o = p.NewOption()
		trial := p.NewOption()
		remaining := c.reservations.Apply(p, p.RemainingAfter(c.pools[p.Name].usedWithout(nodes)))
		var total provision.Resources
		held := 0
		for ; held < len(pods); held++ {
			total = total.Add(pods[held].requests)
			if !shareOption(&o, &trial, pods[held].data, total, &remaining) {
				break
			}
		}
		if held == len(pods) {
			return o, nil
		}
		most = max(most, held)
	}
	return provision.Option{}, pods[most]
}

// shareOption narrows an option for one more pod, which gives up as few preferences as it must. It
// overwrites trial, another option of the same pool.
func shareOption(o, trial *provision.Option, pod *provision.PodData, total provision.Resources, remaining *provision.Remaining) bool {
	for request := range pod.Relaxations() {
		request.Lenient, request.Resources, request.Remaining = true, total, remaining
		required := request.Requirements
		for _, volumes := range pod.Volumes {
			// Replicas repeat their requirements, which would pile up.
			request.Requirements = slices.DeleteFunc(slices.Concat(required, volumes), func(r provision.Requirement) bool {
				return slices.ContainsFunc(o.Requirements, func(held provision.Requirement) bool { return held.Equal(&r.Clause) })
			})
			trial.Requirements = o.Requirements
			trial.Types.Set(o.Types)
			if trial.Filter(request) {
				*o, *trial = *trial, *o
				return true
			}
		}
	}
	return false
}

// keepCheaper leaves the types that are sure to cost less than the nodes, or says why that is too few.
func (c *consolidator) keepCheaper(o provision.Option, nodes []*stateNode) *reason.Reason {
	if len(nodes) == 1 && nodes[0].unpriced != nil {
		return nodes[0].unpriced
	}
	s, price := o.Types, priceOfNodes(nodes)
	spot := s.Clone()
	spot.Keep(provision.Equals(instancetype.CapacityTypeLabel, instancetype.Spot, "").Clause)
	isSpot := func(n *stateNode) bool { return n.Labels[instancetype.CapacityTypeLabel] == instancetype.Spot }
	spotAllowed, cheapest := spot.Markets().Count() > 0, s.Cheapest()
	spotToSpot := spotAllowed && !slices.ContainsFunc(nodes, func(n *stateNode) bool { return !isSpot(n) })
	worst := worstLaunchPrices(s)
	keepUnder(s, worst, price)
	// If a cheaper type is on sale as spot, Karpenter asks for spot alone, lest a shortage buy a dearer node.
	spot.KeepAvailable()
	if spotToSpot || machines.Overlap(spot.Types(), s.Types()) && !hasReserved(s) {
		s.Set(spot)
		cheapest, worst = s.Cheapest(), worstLaunchPrices(s)
		keepUnder(s, worst, price)
	}
	if len(nodes) > 1 {
		// Rather than buy again a type that it has, Karpenter keeps that node and deletes the others.
		for _, n := range nodes {
			name, _ := provision.StableLabel(n.Labels, corev1.LabelInstanceTypeStable)
			if machines.Wrap[instancetype.Candidates](s).Contains(name) {
				price = min(price, n.price)
			}
		}
		keepUnder(s, worst, price)
	}
	count := s.Types().Count()
	switch m := o.Pool.UnmetMinValues(s, nil); {
	case count == 0:
		return noCheaperNode(price, o.Pool, cheapest)
	case spotToSpot && !c.options.SpotToSpot:
		return &reason.Reason{Code: reason.SpotToSpot, Want: strconv.Itoa(spotToSpotTypes)}
	case spotToSpot && len(nodes) == 1 && count < spotToSpotTypes:
		return &reason.Reason{Code: reason.SpotToSpot, Want: strconv.Itoa(spotToSpotTypes), Found: strconv.Itoa(count)}
	case m != nil:
		why := m.Reason(s)
		why.Object, why.Source = o.Pool.Object(), "counting only cheaper types"
		return &why
	}
	return nil
}

func hasReserved(s machines.Selection) bool {
	return slices.Contains(s.Values(instancetype.CapacityTypeLabel, math.MaxInt), instancetype.Reserved)
}

func noCheaperNode(price float64, p *provision.Pool, cheapest *machines.Offer) *reason.Reason {
	text := func(price float64) string { return strconv.FormatFloat(price, 'g', 6, 64) }
	why := &reason.Reason{Code: reason.NoCheaperNode, Object: p.Object(), Want: text(price)}
	if cheapest != nil && !cheapest.PriceUnknown {
		why.Found = fmt.Sprintf("%s, from %s", p.Index.Machine(cheapest.Type).Name, text(cheapest.Price))
	}
	return why
}

// worstLaunchPrices returns, by type, the most that a launch could cost: in the dearest zone of the
// capacity type that is tried first.
func worstLaunchPrices(s machines.Selection) []float64 {
	precedence := func(capacityType string) int {
		return slices.Index([]string{instancetype.Spot, instancetype.Reserved}, capacityType) + 1 // any other is on demand
	}
	prices, best := make([]float64, s.Index().Len()), make([]int, s.Index().Len())
	offers := s.Index().Offers()
	for i := range offers { // cheapest first, so the last of a capacity type is its dearest
		if o := &offers[i]; s.Types().Has(o.Type) && s.Markets().Has(o.Market) && precedence(o.CapacityType) >= best[o.Type] {
			best[o.Type], prices[o.Type] = precedence(o.CapacityType), o.Price
			if o.PriceUnknown {
				prices[o.Type] = math.Inf(1)
			}
		}
	}
	return prices
}

func keepUnder(s machines.Selection, prices []float64, limit float64) {
	// A sum of prices is not exact, and 0.1+0.2 must not count as more than 0.3.
	const rounding = 1 - 1e-9
	for t := range s.Types().All() {
		if prices[t] >= limit*rounding {
			s.Types().Remove(t)
		}
	}
}

func (c *consolidator) freeName() string {
	name := "replacement-" + strconv.Itoa(c.launched+1)
	for c.simulation.taken[name] {
		name += "-new"
	}
	return name
}

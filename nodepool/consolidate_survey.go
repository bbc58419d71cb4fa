package nodepool

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/reason"
)

// consolidator is the state of one call of Consolidate.
type consolidator struct {
	ctx     context.Context
	planner *Planner
	now     time.Time
	options ConsolidateOptions

	fleets     map[string]*fleet
	nodes      []*standingNode // by name
	candidates []*standingNode // the best saving for the upset first
	stage      *rehearsal
	result     Consolidation
	launched   int
}

// standingNode is a node of the snapshot. It points into the caller's objects.
type standingNode struct {
	*corev1.Node
	fleet *fleet // nil if it has no known pool
	pods  []*corev1.Pod
	// movers are the pods that need a new place, and upset is Karpenter's cost of draining the node.
	movers []*corev1.Pod
	upset  float64
	// machine is its type in the pool's catalog, or -1.
	machine int
	price   float64
	// unpriced says why the price is unknown, if it is.
	unpriced *reason.Reason
	// settling is set while its pool's consolidateAfter runs.
	settling bool

	stays   []reason.Reason
	removed bool
}

// emptyUpset is that of a node with nothing to evict.
const emptyUpset = 1

func (n *standingNode) empty() bool { return n.upset <= emptyUpset }

func (n *standingNode) keep(why *reason.Reason) {
	if why != nil {
		n.stays = append(n.stays, *why)
	}
}

func (n *standingNode) initialized() bool { return n.Labels[initializedLabel] == "true" }

func (n *standingNode) leaving() bool {
	return n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == disruptedTaintKey })
}

// ready takes a node without conditions, as people write one, to be ready.
func (n *standingNode) ready() bool {
	return len(n.Status.Conditions) == 0 || slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// inService reports whether a move may rely on the node.
func (n *standingNode) inService() bool {
	_, managed := n.Labels[PoolLabel]
	return n.ready() && !n.leaving() && (!managed || n.initialized())
}

// share returns how much of a pool's limit the node uses.
func (n *standingNode) share(a *allowance) int64 {
	if q, listed := n.Status.Capacity[a.name]; listed {
		return amount.Of(a.name, q)
	}
	if n.machine >= 0 || a.name == ResourceNodes {
		return a.cost(n.machine)
	}
	return amount.Of(a.name, n.Status.Allocatable[a.name])
}

func (c *consolidator) survey(snapshot *Snapshot) error {
	guard, err := newEvictionGuard(snapshot.PodDisruptionBudgets, c.now)
	if err != nil {
		return err
	}
	waiting, err := c.gather(snapshot)
	if err != nil {
		return err
	}
	c.fleets = map[string]*fleet{}
	for _, p := range c.planner.pools {
		c.fleets[p.Name] = newFleet(p, c.now)
	}
	for _, n := range c.nodes {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		c.enlist(n)
		c.judge(n, guard, snapshot.LastPodEvent)
		if n.leaving() {
			waiting = append(waiting, n.movers...)
		}
		if len(n.stays) == 0 {
			c.candidates = append(c.candidates, n)
		}
	}
	for _, f := range c.fleets {
		f.measureHeadroom(c.nodes)
	}
	slices.SortStableFunc(c.candidates, func(a, b *standingNode) int { return cmp.Compare(b.price/b.upset, a.price/a.upset) })
	c.stage = newRehearsal(c, snapshot)
	c.stage.reserve(waiting)
	return nil
}

// gather files the pods under their nodes, and returns those that wait for one. All are sorted.
func (c *consolidator) gather(snapshot *Snapshot) (waiting []*corev1.Pod, err error) {
	byName := make(map[string]*standingNode, len(snapshot.Nodes))
	for i, node := range snapshot.Nodes {
		switch path := field.NewPath("nodes").Index(i); {
		case node == nil:
			return nil, field.Required(path, "the node is nil")
		case node.Name == "":
			return nil, field.Required(path.Child("metadata", "name"), "")
		case byName[node.Name] != nil:
			return nil, field.Duplicate(path.Child("metadata", "name"), node.Name)
		}
		byName[node.Name] = &standingNode{Node: node, machine: -1, upset: emptyUpset}
		c.nodes = append(c.nodes, byName[node.Name])
	}
	seen := make(map[types.NamespacedName]bool, len(snapshot.Pods))
	for i, pod := range snapshot.Pods {
		if pod == nil {
			return nil, field.Required(field.NewPath("pods").Index(i), "the pod is nil")
		}
		name := namespacedName(&pod.ObjectMeta)
		if seen[name] {
			return nil, field.Duplicate(field.NewPath("pods").Index(i).Child("metadata", "name"), name.String())
		}
		seen[name] = true
		if n := byName[pod.Spec.NodeName]; n != nil {
			n.pods = append(n.pods, pod)
		} else if pod.Spec.NodeName == "" && isActive(pod) && !ofDaemonSet(pod) && len(pod.Spec.SchedulingGates) == 0 {
			waiting = append(waiting, pod)
		}
	}
	slices.SortFunc(c.nodes, func(a, b *standingNode) int { return strings.Compare(a.Name, b.Name) })
	for _, n := range c.nodes {
		slices.SortFunc(n.pods, comparePodNames)
	}
	slices.SortFunc(waiting, comparePodNames)
	return waiting, nil
}

func comparePodNames(a, b *corev1.Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// enlist prices a node, and counts it in its pool's totals.
func (c *consolidator) enlist(n *standingNode) {
	for _, pod := range n.pods {
		if needsNewPlace(pod) {
			n.movers, n.upset = append(n.movers, pod), n.upset+upsetOf(pod)
		}
	}
	if n.fleet = c.fleets[n.Labels[PoolLabel]]; n.fleet == nil {
		return
	}
	n.lookUpPrice()
	f := n.fleet
	f.price, f.upset = f.price+n.price, f.upset+n.upset
	if n.initialized() {
		if f.size++; n.leaving() || !n.ready() {
			f.disrupted++
		}
	}
}

func (n *standingNode) lookUpPrice() {
	unknown := func(key, value string) {
		n.unpriced = &reason.Reason{Code: reason.OfferingUnknown, Field: "metadata.labels", Subject: key, Found: value}
	}
	name, _ := stableLabel(n.Labels, corev1.LabelInstanceTypeStable)
	zone, _ := stableLabel(n.Labels, instancetype.ZoneLabel)
	capacityType := n.Labels[instancetype.CapacityTypeLabel]
	t, found := n.fleet.index.Find(name)
	if !found {
		unknown(corev1.LabelInstanceTypeStable, name)
		return
	}
	n.machine = t
	unknown(instancetype.CapacityTypeLabel, capacityType)
	for _, o := range n.fleet.index.Offerings(t) {
		switch {
		case o.CapacityType != capacityType:
		case o.Zone != zone:
			unknown(instancetype.ZoneLabel, zone)
		case o.PriceUnknown:
			unknown(corev1.LabelInstanceTypeStable, name)
			return
		default:
			n.price, n.unpriced = o.Price, nil
			return
		}
	}
}

// judge notes every reason to keep a node that does not depend on where its pods could go.
func (c *consolidator) judge(n *standingNode, guard *evictionGuard, events map[string]time.Time) {
	f := n.fleet
	switch {
	case f == nil:
		n.keep(&reason.Reason{Code: reason.NodeUnmanaged, Field: "metadata.labels", Subject: PoolLabel, Found: n.Labels[PoolLabel]})
		return
	case n.leaving():
		n.keep(&reason.Reason{Code: reason.NodeLeaving})
		return
	case !n.initialized():
		n.keep(&reason.Reason{Code: reason.NodeNotInitialized, Field: "metadata.labels", Subject: initializedLabel})
		return
	}
	n.keep(f.off)
	if n.Annotations[doNotDisruptAnnotation] == "true" {
		n.keep(&reason.Reason{Code: reason.DoNotDisrupt, Field: "metadata.annotations", Object: reason.KindNode + "/" + n.Name, Subject: doNotDisruptAnnotation, Found: "true"})
	}
	for _, pod := range n.pods {
		n.keep(guard.objection(pod))
	}
	if f.wait > 0 {
		until := n.lastEvent(events).Add(f.wait)
		if n.settling = c.now.Before(until); n.settling {
			n.keep(&reason.Reason{
				Code: reason.TooRecent, Field: disruptionField + ".consolidateAfter", Object: f.object(),
				Want: f.Spec.Disruption.ConsolidateAfter, Found: until.UTC().Format(time.RFC3339),
			})
		}
	}
	switch {
	case n.empty() || f.off != nil:
	case f.policy == WhenEmpty:
		pod := n.movers[slices.IndexFunc(n.movers, func(pod *corev1.Pod) bool { return upsetOf(pod) > 0 })]
		n.keep(&reason.Reason{Code: reason.NodeNotEmpty, Field: disruptionField + ".consolidationPolicy", Object: f.object(), Found: podText(pod)})
	case n.unpriced != nil && (n.machine < 0 || n.unpriced.Found == ""):
		// With all three labels and a known type, Karpenter goes on at a price of 0.
		n.keep(n.unpriced)
	}
}

func (n *standingNode) lastEvent(events map[string]time.Time) time.Time {
	last := events[n.Name]
	if !last.IsZero() {
		return last
	}
	last = n.CreationTimestamp.Time
	for _, pod := range n.pods {
		if event := lastEventOf(pod); event.After(last) && !ofDaemonSet(pod) {
			last = event
		}
	}
	return last
}

// measureHeadroom believes the pool's status or its nodes, whichever leaves less.
func (f *fleet) measureHeadroom(nodes []*standingNode) {
	f.headroom = slices.Clone(f.budget.allowances)
	for i := range f.headroom {
		a, used := &f.headroom[i], int64(0)
		for _, n := range nodes {
			if n.fleet == f && !n.leaving() {
				used = amount.Add(used, n.share(a))
			}
		}
		a.left = min(a.left, amount.Of(a.name, f.Spec.Limits[a.name])-used)
	}
}

// headroomWithout returns what the pool's limits leave once the nodes are gone.
func (f *fleet) headroomWithout(nodes []*standingNode) []allowance {
	headroom := slices.Clone(f.headroom)
	for i := range headroom {
		for _, n := range nodes {
			switch a := &headroom[i]; {
			case n.fleet != f:
			case a.left < 0:
				a.left += n.share(a)
			default:
				a.left = amount.Add(a.left, n.share(a))
			}
		}
	}
	return headroom
}

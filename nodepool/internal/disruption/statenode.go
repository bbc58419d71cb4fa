package disruption

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/amount"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// stateNode is a node of the snapshot. It points into the caller's objects.
type stateNode struct {
	*corev1.Node
	poolState *poolState // nil if it has no known pool
	pods      []*corev1.Pod
	// reschedulablePods are the pods that need a new place, and disruption cost is Karpenter's cost of draining the node.
	reschedulablePods []*corev1.Pod
	disruptionCost    float64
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

// emptyCost is that of a node with nothing to evict.
const emptyCost = 1

func (n *stateNode) empty() bool { return n.disruptionCost <= emptyCost }

func (n *stateNode) keep(why *reason.Reason) {
	if why != nil {
		n.stays = append(n.stays, *why)
	}
}

func (n *stateNode) initialized() bool { return n.Labels[provision.InitializedLabel] == "true" }

func (n *stateNode) leaving() bool {
	return n.DeletionTimestamp != nil || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == disruptedTaintKey })
}

// ready takes a node without conditions, as people write one, to be ready.
func (n *stateNode) ready() bool {
	return len(n.Status.Conditions) == 0 || slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// inService reports whether a move may rely on the node.
func (n *stateNode) inService() bool {
	_, managed := n.Labels[provision.PoolLabel]
	return n.ready() && !n.leaving() && (!managed || n.initialized())
}

// share returns how much of a pool's limit the node uses.
func (n *stateNode) share(a *provision.Limit) int64 {
	if q, listed := n.Status.Capacity[a.Name]; listed {
		return amount.Of(a.Name, q)
	}
	if n.machine >= 0 || a.Name == provision.ResourceNodes {
		return a.Cost(n.machine)
	}
	return amount.Of(a.Name, n.Status.Allocatable[a.Name])
}

func (c *consolidator) readSnapshot(snapshot *Snapshot) error {
	limits, err := newEvictionLimits(snapshot.PodDisruptionBudgets, c.now)
	if err != nil {
		return err
	}
	waiting, err := c.gather(snapshot)
	if err != nil {
		return err
	}
	c.pools = map[string]*poolState{}
	for _, p := range c.provisioner.Pools {
		c.pools[p.Name] = newPoolState(p, c.options.Settings[p.Name], c.now)
	}
	for _, n := range c.nodes {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		c.addToPool(n)
		c.checkCandidate(n, limits, snapshot.LastPodEvent)
		if n.leaving() {
			waiting = append(waiting, n.reschedulablePods...)
		}
		if len(n.stays) == 0 {
			c.candidates = append(c.candidates, n)
		}
	}
	for _, f := range c.pools {
		f.measureHeadroom(c.nodes)
	}
	slices.SortStableFunc(c.candidates, func(a, b *stateNode) int { return cmp.Compare(b.price/b.disruptionCost, a.price/a.disruptionCost) })
	c.simulation = newSimulation(c, snapshot)
	c.simulation.reserve(waiting)
	return nil
}

// gather files the pods under their nodes, and returns those that wait for one. All are sorted.
func (c *consolidator) gather(snapshot *Snapshot) (waiting []*corev1.Pod, err error) {
	byName := make(map[string]*stateNode, len(snapshot.Nodes))
	for i, node := range snapshot.Nodes {
		switch path := field.NewPath("nodes").Index(i); {
		case node == nil:
			return nil, field.Required(path, "the node is nil")
		case node.Name == "":
			return nil, field.Required(path.Child("metadata", "name"), "")
		case byName[node.Name] != nil:
			return nil, field.Duplicate(path.Child("metadata", "name"), node.Name)
		}
		byName[node.Name] = &stateNode{Node: node, machine: -1, disruptionCost: emptyCost}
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
	slices.SortFunc(c.nodes, func(a, b *stateNode) int { return strings.Compare(a.Name, b.Name) })
	for _, n := range c.nodes {
		slices.SortFunc(n.pods, comparePodNames)
	}
	slices.SortFunc(waiting, comparePodNames)
	return waiting, nil
}

func comparePodNames(a, b *corev1.Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// addToPool prices a node, and counts it in its pool's totals.
func (c *consolidator) addToPool(n *stateNode) {
	for _, pod := range n.pods {
		if needsNewPlace(pod) {
			n.reschedulablePods, n.disruptionCost = append(n.reschedulablePods, pod), n.disruptionCost+evictionCost(pod)
		}
	}
	n.poolState = c.pools[n.Labels[provision.PoolLabel]]
	if n.poolState == nil {
		return
	}
	n.lookUpPrice()
	f := n.poolState
	f.price, f.disruptionCost = f.price+n.price, f.disruptionCost+n.disruptionCost
	if n.initialized() {
		f.size++
		if n.leaving() || !n.ready() {
			f.disrupted++
		}
	}
}

func (n *stateNode) lookUpPrice() {
	unknown := func(key, value string) {
		n.unpriced = &reason.Reason{Code: reason.OfferingUnknown, Field: "metadata.labels", Subject: key, Found: value}
	}
	name, _ := provision.StableLabel(n.Labels, corev1.LabelInstanceTypeStable)
	zone, _ := provision.StableLabel(n.Labels, instancetype.ZoneLabel)
	capacityType := n.Labels[instancetype.CapacityTypeLabel]
	t, found := n.poolState.Index.Find(name)
	if !found {
		unknown(corev1.LabelInstanceTypeStable, name)
		return
	}
	n.machine = t
	unknown(instancetype.CapacityTypeLabel, capacityType)
	for _, o := range n.poolState.Index.Offerings(t) {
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

// checkCandidate notes every reason to keep a node that does not depend on where its pods could go.
func (c *consolidator) checkCandidate(n *stateNode, limits *evictionLimits, events map[string]time.Time) {
	f := n.poolState
	switch {
	case f == nil:
		n.keep(&reason.Reason{Code: reason.NodeUnmanaged, Field: "metadata.labels", Subject: provision.PoolLabel, Found: n.Labels[provision.PoolLabel]})
		return
	case n.leaving():
		n.keep(&reason.Reason{Code: reason.NodeLeaving})
		return
	case !n.initialized():
		n.keep(&reason.Reason{Code: reason.NodeNotInitialized, Field: "metadata.labels", Subject: provision.InitializedLabel})
		return
	}
	n.keep(f.off)
	if n.Annotations[doNotDisruptAnnotation] == "true" {
		n.keep(&reason.Reason{Code: reason.DoNotDisrupt, Field: "metadata.annotations", Object: reason.KindNode + "/" + n.Name, Subject: doNotDisruptAnnotation, Found: "true"})
	}
	for _, pod := range n.pods {
		n.keep(limits.blocker(pod))
	}
	if f.wait > 0 {
		until := n.lastEvent(events).Add(f.wait)
		n.settling = c.now.Before(until)
		if n.settling {
			n.keep(&reason.Reason{
				Code: reason.TooRecent, Field: disruptionField + ".consolidateAfter", Object: f.Object(),
				Want: f.settings.ConsolidateAfter, Found: until.UTC().Format(time.RFC3339),
			})
		}
	}
	switch {
	case n.empty() || f.off != nil:
	case f.settings.Policy == whenEmpty:
		pod := n.reschedulablePods[slices.IndexFunc(n.reschedulablePods, func(pod *corev1.Pod) bool { return evictionCost(pod) > 0 })]
		n.keep(&reason.Reason{Code: reason.NodeNotEmpty, Field: disruptionField + ".consolidationPolicy", Object: f.Object(), Found: podText(pod)})
	case n.unpriced != nil && (n.machine < 0 || n.unpriced.Found == ""):
		// With all three labels and a known type, Karpenter goes on at a price of 0.
		n.keep(n.unpriced)
	}
}

func (n *stateNode) lastEvent(events map[string]time.Time) time.Time {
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
func (f *poolState) measureHeadroom(nodes []*stateNode) {
	f.headroom = slices.Clone(f.Remaining.Limits)
	for i := range f.headroom {
		a, used := &f.headroom[i], int64(0)
		for _, n := range nodes {
			if n.poolState == f && !n.leaving() {
				used = amount.Add(used, n.share(a))
			}
		}
		a.Left = min(a.Left, amount.Of(a.Name, f.Limits[a.Name])-used)
	}
}

// headroomWithout returns what the pool's limits leave once the nodes are gone.
func (f *poolState) headroomWithout(nodes []*stateNode) []provision.Limit {
	headroom := slices.Clone(f.headroom)
	for i := range headroom {
		for _, n := range nodes {
			switch a := &headroom[i]; {
			case n.poolState != f:
			case a.Left < 0:
				a.Left += n.share(a)
			default:
				a.Left = amount.Add(a.Left, n.share(a))
			}
		}
	}
	return headroom
}

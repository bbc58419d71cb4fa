package disruption

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
	"github.com/kubematch/kubematch/reason"
)

// stateNode is a node of the snapshot. It points into the caller's objects.
type stateNode struct {
	*corev1.Node
	claim     state.History
	poolState *poolState // nil if it has no known pool
	pods      []*corev1.Pod
	// reschedulablePods are the pods that need a new place, and disruptionCost is Karpenter's cost of draining the node.
	reschedulablePods []*corev1.Pod
	disruptionCost    float64
	price             float64
	// order is the cost of evicting all its pods, times the share of its lifetime that is left. The lowest goes first.
	order float64
	// listed says that the pool's catalog has its type.
	listed bool
	// unpriced says why the price is unknown, if it is.
	unpriced *reason.Reason
	// settling is set while Karpenter moves no pod to it, as its pool's consolidateAfter runs.
	settling bool

	// staged is the node as the simulation has it, in a slot of its cluster.
	staged *corev1.Node
	slot   int

	// movablePods are the reschedulablePods, once the node has been drained.
	movablePods []*movablePod

	stays   []reason.Reason
	removed bool
}

// emptyCost is that of a node with nothing to evict.
const emptyCost = 1

func (n *stateNode) empty() bool { return len(n.reschedulablePods) == 0 }

func (n *stateNode) keep(why *reason.Reason) {
	if why != nil {
		n.stays = append(n.stays, *why)
	}
}

func (n *stateNode) initialized() bool { return n.Labels[provision.InitializedLabel] == "true" }

func (n *stateNode) tainted(key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (n *stateNode) leaving() bool {
	return n.DeletionTimestamp != nil || n.claim.Deleting || n.claim.Terminating || n.tainted(disruptedTaintKey)
}

// rebooting holds until the node is initialized again.
func (n *stateNode) rebooting() bool {
	return n.claim.Rebooting || n.tainted(rebootingTaintKey) || n.claim.Rebooted && !n.initialized()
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
	return n.ready() && !n.leaving() && !n.rebooting() && (!managed || n.initialized())
}

// addToPool prices a node, and counts it in its pool's totals.
func (c *consolidator) addToPool(n *stateNode) {
	for _, pod := range n.pods {
		n.order += evictionCost(pod)
		if needsNewPlace(pod) {
			n.reschedulablePods, n.disruptionCost = append(n.reschedulablePods, pod), n.disruptionCost+max(evictionCost(pod), 0)
		}
	}
	n.poolState = c.pools[n.Labels[provision.PoolLabel]]
	if n.poolState == nil {
		return
	}
	n.lookUpPrice()
	n.order *= n.lifetimeLeft(c.now)
	pool := n.poolState
	pool.price, pool.disruptionCost = pool.price+n.price, pool.disruptionCost+n.disruptionCost
	if (n.initialized() || n.rebooting()) && !n.claim.Terminating {
		pool.size++
		if n.leaving() || n.rebooting() || !n.ready() {
			pool.disrupted++
		}
	}
}

// lifetimeLeft is 1 for a node that never expires, or whose age is unknown.
func (n *stateNode) lifetimeLeft(now time.Time) float64 {
	created := cmp.Or(n.claim.Created, n.CreationTimestamp.Time)
	lifetime, err := time.ParseDuration(cmp.Or(n.claim.ExpireAfter, n.poolState.settings.ExpireAfter, state.DefaultExpireAfter))
	if err != nil || lifetime <= 0 || created.IsZero() {
		return 1
	}
	return min(max(1-now.Sub(created).Seconds()/lifetime.Seconds(), 0), 1)
}

func (n *stateNode) lookUpPrice() {
	unknown := func(key, value string) {
		n.unpriced = &reason.Reason{Code: reason.OfferingUnknown, Field: "metadata.labels", Subject: key, Found: value}
	}
	name, _ := provision.StableLabel(n.Labels, corev1.LabelInstanceTypeStable)
	zone, _ := provision.StableLabel(n.Labels, instancetype.ZoneLabel)
	capacityType := n.Labels[instancetype.CapacityTypeLabel]
	t, found := n.poolState.Index.Find(name)
	if !found || n.poolState.NoCatalog {
		unknown(corev1.LabelInstanceTypeStable, name)
		return
	}
	n.listed = true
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
	pool := n.poolState
	switch {
	case pool == nil:
		n.keep(&reason.Reason{Code: reason.NodeUnmanaged, Field: "metadata.labels", Subject: provision.PoolLabel, Found: n.Labels[provision.PoolLabel]})
		return
	case n.leaving():
		n.keep(&reason.Reason{Code: reason.NodeLeaving})
		return
	case n.rebooting():
		n.keep(&reason.Reason{Code: reason.NodeRebooting})
		return
	case !n.initialized():
		n.keep(&reason.Reason{Code: reason.NodeNotInitialized, Field: "metadata.labels", Subject: provision.InitializedLabel})
		return
	}
	n.keep(pool.off)
	if n.Annotations[doNotDisruptAnnotation] == "true" {
		n.keep(&reason.Reason{Code: reason.DoNotDisrupt, Field: "metadata.annotations", Object: reason.KindNode + "/" + n.Name, Subject: doNotDisruptAnnotation, Found: "true"})
	}
	for _, pod := range n.pods {
		n.keep(limits.blocker(pod))
	}
	if pool.wait > 0 {
		until := n.lastEvent(events).Add(pool.wait)
		if c.now.Before(until) {
			n.settling = pool.Skipped == nil // Karpenter's scheduler sees no other pool
			n.keep(&reason.Reason{
				Code: reason.TooRecent, Field: disruptionField + ".consolidateAfter", Object: pool.Object(),
				Want: pool.settings.ConsolidateAfter, Found: until.UTC().Format(time.RFC3339),
			})
		}
	}
	switch {
	case n.empty() || pool.off != nil:
	case pool.settings.Policy == whenEmpty:
		n.keep(&reason.Reason{Code: reason.NodeNotEmpty, Field: disruptionField + ".consolidationPolicy", Object: pool.Object(), Found: podText(n.reschedulablePods[0])})
	case pool.NoCatalog && pool.settings.Policy != balanced: // deleting a node saves money, whatever it costs
	case n.unpriced != nil && (!n.listed || n.unpriced.Found == ""):
		// With all three labels and a known type, Karpenter goes on at a price of 0.
		n.keep(n.unpriced)
	}
}

func (n *stateNode) lastEvent(events map[string]time.Time) time.Time {
	last := cmp.Or(events[n.Name], n.claim.LastPodEvent)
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

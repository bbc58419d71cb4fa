package pack

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
)

// readCluster adds the machines in flight to the cluster, and counts them against what is left to buy.
func (c *call) readCluster(starting []*state.Machine, inFlight []InFlight) error {
	c.base, c.existing = c.provisioner.Cluster(), map[string]bool{}
	nodes := c.base.Nodes()
	for _, name := range nodes {
		c.existing[name] = false
	}
	var late []string
	for _, m := range starting {
		c.existing[m.Name], late = true, append(late, m.Name)
		c.base.SetNode(m.Daemons.WithheldFrom(m.Ready))
	}
	for _, pod := range c.pods {
		if pod.Spec.NodeName == "" && pod.Status.NominatedNodeName != "" { // it must not stand in its own way
			c.base.DeletePod(pod.Namespace, pod.Name)
		}
	}
	c.start = capacity{remaining: map[*provision.Pool]provision.Remaining{}, reservations: c.provisioner.Reservations}
	for _, pool := range c.provisioner.Pools {
		c.start.remaining[pool] = pool.Remaining
	}
	for i, claim := range inFlight {
		if c.isExisting(claim.Node.Name) {
			return field.Duplicate(field.NewPath("inFlight").Index(i).Child("name"), claim.Node.Name)
		}
		c.addInFlight(claim)
		late = append(late, claim.Node.Name)
	}
	nodes = append(slices.DeleteFunc(nodes, func(name string) bool { return c.existing[name] }), late...)
	c.nodeOrder, c.hasNodes = framework.NewOrder(nodes), len(nodes) > 0
	return c.ctx.Err()
}

func (c *call) addInFlight(claim InFlight) {
	node := claim.Node.Name
	c.existing[node] = true
	c.start.take(claim.Pool, claim.Pool.CapacityOf(claim.Node), claim.Reservation)
	c.base.SetNode(claim.Node)
	pods := slices.Clone(claim.Pods)
	for _, d := range claim.Pool.OverheadOf(claim.Type).Daemons {
		pods = append(pods, d.Pod)
	}
	for i, pod := range pods {
		c.base.Bind(assumedPod(pod, pod.Name+madeUp+node+"-"+strconv.Itoa(i)), node)
	}
}

func (c *call) isExisting(node string) bool {
	_, exists := c.existing[node]
	return exists
}

// madeUp is in the names that Pack makes up, as it is in no real name.
const madeUp = "#"

// assumedPod returns a shallow copy of a pod under another name.
func assumedPod(pod *corev1.Pod, name string) *corev1.Pod {
	assumed := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	assumed.Name, assumed.Status.ResourceClaimStatuses = name, pod.Status.ResourceClaimStatuses
	return assumed
}

// capacity is what is left to buy.
type capacity struct {
	remaining    map[*provision.Pool]provision.Remaining
	reservations provision.Reservations
}

func (c capacity) clone() capacity { return capacity{maps.Clone(c.remaining), c.reservations} }

// take counts one machine, and reports whether that took the last slot of its reservation.
func (c *capacity) take(pool *provision.Pool, used provision.Resources, reservation string) (ranOut bool) {
	c.remaining[pool] = c.remaining[pool].Less(used)
	c.reservations = c.reservations.Add(reservation, -1)
	if free, known := c.reservations[reservation]; !known || free > 0 {
		return false
	}
	for other, remaining := range c.remaining {
		c.remaining[other] = c.reservations.Apply(other, remaining)
	}
	return true
}

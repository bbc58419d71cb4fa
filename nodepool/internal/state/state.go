// Package state is what Karpenter knows of the machines that exist or are ordered: how much of each
// pool's limits they use, which are still starting, and which daemons they show.
package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
)

// NodeClaim is the part of a karpenter.sh/v1 NodeClaim that tells what its node will be.
type NodeClaim struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Taints        []corev1.Taint `json:"taints"`
		StartupTaints []corev1.Taint `json:"startupTaints"`
		ExpireAfter   string         `json:"expireAfter"`
	} `json:"spec"`
	Status struct {
		NodeName    string              `json:"nodeName"`
		ProviderID  string              `json:"providerID"`
		ImageID     string              `json:"imageID"`
		Capacity    corev1.ResourceList `json:"capacity"`
		Allocatable corev1.ResourceList `json:"allocatable"`
		Conditions  []metav1.Condition  `json:"conditions"`

		LastPodEventTime metav1.Time `json:"lastPodEventTime"`
	} `json:"status"`
}

// Objects are those of a cluster. Nothing here changes or keeps them.
type Objects struct {
	Nodes  []*corev1.Node
	Claims []*NodeClaim
	// DaemonPods are the pods that DaemonSets own.
	DaemonPods []*corev1.Pod
	// Classes are the node classes and the overlays.
	Classes []runtime.Object
}

// Images returns the ID of the image that each node was launched with, by the node's name.
func (o *Objects) Images() map[string]string {
	images := map[string]string{}
	for _, claim := range o.Claims {
		images[claim.Status.NodeName] = claim.Status.ImageID
	}
	return images
}

// Machine is a node of a pool, or a NodeClaim whose node has not joined. It is immutable.
type Machine struct {
	Name, Pool string
	// Capacity is what it uses of its pool's limits.
	Capacity provision.Resources
	// Ready is set while it is starting. It is the node as it will be.
	Ready *corev1.Node
	// Daemons is the room that is kept on a starting node for the daemons that are yet to come.
	Daemons provision.Resources
}

// Machines returns those of the provisioner's pools that are not being deleted.
func (o *Objects) Machines(p *provision.Provisioner) (all []*Machine) {
	claims := map[string]*NodeClaim{} // by the name of its node, and by provider ID
	for _, claim := range o.Claims {
		claims[claim.Status.NodeName], claims[claim.Status.ProviderID] = claim, claim
	}
	delete(claims, "")
	running := map[string]provision.Resources{}
	for _, pod := range o.DaemonPods {
		running[pod.Spec.NodeName] = running[pod.Spec.NodeName].Add(p.RequestsOf(pod))
	}
	add := func(node *corev1.Node, claim *NodeClaim) {
		if m := newMachine(p, node, claim, running[node.Name]); m != nil {
			all = append(all, m)
		}
	}
	joined := map[*NodeClaim]bool{}
	for _, node := range o.Nodes {
		claim := cmp.Or(claims[node.Spec.ProviderID], claims[node.Name], new(NodeClaim))
		joined[claim] = true
		add(node, claim)
	}
	for _, claim := range o.Claims {
		// One that was initialized is not on its way: its node is lost, or was not given.
		if !joined[claim] && !meta.IsStatusConditionTrue(claim.Status.Conditions, "Initialized") {
			add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(claim.Status.NodeName, claim.Name)}}, claim)
		}
	}
	return all
}

func newMachine(p *provision.Provisioner, node *corev1.Node, claim *NodeClaim, daemons provision.Resources) *Machine {
	pool := p.Pool(cmp.Or(node.Labels[provision.PoolLabel], claim.Labels[provision.PoolLabel]))
	if pool == nil || node.DeletionTimestamp != nil || claim.DeletionTimestamp != nil {
		return nil
	}
	m := &Machine{Name: node.Name, Pool: pool.Name}
	if node.Labels[provision.InitializedLabel] != "true" {
		node = onceReady(pool, node, claim)
		m.Ready, m.Daemons = node, pool.DaemonsToCome(node, daemons)
	}
	m.Capacity = pool.CapacityOf(node)
	return m
}

// onceReady returns a starting node as Karpenter expects it to become.
func onceReady(pool *provision.Pool, node *corev1.Node, claim *NodeClaim) *corev1.Node {
	ready := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
	ready.Name, ready.Labels = node.Name, map[string]string{corev1.LabelHostname: node.Name}
	maps.Copy(ready.Labels, claim.Labels)
	maps.Copy(ready.Labels, node.Labels)
	ready.Labels[provision.RegisteredLabel], ready.Labels[provision.InitializedLabel] = "true", "true"

	taints, startup := node.Spec.Taints, claim.Spec.StartupTaints
	switch {
	case claim.Name == "":
		startup = pool.StartupTaints
	case node.Labels[provision.RegisteredLabel] != "true":
		taints = claim.Spec.Taints
	}
	ready.Spec.Unschedulable = node.Spec.Unschedulable
	for _, t := range taints {
		if !willGo(t, startup) {
			ready.Spec.Taints = append(ready.Spec.Taints, *t.DeepCopy())
		}
	}
	ready.Status.Capacity = filledIn(node.Status.Capacity, claim.Status.Capacity)
	ready.Status.Allocatable = filledIn(node.Status.Allocatable, claim.Status.Allocatable)
	return ready
}

// willGo reports whether a starting node loses a taint once it is ready.
func willGo(t corev1.Taint, startup []corev1.Taint) bool {
	return isEphemeral(t) || slices.ContainsFunc(startup, func(s corev1.Taint) bool { return s.MatchTaint(&t) })
}

// isEphemeral reports whether a taint is one that every node may have until it is ready.
func isEphemeral(t corev1.Taint) bool {
	switch t.Key {
	case corev1.TaintNodeNotReady, "node.cloudprovider.kubernetes.io/uninitialized", provision.Group + "/unregistered", provision.Group + "/rebooting":
		return true
	case corev1.TaintNodeUnreachable:
		return t.Effect == corev1.TaintEffectNoSchedule
	}
	return strings.HasPrefix(t.Key, "readiness.k8s.io/")
}

// filledIn takes from the claim what a kubelet has not reported yet, such as its devices.
func filledIn(reported, claimed corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	for _, list := range []corev1.ResourceList{claimed, reported} {
		for name, q := range list {
			if !q.IsZero() {
				all[name] = amount.Tame(q)
			}
		}
	}
	return all
}

package nodepool

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/machines"
)

// Claim is one machine to buy, and the pods that it is for.
type Claim struct {
	// Name is the pool's and a number. No other claim or node of the plan has it.
	Name         string                `json:"name"`
	Pool         string                `json:"pool"`
	InstanceType string                `json:"instanceType"`
	Offering     instancetype.Offering `json:"offering"`
	Pods         []*corev1.Pod         `json:"pods"`
	// Candidates holds InstanceType and the types to fall back on. Each has room for the pods,
	// suits them, and was within the pool's limits when this claim's turn came.
	Candidates instancetype.Candidates `json:"candidates"`
	// Requirements and Requests are those of the NodeClaim, less its list of types. Requests
	// includes what daemons take of InstanceType.
	Requirements []Requirement       `json:"requirements"`
	Requests     corev1.ResourceList `json:"requests"`
}

// Node returns the node that a claim becomes, before any pod or daemon runs on it: its name, labels,
// taints, capacity and allocatable. Where the requirements leave the value of one of the pool's own
// labels open, it takes the first. The error is for a pool or type that the planner lacks.
func (p *Planner) Node(claim Claim) (*corev1.Node, error) {
	owner, t, err := p.resolveClaim(&claim, nil)
	if err != nil {
		return nil, err
	}
	return owner.nodeFor(&claim, t), nil
}

func (p *Planner) resolveClaim(claim *Claim, path *field.Path) (owner *pool, t int, err error) {
	if owner = p.pool(claim.Pool); owner == nil {
		return nil, 0, field.NotFound(path.Child("pool"), claim.Pool)
	}
	t, found := owner.index.Find(claim.InstanceType)
	if !found {
		return nil, 0, field.NotFound(path.Child("instanceType"), claim.InstanceType)
	}
	return owner, t, nil
}

func (p *pool) nodeFor(claim *Claim, t int) *corev1.Node {
	rules := make([]rule, len(claim.Requirements))
	for i, r := range claim.Requirements {
		rules[i].Clause = r.clause()
	}
	machine := p.index.Machine(t)
	return &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: claim.Name, Labels: p.labelsFor(claim.Name, t, claim.Offering, rules)},
		Spec:       corev1.NodeSpec{Taints: cloneTaints(p.taints())},
		Status:     corev1.NodeStatus{Capacity: machine.Capacity.DeepCopy(), Allocatable: machine.Allocatable.DeepCopy()},
	}
}

func (p *pool) labelsFor(name string, t int, offering instancetype.Offering, rules []rule) map[string]string {
	labels := p.index.NodeLabels(t, (*machines.Offering)(&offering))
	for _, r := range slices.Concat(p.rules, rules) {
		if p.index.Decides(r.Key) {
			continue
		}
		c := p.ownLabel(r.Key, rules)
		if value, found := c.Example(); found && !c.Absent {
			labels[r.Key] = value
		}
	}
	if name != "" {
		labels[corev1.LabelHostname] = name
	}
	for deprecated, stable := range stableKeys {
		if value, present := labels[stable]; present {
			labels[deprecated] = value
		}
	}
	return labels
}

package provision

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/reason"
)

// The fields of a pool that hold its requirements and name its node class.
const (
	RequirementsField = "spec.template.spec.requirements"
	ClassField        = "spec.template.spec.nodeClassRef"
)

// Spec is what provisioning reads of a NodePool. A pool keeps it, and nothing changes it.
type Spec struct {
	Name   string
	Weight int32
	// Index is that of the pool's view of its catalog, or [UnknownTypes].
	Index *machines.Index
	// Skipped says why the pool launches nothing, if that is so.
	Skipped               *reason.Reason
	Expressions           []Expression
	Labels                map[string]string
	NodeClass             *NodeClassRef
	Taints, StartupTaints []corev1.Taint
	// Used is the capacity of the pool's nodes, which counts against Limits.
	Limits corev1.ResourceList
	Used   Resources
	// NotChecked lists what every answer about the pool leaves out.
	NotChecked []reason.Reason
	// Choices are the labels that the pool's provider gives to a pod that asks, and their values.
	Choices map[string]constraint.Constraint
	// ClassGiven says that the node class has shaped the types, and ClassMissing that it could have.
	ClassGiven, ClassMissing bool
	// SetsMaxPods says that the class does.
	SetsMaxPods bool
}

// UnknownTypes stands in for a catalog. Its one type has what any machine has beyond the requests of
// its pods: some cpu and memory, as none is allocatable in full.
var UnknownTypes = machines.New([]machines.Machine{{Capacity: corev1.ResourceList{
	corev1.ResourceCPU: resource.MustParse("1m"), corev1.ResourceMemory: resource.MustParse("1"),
}}}).WithOfferings([][]machines.Offering{{{PriceUnknown: true, Available: true}}})

// NodeClassRef names the cloud provider's settings for a pool.
type NodeClassRef struct{ Group, Kind, Name string }

// Pool is a NodePool, compiled against its catalog and the daemons. It is immutable.
type Pool struct {
	Spec
	*Settings
	// NoCatalog says that the pool's types are unknown, and one stands for them all.
	NoCatalog bool
	// Requirements are its Expressions, then its Labels, then the labels that Karpenter adds.
	Requirements []Requirement
	MinValues    []MinValues
	// Allowed is what Requirements leave of the types on sale, and Remaining what its limits leave.
	Allowed   machines.Selection
	Remaining Remaining
	// Preferred, if set, holds the types that its provider launches while any of them would do.
	Preferred postings.Bits

	// own says what the labels may be that the catalog does not decide. Nodes have no others.
	own map[string]constraint.Constraint
	// overheads divide the types by the daemons that they run.
	overheads []Overhead
	// unusedLimits is what the limits leave to a pool without nodes.
	unusedLimits []Limit
}

// NewPool compiles a pool, by its own rules alone if its index is [UnknownTypes]. An invalid requirement allows nothing.
func NewPool(spec Spec, settings *Settings) *Pool {
	p := &Pool{Spec: spec, Settings: settings, NoCatalog: spec.Index == UnknownTypes, Allowed: spec.Index.All(), own: map[string]constraint.Constraint{}}
	p.compileRequirements()
	for _, key := range CommonLabels {
		if !p.Decides(key) {
			p.own[key] = constraint.Constraint{Complement: true}
		}
	}
	for key, values := range p.Choices {
		if !p.Decides(key) {
			p.own[key] = values
		}
	}
	for i := range p.Requirements {
		switch r := &p.Requirements[i]; {
		case p.Decides(r.Key):
			p.Allowed.Keep(r.Clause)
		case p.mentions(r.Key):
			p.own[r.Key] = constraint.Intersect(p.own[r.Key], r.Constraint)
		default:
			p.own[r.Key] = r.Constraint
		}
	}
	for _, c := range p.own {
		if c.Empty() {
			clear(p.Allowed.Types())
		}
	}
	p.Allowed.KeepAvailable()
	if p.NodeClass != nil && p.NodeClass.Group == machines.AWSDomain && len(p.MinValues) == 0 {
		p.Preferred = p.Index.Ordinary()
	}
	p.addDaemons()
	p.compileLimits()
	p.Remaining = p.RemainingAfter(spec.Used)
	return p
}

func (p *Pool) compileRequirements() {
	added := map[string]string{PoolLabel: p.Name, RegisteredLabel: "true", InitializedLabel: "true"}
	if ref := p.NodeClass; ref != nil {
		added[ref.Group+"/"+strings.ToLower(ref.Kind)] = ref.Name
	}
	p.Requirements = append(Compile(p.Expressions, RequirementsField), labelRequirements(p.Labels, "spec.template.metadata.labels")...)
	for _, r := range labelRequirements(added, "metadata.name") {
		r.Name = ""
		p.Requirements = append(p.Requirements, r)
	}
	for i, e := range p.Expressions {
		if e.MinValues != nil {
			p.MinValues = append(p.MinValues, MinValues{&p.Requirements[i], *e.MinValues})
		}
	}
}

// Written returns the requirements that stand in the NodePool: its expressions, then its labels.
func (p *Pool) Written() []Requirement { return p.Requirements[:len(p.Expressions)+len(p.Labels)] }

// Object names the pool as a reason does.
func (p *Pool) Object() string { return reason.KindNodePool + "/" + p.Name }

// Node returns the node that a type and an offering become under more requirements, before any pod
// or daemon runs on it. Where one of the pool's own labels is left open, it takes the first value.
// A label that only an unknown machine could settle is left out.
func (p *Pool) Node(name string, t int, offering *machines.Offering, more []Requirement) *corev1.Node {
	labels := p.Index.NodeLabels(t, offering)
	if p.NoCatalog {
		delete(labels, corev1.LabelInstanceTypeStable)
	}
	for _, r := range slices.Concat(p.Requirements, more) {
		if p.Decides(r.Key) {
			continue
		}
		c := p.OwnLabel(r.Key, more)
		if value, found := c.Example(); found && !c.Absent && (!c.Complement || !p.LeftToMachine(r.Key)) {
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
	machine := p.Index.Machine(t)
	shared := corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.NodeSpec{Taints: p.Taints},
		Status:     corev1.NodeStatus{Capacity: machine.Capacity, Allocatable: machine.Allocatable},
	}
	node := shared.DeepCopy()
	node.Labels = labels
	return node
}

// SizeUnknown gives the node of an unknown machine just the room for some requests, which include its
// daemons'. Several such nodes may turn out to be one machine, so its capacity, which counts against
// the limits, has only what its other pods request.
func (p *Pool) SizeUnknown(node *corev1.Node, requests Resources) {
	node.Status.Allocatable = requests.List()
	node.Status.Capacity = requests.Less(p.OverheadOf(0).Requests).List()
	node.Status.Capacity[ResourceNodes] = resource.Quantity{}
}

// Package framework is what a scheduling rule is, and what runs the rules. It names none of them.
//
// As in kube-scheduler, a rule is a [Plugin], and one attempt to place a pod is a [Cycle]. Unlike
// there, a filter works on a set of nodes at once, one bit each. A rule needs only the methods of
// Plugin and [Filter] to be obeyed by every question. The other interfaces in this file add to what
// it can do, or make it faster.
//
// Nothing here locks. Any number of cycles may read one [State] at once, so a plugin changes only in
// the hooks that say so.
package framework

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/reason"
)

// Registration adds a plugin to the scheduler.
type Registration struct {
	// Name is the one that a profile uses.
	Name string
	New  func(config *Config) Plugin
	// Weight is the default weight of its score.
	Weight int64
	// Kubelet runs its filter also for a pod that names its node, which no scheduler sees.
	Kubelet bool
	// PreEnqueue puts it at that extension point, and not at filter.
	PreEnqueue bool
	// NoFilter spares each cycle the call of a PreFilter that always returns nil.
	NoFilter bool
	// NeedsPreFilter says that the scheduler fails if a profile has its filter without its preFilter.
	NeedsPreFilter bool
	// InProvision says that nodepool's package provision has its own form of the rule. Every other filter
	// is asked about the nodes that would be bought: see [View.NewNodeFilter].
	InProvision bool
}

// Plugin is one rule in one cluster. It owns whatever index it needs.
type Plugin interface {
	// AppendKey appends all that the rule reads of a pod, beside its namespace and labels.
	AppendKey(key []byte, pod *corev1.Pod) []byte
	// PreFilter returns the filter for the cycle's pod, or nil if every node would pass. It may also
	// call [Cycle.Reject], [Cycle.Abort] or [Cycle.NotChecked]. Under [Profile.NewNodes], "every node"
	// includes those that the cluster does not have.
	PreFilter(c *Cycle) Filter
}

// What a [Plugin] may also be. The Index, Set, Delete and Reserve methods may write to it.
type (
	// A Forker has an index. Fork returns a copy to write to, in constant time: see package cow.
	Forker interface {
		Fork() Plugin
	}

	// A Scorer says how well each of the feasible nodes suits the pod, from 0 to [MaxScore]. The scores start
	// at 0. It can raise those of whole sets of nodes, or give each its own with [Tiers.SetEach].
	Scorer interface {
		ScoreNodes(c *Cycle, scores *Tiers) error
	}
	// A NodeScorer is a faster Scorer, whose score for a node depends on no other. So it is asked only about the
	// nodes that can still be the best. PreScore returns the zero value if all score 0.
	NodeScorer interface {
		PreScore(c *Cycle) NodeScore
	}
	// A NodeReader keeps more of a node than [NodeInfo] does: see [NodeData]. given is the object as
	// the caller set it, for package newer, and stored is the node as it was, or empty. The result must never
	// change, and is nil for most nodes.
	NodeReader interface {
		ReadNode(node *corev1.Node, given runtime.Object, stored *NodeInfo) (data any, err error)
	}
	// A PodReader is the same for a pod: see [PodData]. Package fit lists the fields of an Unstructured pod
	// or node that no reader gets.
	PodReader interface {
		ReadPod(pod *corev1.Pod) (data any)
	}
	// A NodeIndexer is told when a node takes its slot, with its pods, and before it leaves it. A node
	// that changes, or moves to another slot, leaves and comes again.
	NodeIndexer interface {
		Forker
		IndexNode(n *NodeInfo, present bool)
	}
	// A PodIndexer is told after a pod, bound or nominated, has come to a node or left it. The node
	// may have [NoSlot]. A pod that changes leaves and comes again. For a pod of which no [PodReader] kept
	// anything, see also [Cycle.Own].
	PodIndexer interface {
		Forker
		IndexPod(p *PodInfo, n *NodeInfo, present bool)
	}
	// An ObjectIndexer reads objects of other kinds. It gets them as the caller set them, typed or
	// Unstructured, and keeps no reference into them.
	ObjectIndexer interface {
		Forker
		Kinds() []schema.GroupKind
		Set(kind schema.GroupKind, object runtime.Object) error
		Delete(kind schema.GroupKind, namespace, name string)
	}
	// A Configurable plugin reads its arguments in a profile, given as JSON: see [Args].
	Configurable interface {
		ReadArgs(text []byte, path *field.Path) (args any, err error)
	}
	// A ResourceProvider serves some extended resources on the nodes that have none allocatable.
	ResourceProvider interface {
		Provides(name corev1.ResourceName) bool
		// Provided returns how much of it there is on a node, and how much is in use.
		Provided(c *Cycle, name corev1.ResourceName, n *NodeInfo) (allocatable, used int64)
	}
	// A Reserver takes what a pod needs on the node that it is bound to, if PreFilter has returned a
	// filter. The node need not pass it. The result, which may be nil, stays with the pod through updates
	// for as long as it is on that node, so that IndexPod can give it back: see [Reserved].
	Reserver interface {
		PodIndexer
		Reserve(c *Cycle, n *NodeInfo) any
	}

	// A Selective plugin can tell from a pod alone that PreFilter would do nothing, and that all nodes would
	// score 0. That spares Bind and the questions about new nodes a cycle.
	Selective interface {
		Concerns(pod *corev1.Pod) bool
	}

	// An ObjectFixer proposes changes to the objects that it reads, for a pod that is refused as a whole. It
	// need not be sure: each is checked.
	ObjectFixer interface {
		FixObjects(c *Cycle) []ObjectFix
	}

	// An Auditor says what its rule means for a pod that already runs on a node.
	Auditor interface {
		Audit(c *Cycle, n *NodeInfo, a *Audit)
	}
)

// NodeScore is a [NodeScorer]'s score for one pod.
type NodeScore struct {
	Of func(*NodeInfo) int64
	// Most is a score that no node exceeds.
	Most int64
	// ReadsScalars says that Of reads more of a node than its standard resources.
	ReadsScalars bool
	// Prune may be nil. It removes nodes that are sure to score less than some positive value.
	Prune func(nodes postings.Bits, least int64)
}

// Filter is a plugin's filter for one pod. See [NewCycleState] for one that does not allocate.
type Filter interface {
	// FilterNode calls [Cycle.Fail] for each way in which the node fails. The node may be a copy
	// with pods added or removed.
	FilterNode(c *Cycle, n *NodeInfo)
	// Reasons words one of those failures.
	Reasons(c *Cycle, n *NodeInfo, f Failure) []reason.Reason
}

// What a [Filter] may also be.
type (
	// A SetFilter removes the failing nodes from a set, and calls [Cycle.Tally] after each status.
	SetFilter interface {
		FilterNodes(c *Cycle, nodes postings.Bits)
	}
	// A PodTracker counts pods beyond those of the node that it is asked about. It is told when a pod
	// is added to a node on paper, with a sign of 1, or removed, with -1. Each change is undone
	// before another node is tried.
	PodTracker interface {
		AddPod(c *Cycle, p *PodInfo, n *NodeInfo, sign int)
	}
	// A Limiter knows how many copies of the pod it allows on a node, whatever the other nodes get.
	Limiter interface {
		Room(c *Cycle, n *NodeInfo) int
	}
	// A CopyTracker relates copies of the pod on different nodes. AddCopy counts one, and returns each
	// [Failure.Index] that may have stopped failing. Copies are bound one by one for a filter that is
	// neither this, nor a Limiter, nor [NodeOnly].
	CopyTracker interface {
		AddCopy(c *Cycle, n *NodeInfo) (reopened []int)
	}
	// A Fixer edits the draft so that its failures on a node go away, or leaves it as it is. It need not
	// be sure: the result is checked.
	Fixer interface {
		Fix(c *Cycle, n *NodeInfo, failures []Failure, d *FixDraft)
	}
)

// NodeOnly is embedded in a filter whose answer no other pod can change.
type NodeOnly struct{}

func (NodeOnly) nodeOnly() {}

// IsNodeOnly reports whether a filter embeds [NodeOnly].
func IsNodeOnly(f Filter) bool {
	_, is := f.(interface{ nodeOnly() })
	return is
}

const (
	// MaxScore is the score of the best node.
	MaxScore = 100
	// Unlimited is the room that a [Limiter] has for a pod that uses up nothing.
	Unlimited = math.MaxInt32
)

// Status is one entry of the scheduler's message. It never changes.
type Status struct {
	Code     reason.Code
	Resource corev1.ResourceName
	Text     string
	// Order sorts the statuses of one filter.
	Order int
	// Cumulative statuses are all reported if the first failure has one. Otherwise only that is.
	Cumulative bool
	// Specific says that nodes need different fixes if their reasons differ in what was found.
	Specific bool
}

// Failure is one way in which a node fails a filter.
type Failure struct {
	*Status
	// Index is the filter's own, such as the position of the term at fault.
	Index int
	// Want is how much the pod requests of the status's Resource, if that has one, and Free how much there is.
	Want, Free int64
	// Resolvable says that preemption tries to help.
	Resolvable bool
	// Domain, from a [CopyTracker], says that the failure may be lifted, and that until then it holds
	// for all nodes with this label.
	Domain *postings.Label
	// Filter is set by [Cycle.Fail].
	Filter Filter
}

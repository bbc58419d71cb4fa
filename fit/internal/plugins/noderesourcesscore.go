package plugins

import (
	"cmp"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit/internal/plugins/helper"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/release"
)

// The scoring strategies of NodeResourcesFit.
const (
	leastAllocated           = "LeastAllocated"
	mostAllocated            = "MostAllocated"
	requestedToCapacityRatio = "RequestedToCapacityRatio"
)

type fitArgs struct {
	object.Document
	IgnoredResources      []string         `json:"ignoredResources"`
	IgnoredResourceGroups []string         `json:"ignoredResourceGroups"`
	ScoringStrategy       *scoringStrategy `json:"scoringStrategy"`
}

type scoringStrategy struct {
	Type      string          `json:"type"`
	Resources resourceWeights `json:"resources"`
	Ratio     *struct {
		Shape helper.FunctionShape `json:"shape"`
	} `json:"requestedToCapacityRatio"`
}

var defaultStrategy = scoringStrategy{Type: leastAllocated}

type resourceWeights []struct {
	Name   corev1.ResourceName `json:"name"`
	Weight int64               `json:"weight"`
}

var defaultWeights = resourceWeights{{Name: corev1.ResourceCPU}, {Name: corev1.ResourceMemory}}

func (*nodeResourcesFit) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args fitArgs, path *field.Path) (errs field.ErrorList) {
		for i, name := range args.IgnoredResources {
			errs = append(errs, metav1validation.ValidateLabelName(name, path.Child("ignoredResources").Index(i))...)
		}
		for i, group := range args.IgnoredResourceGroups {
			at := path.Child("ignoredResourceGroups").Index(i)
			if strings.Contains(group, "/") {
				errs = append(errs, field.Invalid(at, group, "must be the part of a resource's name before the slash"))
			}
			errs = append(errs, metav1validation.ValidateLabelName(group, at)...)
		}
		if args.ScoringStrategy != nil {
			errs = append(errs, args.ScoringStrategy.validate(path.Child("scoringStrategy"))...)
		}
		return errs
	})
}

func (s *scoringStrategy) validate(path *field.Path) (errs field.ErrorList) {
	if types := []string{leastAllocated, mostAllocated, requestedToCapacityRatio}; !slices.Contains(types, s.Type) {
		errs = append(errs, field.NotSupported(path.Child("type"), s.Type, types))
	}
	for i, r := range s.Resources {
		errs = append(errs, helper.CheckRange(path.Child("resources").Index(i).Child("weight"), cmp.Or(r.Weight, 1), 1, 100)...)
	}
	switch ratio := path.Child("requestedToCapacityRatio"); {
	case s.Type != requestedToCapacityRatio:
	case s.Ratio == nil:
		errs = append(errs, field.Required(ratio, "the type "+requestedToCapacityRatio+" needs it"))
	default:
		errs = append(errs, s.Ratio.Shape.Validate(ratio.Child("shape"))...)
	}
	return errs
}

// scoredResource is one resource of a score, and how much of it the pod asks for.
type scoredResource struct {
	name         corev1.ResourceName
	weight, want int64
	standard     int // its position, or -1
	// assumed is true where containers without a request count as having a small one.
	assumed  bool
	provider framework.ResourceProvider
}

// scoredResources leaves out the scalars that the pod does not ask for.
func scoredResources(c *framework.Cycle, weights resourceWeights, d *demand.Demand, assume bool) (scored []scoredResource) {
	if len(weights) == 0 {
		weights = defaultWeights
	}
	scored = make([]scoredResource, 0, len(weights))
	for _, w := range weights {
		r := scoredResource{name: w.Name, weight: cmp.Or(w.Weight, 1), want: d.Of(w.Name)}
		r.standard = slices.IndexFunc(statusStandard[:], func(s *framework.Status) bool { return s.Resource == w.Name })
		if assume && (r.standard == demand.CPU || r.standard == demand.Memory) {
			r.assumed, r.want = true, d.Scored[r.standard]
		}
		if r.standard < 0 {
			r.provider = c.ProviderOf(r.name)
		}
		if r.standard >= 0 || r.want > 0 {
			scored = append(scored, r)
		}
	}
	return scored
}

func hasScalar(scored []scoredResource) bool {
	return slices.ContainsFunc(scored, func(r scoredResource) bool { return r.standard < 0 })
}

// on returns how much a node has, and how much of that is in use without the pod.
func (r *scoredResource) on(c *framework.Cycle, n *framework.NodeInfo) (allocatable, used int64) {
	switch {
	case r.assumed:
		return n.Standard[r.standard].Allocatable, n.Scored[r.standard].Value()
	case r.standard >= 0:
		return n.Standard[r.standard].Allocatable, n.Standard[r.standard].Requested.Value()
	}
	has := n.Scalar(r.name)
	if has.Allocatable == 0 && r.provider != nil {
		return r.provider.Provided(c, r.name, n)
	}
	return has.Allocatable, has.Requested.Value()
}

// scoredRequests is the pod's demand for NodeResourcesFit, whose score leaves out the pod-level requests
// of the incoming pod, though not those of the pods on the node.
func scoredRequests(pod *corev1.Pod, d *demand.Demand) demand.Demand {
	if pod.Spec.Resources == nil {
		return *d
	}
	plain := &corev1.Pod{Spec: pod.Spec}
	plain.Spec.Resources = nil
	return demand.Pending(plain, release.Release{})
}

// idleScore is a node's score under the default strategy for a pod that asks for nothing. No pod scores more.
func idleScore(n *framework.NodeInfo) int64 {
	var total, count int64
	for i, used := range n.Scored {
		if allocatable := n.Standard[i].Allocatable; allocatable > 0 {
			total, count = total+helper.Percent(allocatable-min(used.Value(), allocatable), allocatable), count+1
		}
	}
	return total / max(count, 1)
}

// weighsAsDefault reports whether the resources are cpu and memory, with equal weights.
func weighsAsDefault(scored []scoredResource) bool {
	return len(scored) == 2 && scored[0].assumed && scored[1].assumed && scored[0].name != scored[1].name && scored[0].weight == scored[1].weight
}

func (p *nodeResourcesFit) PreScore(c *framework.Cycle) framework.NodeScore {
	strategy := cmp.Or(framework.Args[fitArgs](c.Profile).ScoringStrategy, &defaultStrategy)
	d := scoredRequests(c.Pod, &c.Demand)
	scored := scoredResources(c, strategy.Resources, &d, true)
	least, ratio := strategy.Type == leastAllocated, strategy.Type == requestedToCapacityRatio
	result := framework.NodeScore{Most: framework.MaxScore, ReadsScalars: hasScalar(scored)}
	if least && weighsAsDefault(scored) {
		result.Prune = func(nodes postings.Bits, score int64) { p.keepAtLeast(nodes, idleColumn, score) }
	}
	result.Of = func(n *framework.NodeInfo) int64 {
		var total, weights int64
		for j := range scored {
			r := &scored[j]
			allocatable, used := r.on(c, n)
			if allocatable == 0 {
				continue
			}
			part := min(amount.Add(used, r.want), allocatable)
			if least {
				part = allocatable - part
			}
			score := helper.Percent(part, allocatable)
			if ratio {
				score = strategy.Ratio.Shape.At(score)
			}
			if score > 0 || !ratio {
				total, weights = total+score*r.weight, weights+r.weight
			}
		}
		if ratio {
			return int64(math.Round(float64(total) / float64(max(weights, 1))))
		}
		return total / max(weights, 1)
	}
	return result
}

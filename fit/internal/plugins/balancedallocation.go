package plugins

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit/internal/plugins/helper"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

var (
	_ framework.Configurable = (*balancedAllocation)(nil)
	_ framework.NodeIndexer  = (*balancedAllocation)(nil)
	_ framework.NodeScorer   = (*balancedAllocation)(nil)
)

// balancedAllocation favours the nodes whose resources would be used to the same degree. From 1.33 it
// skips a pod that requests none of them, and from 1.36 it favours the nodes whose balance the pod improves most.
type balancedAllocation struct {
	idle
	// smallest is the least of each resource that a node has ever offered, or 0. It bounds what a pod can improve.
	smallest [demand.StandardCount]int64
}

func (p *balancedAllocation) Fork() framework.Plugin {
	return &balancedAllocation{smallest: p.smallest}
}

func (p *balancedAllocation) IndexNode(n *framework.NodeInfo, _ bool) {
	for i, r := range n.Standard {
		if r.Allocatable > 0 {
			p.smallest[i] = min(r.Allocatable, cmp.Or(p.smallest[i], r.Allocatable))
		}
	}
}

type balancedArgs struct {
	object.Document
	Resources resourceWeights `json:"resources"`
}

func (*balancedAllocation) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args balancedArgs, path *field.Path) (errs field.ErrorList) {
		seen := map[corev1.ResourceName]bool{}
		for i, r := range args.Resources {
			at := path.Child("resources").Index(i)
			if seen[r.Name] {
				errs = append(errs, field.Duplicate(at.Child("name"), r.Name))
			}
			if cmp.Or(r.Weight, 1) != 1 {
				errs = append(errs, field.Invalid(at.Child("weight"), r.Weight, "must be 1"))
			}
			seen[r.Name] = true
		}
		return errs
	})
}

func (p *balancedAllocation) PreScore(c *framework.Cycle) framework.NodeScore {
	scored := scoredResources(c, framework.Args[balancedArgs](c.Profile).Resources, &c.Demand, false)
	if c.Release.AtLeast(33) && !slices.ContainsFunc(scored, func(r scoredResource) bool { return r.want > 0 }) {
		return framework.NodeScore{}
	}
	relative, most := c.Release.AtLeast(36), int64(framework.MaxScore)
	if relative {
		most = min(most, relativeScore(p.mostGain(scored)))
	}
	return framework.NodeScore{Most: most, ReadsScalars: hasScalar(scored), Of: func(n *framework.NodeInfo) int64 {
		with, without := make([]float64, 0, 4), make([]float64, 0, 4)
		for j := range scored {
			if allocatable, used := scored[j].on(c, n); allocatable > 0 {
				with = append(with, share(amount.Add(used, scored[j].want), allocatable))
				without = append(without, share(used, allocatable))
			}
		}
		if relative {
			return relativeScore(balance(with) - balance(without))
		}
		return balance(with)
	}}
}

const halfScore = framework.MaxScore / 2

func relativeScore(gain int64) int64 { return halfScore + (halfScore+gain)/2 }

// mostGain bounds how much the pod raises any node's balance: a deviation changes by at most half of the
// largest rise of a share, and each of the two balances is rounded.
func (p *balancedAllocation) mostGain(scored []scoredResource) int64 {
	var rise float64
	for _, r := range scored {
		if r.standard < 0 {
			return halfScore
		}
		rise = max(rise, share(r.want, max(p.smallest[r.standard], 1)))
	}
	return int64(rise*halfScore) + 2
}

func share(used, allocatable int64) float64 {
	return float64(min(used, allocatable)) / float64(allocatable)
}

// balance falls with the standard deviation of the shares, which is rounded as the scheduler does it.
func balance(shares []float64) int64 {
	var deviation float64
	if len(shares) == 2 {
		deviation = math.Abs((shares[0] - shares[1]) / 2)
	} else if len(shares) > 2 {
		var total, squares float64
		for _, s := range shares {
			total += s
		}
		mean := total / float64(len(shares))
		for _, s := range shares {
			squares += (s - mean) * (s - mean)
		}
		deviation = math.Sqrt(squares / float64(len(shares)))
	}
	return int64((1 - deviation) * framework.MaxScore)
}

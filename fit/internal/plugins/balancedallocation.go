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
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

var (
	_ framework.Configurable = (*balancedAllocation)(nil)
	_ framework.NodeScorer   = (*balancedAllocation)(nil)
)

// balancedAllocation favours the nodes whose resources would be used to the same degree. From 1.33 it
// skips a pod that requests none of them, and from 1.36 it favours the nodes whose balance the pod improves most.
type balancedAllocation struct{ idle }

type balancedArgs struct {
	object.Document
	Resources resourceWeights `json:"resources"`
}

func (*balancedAllocation) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args *balancedArgs, path *field.Path) (errs field.ErrorList) {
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

func (*balancedAllocation) PreScore(c *framework.Cycle) func(*framework.NodeInfo) int64 {
	var weights resourceWeights
	if args := framework.Args[*balancedArgs](c.Profile); args != nil {
		weights = args.Resources
	}
	scored := scoredResources(c, weights, &c.Demand, false)
	if c.Release.AtLeast(33) && !slices.ContainsFunc(scored, func(r scoredResource) bool { return r.want > 0 }) {
		return nil
	}
	relative := c.Release.AtLeast(36)
	return func(n *framework.NodeInfo) int64 {
		with, without := make([]float64, 0, 4), make([]float64, 0, 4)
		for j := range scored {
			if allocatable, used := scored[j].on(c, n); allocatable > 0 {
				with = append(with, share(amount.Add(used, scored[j].want), allocatable))
				without = append(without, share(used, allocatable))
			}
		}
		if relative {
			const half = framework.MaxScore / 2
			return half + (half+balance(with)-balance(without))/2
		}
		return balance(with)
	}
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

package volumes

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit/internal/plugins/helper"
	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/release"
)

type volumeBindingArgs struct {
	object.Document
	BindTimeoutSeconds int64                `json:"bindTimeoutSeconds"`
	Shape              helper.FunctionShape `json:"shape"`
}

// leastUsed is the default shape.
var leastUsed = helper.FunctionShape{{Utilization: 0, Score: helper.MaxShapeScore}, {Utilization: 100, Score: 0}}

func (p *volumeBinding) ReadArgs(text []byte, path *field.Path) (any, error) {
	return helper.ReadArgs(text, path, func(args volumeBindingArgs, path *field.Path) field.ErrorList {
		errs := helper.CheckRange(path.Child("bindTimeoutSeconds"), args.BindTimeoutSeconds, 0, math.MaxInt64)
		switch {
		case len(args.Shape) == 0:
			return errs
		case !p.scores:
			return append(errs, field.Forbidden(path.Child("shape"), "needs the feature gate StorageCapacityScoring"))
		}
		return append(errs, args.Shape.Validate(path.Child("shape"))...)
	})
}

// Score rates how much of its volumes, or else of the storage capacity, the waiting claims would use.
func (p *volumeBinding) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	f := framework.StateOf[waitingClaimsFilter](c)
	if !c.Release.Enabled(release.StorageCapacityScoring) || f == nil || !f.hasSupply() {
		return nil
	}
	curve := framework.Args[volumeBindingArgs](c.Profile).Shape
	if len(curve) == 0 {
		curve = leastUsed
	}
	scores.SetEach(c.Feasible, func(slot int) int64 {
		if _, status := f.bind(c, c.Node(slot)); status != nil {
			return 0
		}
		return scoreUse(useByClass(f.bindings), curve)
	})
	return nil
}

func (f *waitingClaimsFilter) hasSupply() bool {
	has := func(claim *storage.PodClaim) bool { return f.store.HasSupply(claim.Claim) }
	return slices.ContainsFunc(f.free, has) || slices.ContainsFunc(f.pinned, has)
}

type storageUse struct{ requested, capacity int64 }

// useByClass counts the volumes that are there, or, if none is taken, the capacities.
func useByClass(bindings []binding) map[string]storageUse {
	static := slices.ContainsFunc(bindings, func(b binding) bool { return b.volume != nil })
	uses := map[string]storageUse{}
	for _, b := range bindings {
		use := uses[b.claim.Class]
		switch {
		case b.volume != nil:
			use.capacity = amount.Add(use.capacity, amount.Of(corev1.ResourceStorage, b.volume.Spec.Capacity[corev1.ResourceStorage]))
		case b.capacity != nil && !static:
			use.capacity = b.capacity.Total
		default:
			continue
		}
		use.requested = amount.Add(use.requested, b.claim.Size)
		uses[b.claim.Class] = use
	}
	return uses
}

func scoreUse(uses map[string]storageUse, curve helper.FunctionShape) int64 {
	if len(uses) == 0 {
		return 0
	}
	var total int64
	for _, use := range uses {
		percent := int64(100)
		if use.requested < use.capacity {
			percent = helper.Percent(use.requested, use.capacity)
		}
		total += curve.At(percent)
	}
	return int64(math.Round(float64(total) / float64(len(uses))))
}

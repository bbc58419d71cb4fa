package nodeclass

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// overlay is a NodeOverlay of karpenter.sh/v1alpha1.
type overlay struct {
	Metadata struct{ Name string }
	Spec     struct {
		Requirements           []provision.Expression
		Price, PriceAdjustment json.RawMessage
		Capacity               map[corev1.ResourceName]json.RawMessage
		Weight                 *int32
	}

	clauses  []constraint.Clause
	capacity corev1.ResourceList
	weight   int32
	// price is empty, or a new price, or a signed change that may end in %. number is its number.
	price  string
	number float64
}

const maxOverlayWeight = 10_000

var (
	pricePattern      = regexp.MustCompile(`^\d+(\.\d+)?$`)
	adjustmentPattern = regexp.MustCompile(`^([+-]\d*\.?\d+|\+\d*\.?\d+%|-\d\d?(\.\d+)?%|-100%)$`)
)

// wellKnownResources are those that Karpenter or its AWS provider works out for itself.
var wellKnownResources = []corev1.ResourceName{
	corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage,
	"vpc.amazonaws.com/pod-eni", "vpc.amazonaws.com/efa", "aws.amazon.com/neuron", "aws.amazon.com/neuroncore", "habana.ai/gaudi",
}

func (o *overlay) object() string { return kinds.NodeOverlay.Kind + "/" + o.Metadata.Name }

// readOverlays returns the valid ones in the order in which they apply, and why the others are not.
func readOverlays(objects []runtime.Object) (valid []*overlay, invalid []reason.Reason, err error) {
	byName := map[string]*overlay{}
	for _, object := range objects {
		if kindOf(object) != kinds.NodeOverlay {
			continue
		}
		o := new(overlay)
		text, err := json.Marshal(object)
		if err := cmp.Or(err, json.Unmarshal(text, o)); err != nil {
			return nil, nil, fmt.Errorf("%s %q: %w", kinds.NodeOverlay.Kind, o.Metadata.Name, err)
		}
		byName[o.Metadata.Name] = o
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		o, spec := byName[name], field.NewPath("spec")
		fault := cmp.Or(o.compileRequirements(spec), o.compilePrice(spec), o.compileCapacity(spec), o.compileWeight(spec))
		if fault != nil {
			invalid = append(invalid, reason.Reason{Code: reason.OverlayInvalid, Object: o.object(), Field: fault.Field, Found: fault.ErrorBody()})
		} else {
			valid = append(valid, o)
		}
	}
	slices.SortFunc(valid, func(a, b *overlay) int {
		return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(b.Metadata.Name, a.Metadata.Name))
	})
	return valid, invalid, nil
}

func (o *overlay) compileRequirements(spec *field.Path) *field.Error {
	for i, e := range o.Spec.Requirements {
		clause, valid := e.Compile()
		if !valid || e.Operator == corev1.NodeSelectorOpNotIn && len(e.Values) == 0 {
			return field.Invalid(spec.Child("requirements").Index(i), e.Key, "needs a valid key, operator and values")
		}
		o.clauses = append(o.clauses, clause)
	}
	return nil
}

func (o *overlay) compilePrice(spec *field.Path) *field.Error {
	price, adjustment := unquoted(o.Spec.Price), unquoted(o.Spec.PriceAdjustment)
	o.price = cmp.Or(price, adjustment)
	number, err := strconv.ParseFloat(strings.TrimSuffix(o.price, "%"), 64)
	o.number = number
	switch {
	case price != "" && adjustment != "":
		return field.Forbidden(spec.Child("priceAdjustment"), "cannot be set beside price")
	case price != "" && (err != nil || !pricePattern.MatchString(price)):
		return field.Invalid(spec.Child("price"), price, "must be a number such as 0.25")
	case adjustment != "" && (err != nil || !adjustmentPattern.MatchString(adjustment)):
		return field.Invalid(spec.Child("priceAdjustment"), adjustment, "must have a sign, such as +0.5 or -10%, and take off at most 100%")
	}
	return nil
}

func unquoted(text json.RawMessage) string {
	if string(text) == "null" {
		return ""
	}
	return strings.Trim(string(text), `"`)
}

func (o *overlay) compileCapacity(spec *field.Path) *field.Error {
	o.capacity = corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(o.Spec.Capacity)) {
		path, text := spec.Child("capacity").Key(string(name)), unquoted(o.Spec.Capacity[name])
		q, err := amount.Parse(text)
		switch {
		case slices.Contains(wellKnownResources, name):
			return field.Forbidden(path, "Karpenter works this resource out itself")
		case err != nil || q.Sign() < 0 || len(validation.IsQualifiedName(string(name))) > 0:
			return field.Invalid(path, text, "must be a quantity, 0 or more, of a resource with a valid name")
		}
		o.capacity[name] = q
	}
	return nil
}

func (o *overlay) compileWeight(spec *field.Path) *field.Error {
	if o.Spec.Weight == nil {
		return nil
	}
	o.weight = *o.Spec.Weight
	if o.weight < 1 || o.weight > maxOverlayWeight {
		return field.Invalid(spec.Child("weight"), o.weight, "must be from 1 to 10000")
	}
	return nil
}

// reprice leaves a price unknown that it can only adjust.
func (o *overlay) reprice(offering *machines.Offering) {
	switch {
	case o.setsPrice():
		offering.Price, offering.PriceUnknown = o.number, false
	case offering.PriceUnknown:
	case strings.HasSuffix(o.price, "%"):
		offering.Price *= 1 + o.number/100
	default:
		offering.Price += o.number
	}
	offering.Price = min(max(offering.Price, 0), math.MaxFloat64)
	offering.Free = offering.Price == 0 && !offering.PriceUnknown
}

func (o *overlay) setsPrice() bool { return o.price != "" && o.price[0] != '+' && o.price[0] != '-' }

// withOverlayPrices puts on sale what AWS leaves off for want of a price, where an overlay that names
// only instance types gives one.
func withOverlayPrices(index *machines.Index, overlays []*overlay) *machines.Index {
	byType := map[string]*overlay{}
	for _, o := range slices.Backward(overlays) {
		if o.setsPrice() && len(o.clauses) == 1 && o.clauses[0].Key == corev1.LabelInstanceTypeStable && o.clauses[0].Operator == constraint.In {
			for _, name := range o.clauses[0].Values {
				byType[name] = o
			}
		}
	}
	if len(byType) == 0 {
		return index
	}
	return index.EditOfferings(func(t, _ int, offering *machines.Offering) {
		if o := byType[index.Machine(t).Name]; o != nil && offering.PriceUnknown {
			o.reprice(offering)
			offering.Available = true
		}
	})
}

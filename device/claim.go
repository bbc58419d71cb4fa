package device

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// Claim is what a ResourceClaim asks for, compiled. The zero value asks for nothing.
type Claim struct {
	name     types.NamespacedName
	requests []request
	// constraints and config are the spec's.
	constraints []resourcev1.DeviceConstraint
	config      []resourcev1.DeviceClaimConfiguration
}

// CompileClaim compiles the spec of a claim, with the API server's defaults. It does not read the
// status. What is wrong with the claim is reported by the allocations that it fails.
func CompileClaim(claim *resourcev1.ResourceClaim) Claim {
	if claim == nil {
		return Claim{}
	}
	spec := claim.Spec.Devices.DeepCopy()
	compiled := Claim{
		name:        types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name},
		constraints: spec.Constraints,
		config:      spec.Config,
	}
	for i := range spec.Requests {
		compiled.requests = append(compiled.requests, compileRequest(&spec.Requests[i], fmt.Sprintf("spec.devices.requests[%d]", i)))
	}
	return compiled
}

// String returns the claim's namespace and name.
func (c Claim) String() string {
	if c.name.Namespace == "" {
		return c.name.Name
	}
	return c.name.String()
}

func (c Claim) object() string { return "ResourceClaim/" + c.String() }

// request is met by the first of its alternatives that can be. An exact request has one.
type request struct {
	name         string
	field        string
	prioritized  bool
	alternatives []alternative
}

// alternative is an exact request, or one entry of firstAvailable.
type alternative struct {
	name        string // as in an allocation: request, or request/subrequest
	field       string
	className   string
	selectors   []selector
	mode        resourcev1.DeviceAllocationMode
	count       int64
	admin       bool
	tolerations []resourcev1.DeviceToleration
	capacity    map[resourcev1.QualifiedName]resource.Quantity
}

func compileRequest(r *resourcev1.DeviceRequest, field string) request {
	compiled := request{name: r.Name, field: field, prioritized: len(r.FirstAvailable) > 0}
	for i, sub := range r.FirstAvailable {
		exact := &resourcev1.ExactDeviceRequest{
			DeviceClassName: sub.DeviceClassName, Selectors: sub.Selectors, AllocationMode: sub.AllocationMode,
			Count: sub.Count, Tolerations: sub.Tolerations, Capacity: sub.Capacity,
		}
		compiled.alternatives = append(compiled.alternatives,
			compileAlternative(exact, r.Name+"/"+sub.Name, fmt.Sprintf("%s.firstAvailable[%d]", field, i)))
	}
	if !compiled.prioritized && r.Exactly != nil {
		compiled.alternatives = []alternative{compileAlternative(r.Exactly, r.Name, field+".exactly")}
	}
	return compiled
}

func compileAlternative(r *resourcev1.ExactDeviceRequest, name, field string) alternative {
	compiled := alternative{
		name:        name,
		field:       field,
		className:   r.DeviceClassName,
		selectors:   compileSelectors(r.Selectors, field),
		mode:        cmp.Or(r.AllocationMode, resourcev1.DeviceAllocationModeExactCount),
		count:       cmp.Or(r.Count, 1),
		admin:       isTrue(r.AdminAccess),
		tolerations: r.Tolerations,
	}
	if r.Capacity != nil {
		compiled.capacity = make(map[resourcev1.QualifiedName]resource.Quantity, len(r.Capacity.Requests))
		for name, q := range r.Capacity.Requests {
			compiled.capacity[name] = amount.Tame(q)
		}
	}
	return compiled
}

func (a *alternative) wantsAll() bool { return a.mode == resourcev1.DeviceAllocationModeAll }

// untolerated returns the first taint that keeps the request off a device, or nil.
func (a *alternative) untolerated(taints []resourcev1.DeviceTaint) *resourcev1.DeviceTaint {
	for i, taint := range taints {
		if taint.Effect != resourcev1.DeviceTaintEffectNoSchedule && taint.Effect != resourcev1.DeviceTaintEffectNoExecute {
			continue
		}
		if !slices.ContainsFunc(a.tolerations, func(t resourcev1.DeviceToleration) bool { return tolerates(t, taint) }) {
			return &taints[i]
		}
	}
	return nil
}

func tolerates(t resourcev1.DeviceToleration, taint resourcev1.DeviceTaint) bool {
	if t.Effect != "" && t.Effect != taint.Effect || t.Key != "" && t.Key != taint.Key {
		return false
	}
	operator := cmp.Or(t.Operator, resourcev1.DeviceTolerationOpEqual)
	return operator == resourcev1.DeviceTolerationOpExists || operator == resourcev1.DeviceTolerationOpEqual && t.Value == taint.Value
}

// selector is one selector of a class or a request, or why it does not compile.
type selector struct {
	Selector
	index int
	field string
}

func compileSelectors(selectors []resourcev1.DeviceSelector, field string) []selector {
	if len(selectors) > resourcev1.DeviceSelectorsMaxSize {
		return []selector{{Selector: Selector{err: fmt.Errorf("there are more than %d selectors", resourcev1.DeviceSelectorsMaxSize)}, field: field + ".selectors"}}
	}
	compiled := make([]selector, len(selectors))
	for i, s := range selectors {
		c := &compiled[i]
		c.index, c.field = i, fmt.Sprintf("%s.selectors[%d]", field, i)
		if s.CEL == nil {
			c.err = errors.New("there is no CEL expression")
			continue
		}
		c.Selector, _ = Compile(s.CEL.Expression) // it keeps the error
	}
	return compiled
}

func isTrue(b *bool) bool { return b != nil && *b }

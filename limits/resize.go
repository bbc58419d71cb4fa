package limits

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits/internal/bound"
	"github.com/kubematch/kubematch/limits/internal/repair"
	"github.com/kubematch/kubematch/reason"
)

// Resize returns a copy of an admitted pod in which the named containers have the nearest requests
// that the ranges allow, as an autoscaler needs them.
//
// Each limit keeps its ratio to the request, rounded down to a millicore or a byte, so a maximum
// holds back both: under a max of 1, what would be 800m/1600m becomes 500m/1. A container without a
// limit gets none. Where a bound on the pod, or spec.resources, stands in the way, the named
// containers give way in proportion. Nothing else changes, but that a range's defaults are applied.
//
// The pod keeps its QoS class, as a resize in place must. If it cannot, the error is a [*Conflict].
// If the ranges refuse it even at the nearest requests, it is the [*Refusal]. A nil pod, a name that
// no container has, and more than 128 names are bad requests.
func (r Ranges) Resize(admitted *corev1.Pod, requests map[string]corev1.ResourceList) (*corev1.Pod, error) {
	d, err := r.draftOf(admitted)
	if err != nil {
		return nil, err
	}
	wanted, err := d.byResource(requests)
	if err != nil {
		return nil, err
	}
	class := resources.ComputeQOS(&admitted.Spec, r.release)
	for _, keepClass := range []bool{false, true} {
		resized := admitted.DeepCopy()
		d.resize(d.writeTo(&resized.Spec), wanted, keepClass)
		err = d.again(&resized.Spec).verdict(nameOf(&admitted.ObjectMeta))
		if now := resources.ComputeQOS(&resized.Spec, r.release); err == nil && now != class {
			err = &Conflict{[]reason.Reason{{Code: reason.QOSClassChanges, Field: "spec.containers", Want: string(class), Found: string(now)}}}
		}
		if err == nil {
			return resized, nil
		}
	}
	return nil, err
}

// byResource returns for each resource the request that each container is to have, or nil.
func (d *draft) byResource(requests map[string]corev1.ResourceList) (map[corev1.ResourceName][]*big.Int, error) {
	if len(requests) > maxRepairContainers {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot resize %d containers, as the most is %d", len(requests), maxRepairContainers))
	}
	wanted := map[corev1.ResourceName][]*big.Int{}
	for _, container := range slices.Sorted(maps.Keys(requests)) {
		i := slices.IndexFunc(d.containers(), func(c holder) bool { return c.name == container })
		if i < 0 {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the pod has no container named %q", container))
		}
		for name, q := range requests[container] {
			if wanted[name] == nil {
				wanted[name] = make([]*big.Int, len(d.containers()))
			}
			wanted[name][i] = bound.MilliOf(q).Big()
		}
	}
	return wanted, nil
}

func (d *draft) resize(spec *corev1.PodSpec, wanted map[corev1.ResourceName][]*big.Int, keepClass bool) {
	for name, requests := range wanted {
		resized := repair.Resize(d.rulesOf(name), d.amountsOf(name), requests, keepClass)
		for i, c := range d.containers() {
			if requests[i] != nil {
				c.state(spec, Request, name, resized[i])
				c.state(spec, Limit, name, resized[i])
			}
		}
	}
}

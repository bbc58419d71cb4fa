package nodepool

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/nodepool/internal/poolfix"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/reason"
)

// Fixes returns up to three changes, any one of which lets [Planner.Place] find a node for the pod.
// Each has been tried, and its Outcome is the cheapest machine that could then be bought. It returns
// nil for a pod that is placed already, and for one that only a harmful change would help.
//
// A fix has at most two remedies, in one pool, the pod, or both. Fixes come in the order of
// [reason.FixKind]: correct a misspelt label or a unit; widen the pool or raise its limit; relax one of
// the pod's expressions or lower minValues; tolerate a taint or change the architecture, each with what
// that assumes; lower a request. Of one kind, those with fewer remedies come first.
//
// No fix changes a pod's operating system or devices, takes more than half of a request, or gives a pool
// a label that describes hardware or location. Of the pod's required terms, the first 16 are searched.
func (p *Planner) Fixes(pod *corev1.Pod) []reason.Fix {
	if _, err := p.Place(pod); err == nil || pod == nil {
		return nil
	}
	p = p.orEmpty()
	return poolfix.Search(&p.provisioner, p.pools, pod)
}

// writtenPools holds the planner's own copies of the pools, by name.
type writtenPools map[string]*NodePool

func (w writtenPools) Valid(pool *provision.Pool) bool {
	capacityTypes := capacityTypesOf(w[pool.Name].Spec.Template.Spec.NodeClassRef, machines.WrapIndex[instancetype.Catalog](pool.Index))
	return len(validateRequirements(requirementsOf(pool.Expressions), capacityTypes, nil)) == 0
}

func (w writtenPools) EmptyParents(pool string) []string {
	spec, paths := w[pool].Spec, []string{"/spec", "/spec/template", "/spec/template/spec"}
	for _, parent := range []reflect.Value{reflect.ValueOf(spec), reflect.ValueOf(spec.Template), reflect.ValueOf(spec.Template.Spec)} {
		if !parent.IsZero() {
			paths = paths[1:]
		}
	}
	return paths
}

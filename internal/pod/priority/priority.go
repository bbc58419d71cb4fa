// Package priority is the API server's Priority admission plugin.
package priority

import (
	"cmp"
	"fmt"
	"iter"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/reason"
)

// The classes that every cluster has.
const (
	clusterCritical = 2_000_000_000
	nodeCritical    = clusterCritical + 1000
)

// Resolve gives a spec, in place, the priority and preemptionPolicy of its priorityClassName, or else
// of the global default class. The two system classes need not be among the classes. If the server
// refuses the pod, Resolve leaves it alone and returns the reason and the server's words.
func Resolve(spec *corev1.PodSpec, classes iter.Seq[*schedulingv1.PriorityClass]) (reason.Reason, error) {
	class := Find(spec.PriorityClassName, classes)
	if class == nil {
		return reason.Reason{Code: reason.PriorityClassMissing, Field: "spec.priorityClassName", Subject: spec.PriorityClassName},
			fmt.Errorf("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	value, policy := class.Value, corev1.PreemptLowerPriority
	if class.PreemptionPolicy != nil {
		policy = *class.PreemptionPolicy
	}
	if own := spec.Priority; own != nil && *own != value {
		return conflict("spec.priority", "integer value of priority", fmt.Sprint(*own), fmt.Sprint(value))
	}
	if own := spec.PreemptionPolicy; own != nil && *own != policy {
		return conflict("spec.preemptionPolicy", "string value of PreemptionPolicy", string(*own), string(policy))
	}
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, &value, &policy
	return reason.Reason{}, nil
}

func conflict(field, what, own, given string) (reason.Reason, error) {
	return reason.Reason{Code: reason.PriorityConflict, Field: field, Want: given, Found: own},
		fmt.Errorf("the %s (%s) must not be provided in pod spec; priority admission controller computed %s from the given PriorityClass name", what, own, given)
}

// Find returns the class of that name, or nil. For "" that is the default class of the lowest value,
// or a nameless one of value 0.
func Find(name string, classes iter.Seq[*schedulingv1.PriorityClass]) *schedulingv1.PriorityClass {
	var lowestDefault *schedulingv1.PriorityClass
	for c := range classes {
		if name != "" && c.Name == name {
			return c
		}
		if c.GlobalDefault && (lowestDefault == nil || c.Value < lowestDefault.Value) {
			lowestDefault = c
		}
	}
	switch name {
	case "":
		return cmp.Or(lowestDefault, new(schedulingv1.PriorityClass))
	case "system-cluster-critical":
		return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: clusterCritical}
	case "system-node-critical":
		return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: nodeCritical}
	}
	return nil
}

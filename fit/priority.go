package fit

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/reason"
)

// The classes that every cluster has.
const (
	clusterCritical = 2_000_000_000
	nodeCritical    = clusterCritical + 1000
)

// PriorityError is the API server's refusal of a pod's priority. apierrors.IsForbidden holds for it.
type PriorityError struct {
	*apierrors.StatusError
	Reason reason.Reason
}

// ResolvePriority returns a copy of the pod with the priority and the preemptionPolicy that the API
// server would give it: those of its priorityClassName, or else of the global default class. The two
// system classes need not be among the classes. A class that does not exist, or a priority or policy
// that the pod sets against its class, gives a [*PriorityError].
func ResolvePriority(pod *corev1.Pod, classes []schedulingv1.PriorityClass) (*corev1.Pod, error) {
	if pod == nil {
		return nil, errors.New("no pod was given")
	}
	refuse := func(r reason.Reason, why error) error {
		return &PriorityError{StatusError: apierrors.NewForbidden(corev1.Resource("pods"), pod.Name, why), Reason: r}
	}
	name := pod.Spec.PriorityClassName
	class, found := findClass(name, classes)
	if !found {
		return nil, refuse(reason.Reason{Code: reason.PriorityClassMissing, Field: "spec.priorityClassName", Subject: name},
			fmt.Errorf("no PriorityClass with name %s was found", name))
	}
	policy := corev1.PreemptLowerPriority
	if class.PreemptionPolicy != nil {
		policy = *class.PreemptionPolicy
	}
	if own := pod.Spec.Priority; own != nil && *own != class.Value {
		return nil, refuse(reason.Reason{Code: reason.PriorityConflict, Field: "spec.priority", Want: fmt.Sprint(class.Value), Found: fmt.Sprint(*own)},
			fmt.Errorf("the pod sets priority %d, but its PriorityClass gives %d", *own, class.Value))
	}
	if own := pod.Spec.PreemptionPolicy; own != nil && *own != policy {
		return nil, refuse(reason.Reason{Code: reason.PriorityConflict, Field: "spec.preemptionPolicy", Want: string(policy), Found: string(*own)},
			fmt.Errorf("the pod sets preemptionPolicy %s, but its PriorityClass gives %s", *own, policy))
	}
	resolved := pod.DeepCopy()
	resolved.Spec.PriorityClassName, resolved.Spec.Priority, resolved.Spec.PreemptionPolicy = class.Name, &class.Value, &policy
	return resolved, nil
}

// findClass returns the class of that name. For "" that is the default class of the lowest value, or
// a nameless one of value 0.
func findClass(name string, classes []schedulingv1.PriorityClass) (class schedulingv1.PriorityClass, found bool) {
	for _, c := range classes {
		if name != "" && c.Name == name {
			return c, true
		}
		if name == "" && c.GlobalDefault && (!found || c.Value < class.Value) {
			class, found = c, true
		}
	}
	switch name {
	case "system-cluster-critical":
		class.Name, class.Value = name, clusterCritical
	case "system-node-critical":
		class.Name, class.Value = name, nodeCritical
	}
	return class, name == "" || class.Name != ""
}

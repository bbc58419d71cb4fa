package fit

import (
	"cmp"
	"errors"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/pod/priority"
	"github.com/kubematch/kubematch/reason"
)

// PriorityError is the API server's refusal of a pod's priority. apierrors.IsForbidden holds for it.
type PriorityError struct {
	*apierrors.StatusError
	Reason reason.Reason
}

// Unwrap returns the server's error.
func (e *PriorityError) Unwrap() error {
	if e == nil || e.StatusError == nil {
		return nil
	}
	return e.StatusError
}

// Reasons returns the reason, for [reason.Of].
func (e *PriorityError) Reasons() []reason.Reason {
	if e == nil {
		return nil
	}
	return []reason.Reason{e.Reason}
}

// ResolvePriority returns a copy of the pod with the priority and the preemptionPolicy that the API
// server would give it: those of its priorityClassName, or else of the global default class. The two
// system classes need not be among the classes. A class that does not exist, or a priority or policy
// that the pod sets against its class, gives a [*PriorityError].
func ResolvePriority(pod *corev1.Pod, classes []schedulingv1.PriorityClass) (*corev1.Pod, error) {
	if pod == nil {
		return nil, errors.New("no pod was given")
	}
	resolved := pod.DeepCopy()
	why, err := priority.Resolve(&resolved.Spec, func(yield func(*schedulingv1.PriorityClass) bool) {
		for i := range classes {
			if !yield(&classes[i]) {
				return
			}
		}
	})
	if err != nil {
		return nil, &PriorityError{apierrors.NewForbidden(corev1.Resource("pods"), cmp.Or(pod.Name, pod.GenerateName), err), why}
	}
	return resolved, nil
}

package admission

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/priority"
	"github.com/kubematch/kubematch/internal/pod/unchecked"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

const podSecurityLabel = "pod-security.kubernetes.io/enforce"

// NotChecked names what could refuse or change a new object, and is not taken into account: a
// namespace's Pod Security level, webhooks and policies, a class that the chain was not given, and
// what it does not know of the release. Each reason has the code [reason.NotChecked].
func (c *Chain) NotChecked(submitted runtime.Object) []reason.Reason {
	c = c.orEmpty()
	reasons := unchecked.Release(c.config.Release, release.Admission)
	kind, meta, err := object.Identify(submitted)
	var own []reason.Reason
	switch {
	case err != nil:
	case kind == podKind:
		own, err = notCheckedAs(submitted, c.notCheckedOfPod)
	case kind == claimKind:
		own, err = notCheckedAs(submitted, c.notCheckedOfClaim)
	}
	if err != nil {
		return append(reasons, notChecked("", "", "an object that cannot be read: "+err.Error()))
	}
	return slices.Concat(reasons, own, c.dynamicFor(kind, meta))
}

func notCheckedAs[T any](o runtime.Object, list func(*T) []reason.Reason) ([]reason.Reason, error) {
	typed, err := object.As[T](o)
	if err != nil {
		return nil, err
	}
	return list(typed), nil
}

func notChecked(field, object, subject string) reason.Reason {
	return reason.Reason{Code: reason.NotChecked, Field: field, Object: object, Subject: subject}
}

func (c *Chain) notCheckedOfPod(pod *corev1.Pod) []reason.Reason {
	var reasons []reason.Reason
	if n := c.namespace(pod.Namespace).object; n != nil {
		if level, enforced := n.Labels[podSecurityLabel]; enforced && level != "privileged" {
			reasons = append(reasons, notChecked("", "Namespace/"+n.Name, fmt.Sprintf("the Pod Security level %q, which the namespace %s enforces", level, n.Name)))
		}
	}
	if name := pod.Spec.PriorityClassName; !c.complete(priorityClassKind) && priority.Find(name, valuesOf(&c.priorityClasses)) == nil {
		reasons = append(reasons, notChecked("spec.priorityClassName", "", "the PriorityClass "+name+", which was not given"))
	}
	if name := pod.Spec.RuntimeClassName; name != nil && !c.complete(runtimeClassKind) && c.runtimeClasses.Get(*name) == nil {
		reasons = append(reasons, notChecked("spec.runtimeClassName", "", "the RuntimeClass "+*name+", which was not given"))
	}
	return reasons
}

func (c *Chain) notCheckedOfClaim(claim *corev1.PersistentVolumeClaim) []reason.Reason {
	if volume.NamesClass(claim) || c.complete(storageClassKind) || c.defaultStorageClass() != nil {
		return nil
	}
	return []reason.Reason{notChecked("spec.storageClassName", "", "the default StorageClass, which was not given")}
}

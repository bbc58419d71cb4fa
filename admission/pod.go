package admission

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/pod/podcheck"
	"github.com/kubematch/kubematch/internal/pod/priority"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// Pod returns a copy of a submitted pod as the server would store it, with its phase and QoS class in
// its status. A refusal is a [*limits.Refusal], which is the server's error with typed reasons. A nil
// pod is a bad request. The pod is not charged to any quota: see [Chain.Charge].
func (c *Chain) Pod(submitted *corev1.Pod) (stored *corev1.Pod, err error) {
	if submitted == nil {
		return nil, apierrors.NewBadRequest("the pod is nil")
	}
	c = c.orEmpty()
	pod, err := c.beforeQuota(submitted)
	if err == nil {
		err = c.CheckQuota(pod)
	}
	if err != nil {
		return nil, err
	}
	return pod, nil
}

// beforeQuota takes LimitRanger's defaults with its checks. The server takes them before Priority and
// RuntimeClass, but neither reads them.
func (c *Chain) beforeQuota(submitted *corev1.Pod) (*corev1.Pod, error) {
	// A shallow copy is enough: each step replaces what it changes, and Admit copies the rest.
	pod := &corev1.Pod{TypeMeta: submitted.TypeMeta, ObjectMeta: submitted.ObjectMeta, Spec: submitted.Spec}
	pod.Namespace, pod.UID = namespaceOf(submitted), ""
	pod.Spec.SchedulerName = cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)
	if err := c.checkNamespace(podKind, pod); err != nil {
		return nil, err
	}
	if err := c.resolvePriority(pod); err != nil {
		return nil, err
	}
	pod.Spec.Tolerations = taint.WithDefaults(pod.Spec.Tolerations)
	if err := c.applyRuntimeClass(pod); err != nil {
		return nil, err
	}
	stored, refusal := c.Ranges(pod.Namespace).Admit(pod)
	faults := slices.Concat(validateNames(podKind, pod), podcheck.Containers(&pod.Spec), podcheck.Pod(pod, c.config.Release))
	if err := invalidFirst(podKind, pod, faults, refusal); err != nil {
		return nil, err
	}
	if err := c.validateOverhead(stored); err != nil {
		return nil, err
	}
	stored.UID, stored.Status = submitted.UID, corev1.PodStatus{Phase: corev1.PodPending, QOSClass: limits.QOS(stored)}
	return stored, nil
}

func (c *Chain) resolvePriority(pod *corev1.Pod) error {
	why, err := priority.Resolve(&pod.Spec, valuesOf(&c.priorityClasses))
	if err == nil || why.Code == reason.PriorityClassMissing && !c.complete(priorityClassKind) {
		return nil
	}
	return forbidPod(pod, err, why)
}

func forbidPod(pod *corev1.Pod, words error, why reason.Reason) error {
	return limits.NewRefusal(apierrors.NewForbidden(corev1.Resource("pods"), nameOf(pod), words), why)
}

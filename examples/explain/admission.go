package main

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/taint"
)

// admission is what the API server makes of a pod.
type admission struct {
	Requests corev1.ResourceList `json:"requests,omitempty"`
	QOS      corev1.PodQOSClass  `json:"qos,omitempty"`
	Priority int32               `json:"priority,omitempty"`
	// Defaults are the requests and limits that the author did not write.
	Defaults []limits.Value `json:"defaults,omitempty"`
	// Refusal is the server's message.
	Refusal string          `json:"refusal,omitempty"`
	Reasons []reason.Reason `json:"reasons,omitempty"`
}

func (w *world) addRanges(ranges []*corev1.LimitRange) {
	w.ranges = map[string][]corev1.LimitRange{}
	var valid []corev1.LimitRange
	for _, r := range ranges {
		if faults := limits.ValidateRange(r); len(faults) > 0 {
			w.warn(objectRef{"LimitRange", r.Namespace, r.Name}, "left out, as the server would refuse it: %v", faults.ToAggregate())
			continue
		}
		w.ranges[r.Namespace], valid = append(w.ranges[r.Namespace], *r), append(valid, *r)
	}
	w.warnOf(limits.Lint(valid))
}

// admit returns a pod of the subject as the scheduler would see it.
func (w *world) admit(s *subject, written *corev1.Pod) (*corev1.Pod, error) {
	if isStored(written) {
		return written, nil
	}
	if faults := s.validate(); len(faults) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Kind: s.Kind}, s.GetName(), faults)
	}
	if s.Kind == "DaemonSet" {
		written = written.DeepCopy()
		written.Spec.Tolerations = taint.ForDaemon(&written.Spec)
	}
	pod, err := w.create(written)
	if err != nil || s.isComplete() {
		return pod, err
	}
	return pod, limits.CheckQuota(pod, w.quotas[pod.Namespace])
}

// create takes the server's steps for a new pod, all but quota.
func (w *world) create(written *corev1.Pod) (*corev1.Pod, error) {
	if faults := fit.Validate(written); len(faults) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, written.Name, faults)
	}
	pod, err := limits.Admit(written, w.ranges[written.Namespace])
	if err != nil {
		return nil, err
	}
	pod.Spec.Tolerations = taint.WithDefaults(pod.Spec.Tolerations)
	return fit.ResolvePriority(pod, w.classes)
}

// validate makes those of the server's checks that the library leaves to it, and that the answer relies on.
func (s *subject) validate() (faults field.ErrorList) {
	metadata := field.NewPath("metadata")
	for _, fault := range apivalidation.NameIsDNSSubdomain(s.GetName(), false) {
		faults = append(faults, field.Invalid(metadata.Child("name"), s.GetName(), fault))
	}
	for _, fault := range apivalidation.ValidateNamespaceName(s.GetNamespace(), false) {
		faults = append(faults, field.Invalid(metadata.Child("namespace"), s.GetNamespace(), fault))
	}
	if len(s.written.Spec.Containers) == 0 {
		steps := strings.Split(s.TemplatePath+"/spec/containers", "/")[1:]
		faults = append(faults, field.Required(field.NewPath(steps[0], steps[1:]...), ""))
	}
	return append(faults, apivalidation.ValidateNonnegativeField(int64(s.Replicas), field.NewPath("spec", "replicas"))...)
}

func (w *world) describeAdmission(s *subject, pod *corev1.Pod, err error) *admission {
	a := &admission{}
	if pod != nil {
		a.Requests, a.QOS = limits.PodRequests(pod), limits.QOS(pod)
		if pod.Spec.Priority != nil {
			a.Priority = *pod.Spec.Priority
		}
	}
	if !isStored(s.written) {
		a.Defaults = slices.DeleteFunc(limits.Trace(s.written, w.ranges[s.GetNamespace()]), func(v limits.Value) bool {
			return v.Source.Origin == limits.FromAuthor
		})
	}
	if err != nil {
		a.Refusal, a.Reasons = err.Error(), reasonsOf(err)
	}
	return a
}

func reasonsOf(err error) []reason.Reason {
	if refusal := (*nodepool.Refusal)(nil); errors.As(err, &refusal) {
		return refusal.Reasons()
	}
	if refusal := (*limits.Refusal)(nil); errors.As(err, &refusal) {
		return refusal.Violations
	}
	if refusal := (*fit.PriorityError)(nil); errors.As(err, &refusal) {
		return []reason.Reason{refusal.Reason}
	}
	return nil
}

package limits

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// rangerAnnotation is where the server notes the defaults that it took from a range.
const rangerAnnotation = "kubernetes.io/limit-ranger"

// Admit returns a copy of a submitted pod as the server would store it, or nil and a [*Refusal].
//
// The copy has the defaults that bear on placement: requests and limits, with the annotation
// kubernetes.io/limit-ranger; host ports under hostNetwork; and, unless the pod has a UID or a QoS
// class and so is stored already, matchLabelKeys and mismatchLabelKeys merged into their selectors.
// Before 1.34 it lacks spec.resources, and a spread constraint's keys are not merged.
// Only resources are validated. A nil pod is a bad request.
func (r Ranges) Admit(pod *corev1.Pod) (*corev1.Pod, error) {
	if pod == nil {
		return nil, errNil("pod")
	}
	set, err := r.in(pod.Namespace)
	if err != nil {
		return nil, err
	}
	w := workspaces.Get().(*workspace)
	defer w.release()
	d := w.newDraft(&pod.Spec, set, r.release)
	if err := d.verdict(nameOf(&pod.ObjectMeta)); err != nil {
		return nil, err
	}
	admitted := pod.DeepCopy()
	d.writeTo(&admitted.Spec)
	if admitted.Spec.Resources != nil {
		// The class is settled before the last defaults, and by the release's own rule.
		class := resources.QOS(admitted, r.release)
		d.store().writeTo(&admitted.Spec)
		if QOS(admitted) != class {
			admitted.Status.QOSClass = class
		}
	}
	if note := d.annotation(); note != "" {
		metav1.SetMetaDataAnnotation(&admitted.ObjectMeta, rangerAnnotation, note)
	}
	if !podspec.Admitted(pod) {
		podspec.MergeLabelKeys(admitted, r.release)
	}
	return admitted, nil
}

// Admit is [Ranges.Admit] for one use of the ranges.
func Admit(pod *corev1.Pod, ranges []corev1.LimitRange) (*corev1.Pod, error) {
	return compileFor(namespaceOf(pod), ranges).Admit(pod)
}

func (r Ranges) draftOf(pod *corev1.Pod) (draft, error) {
	if pod == nil {
		return draft{}, errNil("pod")
	}
	set, err := r.in(pod.Namespace)
	return newDraft(&pod.Spec, set, r.release), err
}

func namespaceOf(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	return pod.Namespace
}

// Default returns a copy of a spec, such as a template's, with the requests, limits and host ports
// that its pods get, whether or not they are then admitted. It returns nil for nil. If the ranges
// come from several namespaces, it takes defaults from none of those, and [Check] gives the error.
func Default(spec *corev1.PodSpec, ranges []corev1.LimitRange) *corev1.PodSpec {
	if spec == nil {
		return nil
	}
	d, _ := compileFor("", ranges).draftOf(&corev1.Pod{Spec: *spec})
	return d.store().writeTo(spec.DeepCopy())
}

// Check returns the error that [Admit] would give for a pod made from the spec. It applies the
// defaults itself, so pass the spec as written, and violations will say where each value came from.
func Check(spec *corev1.PodSpec, ranges []corev1.LimitRange) error {
	if spec == nil {
		return errNil("spec")
	}
	d, err := compileFor("", ranges).draftOf(&corev1.Pod{Spec: *spec})
	if err != nil {
		return err
	}
	return d.verdict("")
}

package limits

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/podspec"
)

// rangerAnnotation is where the server notes the defaults that it took from a range.
const rangerAnnotation = "kubernetes.io/limit-ranger"

// Admit returns a copy of a submitted pod as the server would store it, or nil and a [*Refusal].
//
// The copy has the defaults that bear on placement: requests and limits, with the annotation
// kubernetes.io/limit-ranger; host ports under hostNetwork; and, unless the pod has a UID and so is
// stored already, matchLabelKeys and mismatchLabelKeys merged into their selectors. Only resources
// are validated. A nil pod is a bad request.
func Admit(pod *corev1.Pod, ranges []corev1.LimitRange) (*corev1.Pod, error) {
	if pod == nil {
		return nil, errNil("pod")
	}
	admitted := pod.DeepCopy()
	d := newDraft(&admitted.Spec, prepare(pod.Namespace, ranges))
	if err := d.verdict(nameOf(&pod.ObjectMeta)); err != nil {
		return nil, err
	}
	// The class is settled before the last defaults, which can only matter beside pod-level zeros.
	class := QOS(admitted)
	if d.store(); QOS(admitted) != class {
		admitted.Status.QOSClass = class
	}
	if d.annotation != "" {
		metav1.SetMetaDataAnnotation(&admitted.ObjectMeta, rangerAnnotation, d.annotation)
	}
	if !podspec.Stored(pod) {
		podspec.MergeLabelKeys(admitted)
	}
	return admitted, nil
}

// Default returns a copy of a spec, such as a template's, with the requests, limits and host ports
// that its pods get, whether or not they are then admitted. It returns nil for nil.
func Default(spec *corev1.PodSpec, ranges []corev1.LimitRange) *corev1.PodSpec {
	if spec == nil {
		return nil
	}
	return newDraft(spec.DeepCopy(), prepare("", ranges)).store().spec
}

// Check returns the error that [Admit] would give for a pod made from the spec. It applies the
// defaults itself, so pass the spec as written, and violations will say where each value came from.
func Check(spec *corev1.PodSpec, ranges []corev1.LimitRange) error {
	if spec == nil {
		return errNil("spec")
	}
	return newDraft(spec.DeepCopy(), prepare("", ranges)).verdict("")
}

func (d *draft) verdict(podName string) error {
	if err := d.validate().refusal("Pod", podName); err != nil {
		return err
	}
	return d.checkBounds().refusal(corev1.ResourcePods, podName)
}

// AdmitClaim returns a [*Refusal] if the claim requests no storage, or if its requests break the min
// or max of a PersistentVolumeClaim item. A nil claim is a bad request.
func AdmitClaim(claim *corev1.PersistentVolumeClaim, ranges []corev1.LimitRange) error {
	if claim == nil {
		return errNil("claim")
	}
	name, requests := nameOf(&claim.ObjectMeta), claim.Spec.Resources.Requests.DeepCopy()
	roundAll(requests)
	if err := validateStorage(requests).refusal("PersistentVolumeClaim", name); err != nil {
		return err
	}
	var found objections
	for _, r := range prepare(claim.Namespace, ranges) {
		for _, b := range r.bounds {
			if b.of != corev1.LimitTypePersistentVolumeClaim || b.column == ratioColumn {
				continue
			}
			if broken, ok := b.judge(corev1.ResourceRequirements{Requests: requests}); ok {
				at := field.NewPath("spec", "resources", "requests").Key(string(b.name))
				found.add(b.clause(broken), b.violation(broken, at.String(), ""))
			}
		}
		found.endPolicy()
	}
	return found.refusal(corev1.ResourcePersistentVolumeClaims, name)
}

func validateStorage(requests corev1.ResourceList) *faults {
	found, at := new(faults), field.NewPath("spec", "resources").Key(string(corev1.ResourceStorage))
	switch storage, ok := requests[corev1.ResourceStorage]; {
	case !ok:
		found.addInvalid(corev1.ResourceStorage, "", field.Required(at, ""))
	case storage.Sign() <= 0:
		found.addInvalid(corev1.ResourceStorage, "", field.Invalid(at, text(storage), "must be greater than zero"))
	}
	return found
}

package workload

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/taint"
)

// maxCronJobName leaves room for the time that a CronJob adds to the names of its Jobs.
const maxCronJobName = 52

var specPath = field.NewPath("spec")

// Validate makes those of the API server's checks of a workload that bear on its pods. old is the
// workload that it replaces, or nil.
func (w *Workload) Validate(old *Workload) field.ErrorList {
	faults := slices.Concat(w.validateName(), w.validateSelector(), w.validateTemplate(), w.validateStrategy(),
		apivalidation.ValidateNonnegativeField(int64(w.Replicas), specPath.Child("replicas")))
	if old != nil && old.Object != nil && old.IsStored() {
		faults = append(faults, w.validateUpdate(old)...)
	}
	return faults
}

// TemplateField returns the path of the template, which is nil for a Pod.
func (w *Workload) TemplateField() (path *field.Path) {
	for _, step := range strings.Split(w.TemplatePath, "/")[1:] {
		if index, ok := Ordinal(step); ok {
			path = path.Index(index)
		} else {
			path = path.Child(step)
		}
	}
	return path
}

func (w *Workload) validateName() (faults field.ErrorList) {
	name, metadata := apivalidation.NameIsDNSSubdomain(w.Name, false), field.NewPath("metadata")
	switch {
	case w.GroupKind == StatefulSet:
		name = apivalidation.NameIsDNSLabel(w.Name, false)
	case w.GroupKind == CronJob && len(w.Name) > maxCronJobName:
		name = append(name, validation.MaxLenError(maxCronJobName))
	}
	for _, fault := range name {
		faults = append(faults, field.Invalid(metadata.Child("name"), w.Name, fault))
	}
	for _, fault := range apivalidation.ValidateNamespaceName(w.Namespace, false) {
		faults = append(faults, field.Invalid(metadata.Child("namespace"), w.Namespace, fault))
	}
	return faults
}

func (w *Workload) validateSelector() field.ErrorList {
	if w.Custom || w.GroupKind == Pod || w.GroupKind == Job || w.GroupKind == CronJob {
		return nil
	}
	path := specPath.Child("selector")
	if w.Selector == nil {
		return field.ErrorList{field.Required(path, "")}
	}
	if len(w.Selector.MatchLabels)+len(w.Selector.MatchExpressions) == 0 {
		return field.ErrorList{field.Invalid(path, w.Selector, "empty selector is invalid for "+strings.ToLower(w.Kind))}
	}
	if faults := metav1validation.ValidateLabelSelector(w.Selector, metav1validation.LabelSelectorValidationOptions{}, path); len(faults) > 0 {
		return faults
	}
	if own, err := selector.FromLabelSelector(w.Selector); err != nil || !own.Matches(w.Template.Labels) {
		return field.ErrorList{field.Invalid(w.TemplateField().Child("metadata", "labels"), w.Template.Labels, "`selector` does not match template `labels`")}
	}
	return nil
}

func (w *Workload) validateTemplate() (faults field.ErrorList) {
	template := w.TemplateField()
	if len(w.Template.Spec.Containers) == 0 {
		faults = append(faults, field.Required(template.Child("spec", "containers"), ""))
	}
	if w.Custom || w.GroupKind == Pod {
		return faults
	}
	path := template.Child("spec", "restartPolicy")
	switch policy, runsOnce := w.Template.Spec.RestartPolicy, w.GroupKind == Job || w.GroupKind == CronJob; {
	case runsOnce && (policy == "" || policy == corev1.RestartPolicyAlways):
		faults = append(faults, field.Required(path, `valid values: "OnFailure", "Never"`))
	case runsOnce && policy != corev1.RestartPolicyOnFailure && policy != corev1.RestartPolicyNever:
		faults = append(faults, field.NotSupported(path, policy, []corev1.RestartPolicy{corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever}))
	case !runsOnce && policy != "" && policy != corev1.RestartPolicyAlways:
		faults = append(faults, field.NotSupported(path, policy, []corev1.RestartPolicy{corev1.RestartPolicyAlways}))
	}
	// What depends on the release, such as numeric tolerations, is left to the admission of the pod.
	pod := &corev1.Pod{Spec: w.Template.Spec}
	pod.Labels = w.Template.Labels
	if w.GroupKind == Job || w.GroupKind == CronJob {
		pod.Labels = w.jobLabels(pod.Labels)
	}
	for _, fault := range fit.Validate(pod, taint.Numeric) {
		fault.Field = template.String() + "." + fault.Field
		faults = append(faults, fault)
	}
	return faults
}

// StrategyField returns the path of the update strategy.
func (w *Workload) StrategyField() *field.Path {
	if w.GroupKind == Deployment {
		return specPath.Child("strategy")
	}
	return specPath.Child("updateStrategy")
}

func (w *Workload) validateStrategy() (faults field.ErrorList) {
	s, path, rolling := w.Strategy, w.StrategyField(), w.StrategyField().Child("rollingUpdate")
	supported := []StrategyType{RollingUpdate, OnDelete}
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		supported = []StrategyType{Recreate, RollingUpdate}
		if s.Type == Recreate && o.Spec.Strategy.RollingUpdate != nil {
			faults = append(faults, field.Forbidden(rolling, "may not be specified when strategy `type` is 'Recreate'"))
		}
	case *appsv1.StatefulSet:
		faults = slices.Concat(apivalidation.ValidateNonnegativeField(int64(s.Partition), rolling.Child("partition")),
			apivalidation.ValidateNonnegativeField(int64(s.Start), specPath.Child("ordinals", "start")))
	case *appsv1.DaemonSet:
	default:
		return nil
	}
	if !slices.Contains(supported, s.Type) {
		return append(faults, field.NotSupported(path.Child("type"), s.Type, supported))
	}
	if s.Type != RollingUpdate || w.GroupKind == StatefulSet {
		return faults
	}
	faults = slices.Concat(faults, validateAmount(s.MaxSurge, rolling.Child("maxSurge")), ValidateShare(&s.MaxUnavailable, rolling.Child("maxUnavailable")))
	switch surge, unavailable := Scaled(s.MaxSurge, 100, true), Scaled(s.MaxUnavailable, 100, true); {
	case len(faults) > 0:
	case surge == 0 && unavailable == 0:
		faults = append(faults, field.Invalid(rolling.Child("maxUnavailable"), s.MaxUnavailable, "may not be 0 when `maxSurge` is 0"))
	case w.GroupKind == DaemonSet && surge > 0 && unavailable > 0:
		faults = append(faults, field.Invalid(rolling.Child("maxSurge"), s.MaxSurge, "may not be set when maxUnavailable is non-zero"))
	}
	return faults
}

// ValidateShare checks a count, or a percentage of at most 100. Nil is valid.
func ValidateShare(amount *intstr.IntOrString, path *field.Path) field.ErrorList {
	if amount == nil {
		return nil
	}
	if amount.Type == intstr.String && Scaled(*amount, 100, true) > 100 {
		return field.ErrorList{field.Invalid(path, amount, "must not be greater than 100%")}
	}
	return validateAmount(*amount, path)
}

// validateAmount checks a count or a percentage.
func validateAmount(amount intstr.IntOrString, path *field.Path) (faults field.ErrorList) {
	if amount.Type == intstr.Int {
		return apivalidation.ValidateNonnegativeField(int64(amount.IntVal), path)
	}
	for _, fault := range validation.IsValidPercent(amount.StrVal) {
		faults = append(faults, field.Invalid(path, amount, fault))
	}
	return faults
}

func (w *Workload) validateUpdate(old *Workload) (faults field.ErrorList) {
	if w.GroupKind != ReplicationController {
		faults = apivalidation.ValidateImmutableField(w.Selector, old.Selector, specPath.Child("selector"))
	}
	switch before := old.Object.(type) {
	case *appsv1.StatefulSet:
		after, _ := w.Object.(*appsv1.StatefulSet)
		if after.Spec.ServiceName != before.Spec.ServiceName || w.Strategy.Parallel != old.Strategy.Parallel || !slices.EqualFunc(w.Claims, old.Claims, sameClaim) {
			faults = append(faults, field.Forbidden(specPath, "serviceName, podManagementPolicy and volumeClaimTemplates of a StatefulSet cannot be updated"))
		}
	case *batchv1.Job:
		// A Job that has never started may still be told where to run.
		if unstarted := or(before.Spec.Suspend, false) && before.Status.StartTime == nil; !unstarted && !SameTemplate(w.Template, old.Template, "") {
			faults = append(faults, field.Invalid(w.TemplateField(), field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg))
		}
	}
	return faults
}

func sameClaim(a, b corev1.PersistentVolumeClaim) bool {
	setDefault(&a.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	setDefault(&b.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec, b.Spec)
}

// MayUpdatePod reports whether the spec of a stored pod differs only where the server lets it change.
func MayUpdatePod(old, updated *corev1.Pod) bool {
	before, after := old.Spec.DeepCopy(), updated.Spec.DeepCopy()
	for _, spec := range []*corev1.PodSpec{before, after} {
		spec.Tolerations, spec.SchedulingGates, spec.ActiveDeadlineSeconds = nil, nil, nil
		for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range containers {
				containers[i].Image = ""
			}
		}
	}
	return equality.Semantic.DeepEqual(before, after)
}

package validate

import (
	"errors"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	"github.com/kubematch/kubematch/internal/pod/priority"
	"github.com/kubematch/kubematch/internal/server/podsecurity"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/taint"
)

// surrounding checks the kinds that are no workloads, and bear on where their pods run.
func (c *checker) surrounding(o, old object.Object) {
	switch o := o.(type) {
	case *corev1.PersistentVolumeClaim:
		with(o, old, c.claim)
	case *corev1.PersistentVolume:
		with(o, old, c.persistentVolume)
	case *storagev1.StorageClass:
		with(o, old, c.storageClass)
	case *schedulingv1.PriorityClass:
		with(o, old, c.priorityClass)
	case *nodev1.RuntimeClass:
		with(o, old, c.runtimeClass)
	case *corev1.ResourceQuota:
		with(o, old, c.quota)
	case *corev1.LimitRange:
		c.add(labelcheck.For(c.release).Reword(limits.ValidateRange(&corev1.LimitRange{Spec: o.Spec}))...)
	case *corev1.Namespace:
		c.add(podsecurity.ValidateLabels(o.Labels)...)
		// An update's finalizers are ignored.
		for i := 0; i < len(o.Spec.Finalizers) && old == nil; i++ {
			c.finalizers(kinds.Namespace, fieldpath.New("spec").Child("finalizers"), []string{string(o.Spec.Finalizers[i])})
		}
	case *admissionregistrationv1.ValidatingWebhookConfiguration:
		c.webhooks(o.Webhooks)
	case *admissionregistrationv1.MutatingWebhookConfiguration:
		c.mutatingWebhooks(o.Webhooks)
	case *corev1.Node:
		c.add(taint.ValidateFor(c.release, o.Spec.Taints, field.NewPath("metadata", "taints"))...)
	case *resourcev1.ResourceClaim:
		c.deviceRequests(fieldpath.New("spec"), &o.Spec)
		if before, isUpdate := old.(*resourcev1.ResourceClaim); isUpdate {
			immutable(c, fieldpath.New("spec"), o.Spec, before.Spec)
		}
	case *resourcev1.ResourceClaimTemplate:
		c.labelsAndAnnotations(fieldpath.New("spec").Child("metadata"), o.Spec.Labels, o.Spec.Annotations)
		c.deviceRequests(fieldpath.New("spec").Child("spec"), &o.Spec.Spec)
		if before, isUpdate := old.(*resourcev1.ResourceClaimTemplate); isUpdate {
			immutable(c, fieldpath.New("spec"), o.Spec, before.Spec)
		}
	}
}

// unchanged forbids each field of the object itself that has changed.
func (c *checker) unchanged(changes ...choice) {
	c.forbidSet(nil, "may not be changed in an update", changes...)
}

func (c *checker) budget(spec *policyv1.PodDisruptionBudgetSpec) {
	at := fieldpath.New("spec")
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		c.invalidHere(at, "minAvailable and maxUnavailable cannot be both set")
	}
	c.share(at.Child("minAvailable"), spec.MinAvailable)
	c.share(at.Child("maxUnavailable"), spec.MaxUnavailable)
	c.add(labelcheck.For(c.release).Selector(spec.Selector, at.Child("selector").Field())...)
	oneOfIfGiven(c, at.Child("unhealthyPodEvictionPolicy"), spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
}

func (c *checker) priorityClass(class, old *schedulingv1.PriorityClass) {
	const highest = 1_000_000_000
	switch system := priority.Find(class.Name, slices.Values([]*schedulingv1.PriorityClass{})); {
	case strings.HasPrefix(class.Name, "system-") && (system == nil || system.Value != class.Value):
		c.forbidden(fieldpath.New("metadata").Child("name"), "the prefix system- is reserved")
	case system == nil && class.Value > highest:
		c.forbidden(fieldpath.New("value"), "must be at most 1000000000")
	}
	oneOfRequired(c, fieldpath.New("preemptionPolicy"), *class.PreemptionPolicy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	if old != nil {
		c.unchanged(choice{"value", class.Value != old.Value})
		immutable(c, fieldpath.New("preemptionPolicy"), class.PreemptionPolicy, old.PreemptionPolicy)
	}
}

func (c *checker) runtimeClass(class, old *nodev1.RuntimeClass) {
	c.dnsLabel(fieldpath.New("handler"), class.Handler)
	if s, at := class.Scheduling, fieldpath.New("scheduling"); s != nil {
		c.labels(at.Child("nodeSelector"), s.NodeSelector)
		c.add(taint.ValidateTolerations(s.Tolerations, at.Child("tolerations").Field(), taint.OptionFor(c.release))...)
		seen := sets.New[corev1.Toleration]()
		for i, t := range s.Tolerations {
			t.TolerationSeconds = nil
			unique(c, at.Child("tolerations").Index(i), seen, t)
		}
	}
	if class.Overhead != nil {
		var refusal *limits.Refusal
		if errors.As(limits.Check(&corev1.PodSpec{Overhead: class.Overhead.PodFixed}, nil), &refusal) {
			for _, err := range refusal.FieldErrors {
				err.Field = strings.TrimPrefix(err.Field, "spec.")
			}
			c.add(refusal.FieldErrors...)
		}
	}
	if old != nil {
		immutable(c, fieldpath.New("handler"), class.Handler, old.Handler)
	}
}

func (c *checker) deviceRequests(at *path, spec *resourcev1.ResourceClaimSpec) {
	c.atMost(at.Child("devices").Child("requests"), len(spec.Devices.Requests), resourcev1.DeviceRequestsMaxSize)
	// Package device reads these, as they need CEL.
	hasMore := len(spec.Devices.Constraints)+len(spec.Devices.Config) > 0
	wanted := func(at *path, class string, mode resourcev1.DeviceAllocationMode, count int64) {
		c.requiredSubdomain(at.Child("deviceClassName"), class)
		oneOf(c, at.Child("allocationMode"), mode, resourcev1.DeviceAllocationModeAll, resourcev1.DeviceAllocationModeExactCount)
		if count < 0 || count > 0 && mode == resourcev1.DeviceAllocationModeAll {
			c.invalid(at.Child("count"), count, "must be at least 1, and not be set for the mode All")
		}
	}
	names := sets.New[string]()
	for i, request := range spec.Devices.Requests {
		here := at.Child("devices").Child("requests").Index(i)
		c.dnsLabel(here.Child("name"), request.Name)
		unique(c, here.Child("name"), names, request.Name)
		c.exactlyOne(here, "way to ask for devices", choice{"exactly", request.Exactly != nil}, choice{"firstAvailable", len(request.FirstAvailable) > 0})
		if exact := request.Exactly; exact != nil {
			wanted(here.Child("exactly"), exact.DeviceClassName, exact.AllocationMode, exact.Count)
			hasMore = hasMore || len(exact.Selectors)+len(exact.Tolerations) > 0 || exact.Capacity != nil
		}
		c.atMost(here.Child("firstAvailable"), len(request.FirstAvailable), resourcev1.FirstAvailableDeviceRequestMaxSize)
		options := sets.New[string]()
		for j, option := range request.FirstAvailable {
			c.dnsLabel(here.Child("firstAvailable").Index(j).Child("name"), option.Name)
			wanted(here.Child("firstAvailable").Index(j), option.DeviceClassName, option.AllocationMode, option.Count)
			unique(c, here.Child("firstAvailable").Index(j).Child("name"), options, option.Name)
			hasMore = hasMore || len(option.Selectors)+len(option.Tolerations) > 0 || option.Capacity != nil
		}
	}
	if hasMore {
		c.notChecked(fieldpath.New("kind"), "whether the server takes the selectors, constraints and options of this claim")
	}
}

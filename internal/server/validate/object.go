package validate

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	pathvalidation "k8s.io/apimachinery/pkg/api/validation/path"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
	labelsyntax "github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/release"
)

// Object validates a typed object that has the server's defaults. old is nil for a new one, and else
// the one that it replaces, of the same Go type and with defaults too. Of a kind that has no rules
// here, only the metadata is checked. For a pod, [Pod] has the rest. isTaken tells whether another Service
// has a node port.
func Object(kind schema.GroupKind, o, old object.Object, r release.Release, isTaken func(port int32) bool) Report {
	c := &checker{release: r, isTaken: isTaken}
	c.object(kind, o, old)
	if len(c.Errors) == 0 || old == nil || !object.Stored(old) {
		return c.Report
	}
	// The server lets an update keep many of the faults that an earlier release stored.
	before, kept := &checker{release: r, isTaken: isTaken}, sets.New[string]()
	before.object(kind, old, old)
	for _, err := range before.Errors {
		kept.Insert(err.Error())
	}
	if !slices.ContainsFunc(c.Errors, func(err *field.Error) bool { return !kept.Has(err.Error()) }) {
		c.notChecked(fieldpath.New(c.Errors[0].Field), "whether an update may keep a fault that the stored object has: "+c.Errors[0].ErrorBody())
		c.Errors, c.Corrections = nil, nil
	}
	return c.Report
}

func (c *checker) object(kind schema.GroupKind, o, old object.Object) {
	c.metadata(kind, o, old == nil)
	switch o := o.(type) {
	case *corev1.Pod:
		with(o, old, c.podUpdate)
	case *corev1.ReplicationController:
		c.replicationController(&o.Spec)
	case *appsv1.ReplicaSet:
		with(o, old, c.replicaSet)
	case *appsv1.Deployment:
		with(o, old, c.deployment)
	case *appsv1.StatefulSet:
		with(o, old, c.statefulSet)
	case *appsv1.DaemonSet:
		with(o, old, c.daemonSet)
	case *batchv1.Job:
		with(o, old, c.job)
	case *batchv1.CronJob:
		with(o, old, c.cronJob)
	case *corev1.Service:
		with(o, old, c.service)
	case *policyv1.PodDisruptionBudget:
		c.budget(&o.Spec)
	case *autoscalingv1.HorizontalPodAutoscaler:
		c.autoscalerV1(&o.Spec)
	case *autoscalingv2.HorizontalPodAutoscaler:
		c.autoscaler(&o.Spec)
	default:
		c.surrounding(o, old)
	}
}

// with calls check with the old object as a T, or with nil.
func with[T any](o *T, old object.Object, check func(o, old *T)) {
	before, _ := any(old).(*T)
	check(o, before)
}

// metadata lets an object have no name, as one made from a template has none yet.
func (c *checker) metadata(kind schema.GroupKind, o metav1.Object, isNew bool) {
	at := fieldpath.New("metadata")
	if prefix := o.GetGenerateName(); prefix != "" {
		// The server shortens a prefix, and adds letters to it.
		c.name(kind, at.Child("generateName"), prefix[:min(len(prefix), 58)]+"x")
	}
	if o.GetName() != "" && isNew {
		c.name(kind, at.Child("name"), o.GetName())
	}
	if o.GetNamespace() != "" {
		c.dnsLabel(at.Child("namespace"), o.GetNamespace())
	}
	c.labelsAndAnnotations(at, o.GetLabels(), o.GetAnnotations())
	if owners := o.GetOwnerReferences(); len(owners) > 0 {
		c.owners(at.Child("ownerReferences"), owners)
	}
	c.finalizers(kind, at.Child("finalizers"), o.GetFinalizers())
}

// owners does not call apimachinery, whose errors are those of the linked version, not of the release.
func (c *checker) owners(list *path, owners []metav1.OwnerReference) {
	// The server drops an owner that is listed again.
	seen, controlled := sets.New[string](), false
	owners = slices.DeleteFunc(slices.Clone(owners), func(owner metav1.OwnerReference) bool { return !firstTime(seen, owner.String()) })
	for i, owner := range owners {
		at, missing := list, func(at *path, detail string) { c.invalid(at, "", detail) }
		if c.release.AtLeast(37) {
			at, missing = list.Index(i), c.required
		}
		for _, part := range [...][2]string{{"apiVersion", owner.APIVersion}, {"kind", owner.Kind}, {"name", owner.Name}, {"uid", string(owner.UID)}} {
			if part[1] == "" {
				missing(at.Child(part[0]), "an owner needs it")
			}
		}
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		if owner.APIVersion != "" && kind.Version == "" {
			c.invalid(at.Child("apiVersion"), owner.APIVersion, "has no version")
		}
		if _, banned := apivalidation.BannedOwners[kind]; banned {
			c.invalidHere(at, "this kind cannot own an object")
		}
		if owner.Controller != nil && *owner.Controller {
			if controlled {
				c.invalidHere(list, "only one owner may be the controller")
			}
			controlled = true
		}
	}
}

func (c *checker) name(kind schema.GroupKind, at *path, name string) {
	switch {
	case kind == kinds.Service && !c.release.AtLeast(36):
		syntax(c, at, name, validation.IsDNS1035Label(name))
	case kind == kinds.Service, kind == kinds.Namespace, kind == kinds.StatefulSet:
		c.dnsLabel(at, name)
	case kind.Group == rbacv1.GroupName, kind.Group == "certificates.k8s.io", kind == kinds.PodDisruptionBudget, kind.Kind == "Event", kind.Kind == "IPAddress":
		syntax(c, at, name, pathvalidation.IsValidPathSegmentName(name))
	default:
		c.subdomain(at, name)
	}
}

func (c *checker) labels(at *path, labels map[string]string) {
	for key, value := range labels {
		if !labelsyntax.IsKey(key) || !labelsyntax.IsValue(value) {
			c.add(labelcheck.For(c.release).Labels(labels, at.Field())...)
			return
		}
	}
}

func (c *checker) labelsAndAnnotations(at *path, labels, annotations map[string]string) {
	c.labels(at.Child("labels"), labels)
	valid := apivalidation.ValidateAnnotationsSize(annotations) == nil
	for key := range annotations {
		valid = valid && labelsyntax.IsKey(key)
	}
	if !valid {
		errs := apivalidation.ValidateAnnotations(annotations, at.Child("annotations").Field())
		slices.SortStableFunc(errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
		c.add(labelcheck.For(c.release).Reword(errs)...)
	}
}

func (c *checker) finalizers(kind schema.GroupKind, at *path, names []string) {
	if len(names) == 0 {
		return
	}
	c.add(apivalidation.ValidateFinalizers(names, at.Field())...)
	// The older API groups also want a domain in each name.
	if !slices.Contains([]string{corev1.GroupName, appsv1.GroupName, batchv1.GroupName, autoscalingv2.GroupName}, kind.Group) {
		return
	}
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	for i, name := range names {
		if !strings.Contains(name, "/") && !slices.Contains(standard, name) {
			c.invalid(at.Index(i), name, "must be a standard finalizer, or start with a domain")
		}
	}
}

// Package workload reads the objects that make pods, as the pods and claims that they make. It knows
// nothing of a cluster.
package workload

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
)

// ID identifies a workload. The zero ID is that of none.
type ID struct {
	object.Key
	// Part tells apart the templates of an object that has several.
	Part string
}

// Compare orders by namespace, name and kind.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name),
		cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group), cmp.Compare(id.Part, other.Part))
}

// IsZero reports whether the ID is that of no workload.
func (id ID) IsZero() bool { return id.Kind == "" }

// Sorted returns the IDs in order, each once.
func Sorted(ids []ID) []ID {
	return slices.Compact(slices.SortedFunc(slices.Values(ids), ID.Compare))
}

// Spec is one pod template, and how many pods are made of it and how. It is immutable.
type Spec struct {
	ID
	// Object is typed for the built-in kinds. It is nil for a workload that is known only by its pods.
	Object object.Object
	// Template is a Pod's own metadata and spec. TemplatePath is its JSON pointer in Object.
	Template     *corev1.PodTemplateSpec
	TemplatePath string
	// PodGroup is the one that its pods are scheduled with, if any.
	PodGroup object.Key
	// Selector is nil for the kinds that need none.
	Selector *metav1.LabelSelector
	// Replicas is how many pods should run at once. That of a DaemonSet is 0.
	Replicas int
	Strategy Strategy
	// Claims are the volumeClaimTemplates of a StatefulSet.
	Claims []corev1.PersistentVolumeClaim
	// Custom is set for a kind whose controller is not modelled.
	Custom bool
	// Deferred says that it makes its pods at a later time, so that they can only be admitted.
	Deferred bool
	// NotChecked is what could keep its pods from running. Uncertain could also let them run.
	NotChecked, Uncertain []reason.Reason

	// job is the spec of a Job, or of those that a CronJob starts.
	job *batchv1.JobSpec
}

// StrategyType is how the pods of an older template are replaced.
type StrategyType string

// The strategies. OnDelete also stands for the kinds that replace no pod.
const (
	OnDelete      StrategyType = "OnDelete"
	RollingUpdate StrategyType = "RollingUpdate"
	Recreate      StrategyType = "Recreate"
)

// Strategy holds the update settings of any kind, with the server's defaults.
type Strategy struct {
	Type                     StrategyType
	MaxSurge, MaxUnavailable intstr.IntOrString
	// History is how many ReplicaSets or ControllerRevisions of older templates are kept.
	History int
	// Paused is a Deployment's.
	Paused bool
	// These are a StatefulSet's. Start is its first ordinal.
	Parallel         bool
	Start, Partition int
}

// Scaled returns a count or a percentage of total. One that is invalid, and so refused, gives 0.
func Scaled(amount intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&amount, total, roundUp)
	return max(n, 0)
}

// RunsToCompletion reports whether its pods have work to finish, so that nothing waits for them to be ready.
func (id ID) RunsToCompletion() bool {
	return id.GroupKind == kinds.Job || id.GroupKind == kinds.CronJob
}

// TemplateField returns the path of the template, which is nil for a Pod.
func (s *Spec) TemplateField() (path *field.Path) {
	for _, step := range strings.Split(s.TemplatePath, "/")[1:] {
		if index, err := strconv.Atoi(step); err == nil {
			path = path.Index(index)
		} else {
			path = path.Child(step)
		}
	}
	return path
}

// StrategyField returns the path of the update strategy.
func (s *Spec) StrategyField() *field.Path {
	if s.GroupKind == kinds.Deployment {
		return field.NewPath("spec", "strategy")
	}
	return field.NewPath("spec", "updateStrategy")
}

// Doubt returns a reason for something about the workload that was not checked.
func (id ID) Doubt(field, subject string) reason.Reason {
	return reason.Reason{Code: reason.NotChecked, Field: field, Object: id.String(), Subject: subject}
}

// ControllerOf returns the key of an object's controller, if it has one.
func ControllerOf(o metav1.Object) (key object.Key, ok bool) {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil {
		return key, false
	}
	return object.Key{GroupKind: KindOf(owner.APIVersion, owner.Kind), Namespace: object.Namespace(o.GetNamespace()), Name: owner.Name}, true
}

// KindOf reads the kind of a reference. Without an apiVersion it is taken for the built-in one.
func KindOf(apiVersion, kind string) schema.GroupKind {
	if apiVersion == "" {
		for known := range builtIn {
			if known.Kind == kind {
				return known
			}
		}
	}
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}

// HasScale reports whether a kind is known to have the scale subresource, or known to lack it.
func HasScale(kind schema.GroupKind) (has, known bool) {
	switch kind {
	case kinds.Deployment, kinds.ReplicaSet, kinds.ReplicationController, kinds.StatefulSet, kinds.Rollout:
		return true, true
	case kinds.DaemonSet, kinds.Job, kinds.CronJob:
		return false, true
	}
	return false, false
}

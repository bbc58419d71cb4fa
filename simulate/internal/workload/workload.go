// Package workload reads the objects that make pods, as the pods and claims that they make. It
// holds the API server's defaults and checks of them, and knows nothing of a cluster.
package workload

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/simulate/internal/api"
)

// The built-in kinds.
var (
	Pod                   = schema.GroupKind{Kind: "Pod"}
	ReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	Deployment            = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}
	ReplicaSet            = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}
	StatefulSet           = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}
	DaemonSet             = schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"}
	Job                   = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}
	CronJob               = schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}
)

// ID identifies a workload. The zero ID is that of none.
type ID struct {
	api.Key
	// Part tells apart the templates of an object that has several.
	Part string
}

// Compare orders by namespace, name and kind.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name),
		cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group), cmp.Compare(id.Part, other.Part))
}

// Workload is one pod template, and how many pods are made of it and how. It is immutable.
type Workload struct {
	ID
	// Object is typed for the built-in kinds. It is nil for a workload that is known only by its pods.
	Object api.Object
	// Template is a Pod's own metadata and spec. TemplatePath is its JSON pointer in Object.
	Template     *corev1.PodTemplateSpec
	TemplatePath string
	// Selector is nil for the kinds that need none.
	Selector *metav1.LabelSelector
	// Replicas is how many pods should run at once. That of a DaemonSet is 0.
	Replicas int
	Strategy Strategy
	// Claims are the volumeClaimTemplates of a StatefulSet.
	Claims []corev1.PersistentVolumeClaim
	// Custom is set for a kind of the table, whose controller is not modelled.
	Custom bool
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
	// Paused is a Deployment's. The others are a StatefulSet's, and Start is its first ordinal.
	Paused           bool
	Parallel         bool
	Start, Partition int
}

// Scaled returns a count or a percentage of total. One that is invalid, and so refused, gives 0.
func Scaled(amount intstr.IntOrString, total int, roundUp bool) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&amount, total, roundUp)
	return max(n, 0)
}

// IsStored reports whether the workload is one of a dump.
func (w *Workload) IsStored() bool { return w.Object == nil || api.IsStored(w.Object) }

// ControllerOf returns the key of an object's controller, if it has one.
func ControllerOf(o metav1.Object) (key api.Key, ok bool) {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil {
		return key, false
	}
	return api.Key{GroupKind: KindOf(owner.APIVersion, owner.Kind), Namespace: cmp.Or(o.GetNamespace(), metav1.NamespaceDefault), Name: owner.Name}, true
}

// KindOf reads the kind of a reference. Without an apiVersion it is taken for the built-in one.
func KindOf(apiVersion, kind string) schema.GroupKind {
	if apiVersion == "" {
		for _, builtin := range Builtins() {
			if builtin.Kind == kind {
				return builtin
			}
		}
	}
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}

package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/nodepool"
)

type scope bool

const (
	namespaced  scope = false
	clusterWide scope = true
)

// kind is one that bears on placement.
type kind struct {
	apiVersion string
	scope      scope
	// empty is nil for a kind that the library reads as an Unstructured, as it does untypedVersions.
	empty           func() object
	untypedVersions []string
}

func typed[T any, P interface {
	*T
	object
}](apiVersion string, s scope, untypedVersions ...string) kind {
	return kind{apiVersion, s, func() object { return P(new(T)) }, untypedVersions}
}

func untyped(apiVersion string, s scope) kind { return kind{apiVersion: apiVersion, scope: s} }

var kinds = map[string]kind{
	"Pod":                     typed[corev1.Pod]("v1", namespaced),
	"ReplicationController":   typed[corev1.ReplicationController]("v1", namespaced),
	"Deployment":              typed[appsv1.Deployment]("apps/v1", namespaced),
	"StatefulSet":             typed[appsv1.StatefulSet]("apps/v1", namespaced),
	"DaemonSet":               typed[appsv1.DaemonSet]("apps/v1", namespaced),
	"ReplicaSet":              typed[appsv1.ReplicaSet]("apps/v1", namespaced),
	"Job":                     typed[batchv1.Job]("batch/v1", namespaced),
	"CronJob":                 typed[batchv1.CronJob]("batch/v1", namespaced),
	"HorizontalPodAutoscaler": typed[autoscalingv2.HorizontalPodAutoscaler]("autoscaling/v2", namespaced, "autoscaling/v1"),
	"Rollout":                 untyped("argoproj.io/v1alpha1", namespaced),
	"JobSet":                  untyped("jobset.x-k8s.io/v1alpha2", namespaced),
	"RayCluster":              untyped("ray.io/v1", namespaced),

	"Node":                typed[corev1.Node]("v1", clusterWide),
	"Namespace":           typed[corev1.Namespace]("v1", clusterWide),
	"Service":             typed[corev1.Service]("v1", namespaced),
	"PodDisruptionBudget": typed[policyv1.PodDisruptionBudget]("policy/v1", namespaced),

	"LimitRange":                       typed[corev1.LimitRange]("v1", namespaced),
	"ResourceQuota":                    typed[corev1.ResourceQuota]("v1", namespaced),
	"PriorityClass":                    typed[schedulingv1.PriorityClass]("scheduling.k8s.io/v1", clusterWide),
	"RuntimeClass":                     typed[nodev1.RuntimeClass]("node.k8s.io/v1", clusterWide),
	"MutatingWebhookConfiguration":     untyped("admissionregistration.k8s.io/v1", clusterWide),
	"ValidatingWebhookConfiguration":   untyped("admissionregistration.k8s.io/v1", clusterWide),
	"MutatingAdmissionPolicy":          untyped("admissionregistration.k8s.io/v1", clusterWide),
	"MutatingAdmissionPolicyBinding":   untyped("admissionregistration.k8s.io/v1", clusterWide),
	"ValidatingAdmissionPolicy":        untyped("admissionregistration.k8s.io/v1", clusterWide),
	"ValidatingAdmissionPolicyBinding": untyped("admissionregistration.k8s.io/v1", clusterWide),

	"PersistentVolumeClaim": typed[corev1.PersistentVolumeClaim]("v1", namespaced),
	"PersistentVolume":      typed[corev1.PersistentVolume]("v1", clusterWide),
	"StorageClass":          typed[storagev1.StorageClass]("storage.k8s.io/v1", clusterWide),
	"CSINode":               typed[storagev1.CSINode]("storage.k8s.io/v1", clusterWide),
	"CSIDriver":             typed[storagev1.CSIDriver]("storage.k8s.io/v1", clusterWide),
	"CSIStorageCapacity":    typed[storagev1.CSIStorageCapacity]("storage.k8s.io/v1", namespaced),
	"VolumeAttachment":      typed[storagev1.VolumeAttachment]("storage.k8s.io/v1", clusterWide),

	"ResourceClaim":         typed[resourcev1.ResourceClaim]("resource.k8s.io/v1", namespaced),
	"ResourceClaimTemplate": typed[resourcev1.ResourceClaimTemplate]("resource.k8s.io/v1", namespaced),
	"ResourceSlice":         typed[resourcev1.ResourceSlice]("resource.k8s.io/v1", clusterWide),
	"DeviceClass":           typed[resourcev1.DeviceClass]("resource.k8s.io/v1", clusterWide),
	"DeviceTaintRule":       untyped("resource.k8s.io/v1", clusterWide),

	"NodePool":     typed[nodepool.NodePool]("karpenter.sh/v1", clusterWide),
	"NodeClaim":    untyped("karpenter.sh/v1", clusterWide),
	"NodeOverlay":  untyped("karpenter.sh/v1alpha1", clusterWide),
	"EC2NodeClass": untyped("karpenter.k8s.aws/v1", clusterWide),
	"AKSNodeClass": untyped("karpenter.azure.com/v1beta1", clusterWide),
	"NodeClass":    untyped("eks.amazonaws.com/v1", clusterWide),
}

var kindNames = slices.Sorted(maps.Keys(kinds))

func kindOf(t metav1.TypeMeta) (k kind, known bool) {
	k, known = kinds[t.Kind]
	if !known || isForeign(t.APIVersion, k.apiVersion) {
		return kind{}, false
	}
	return k, true
}

// isForeign reports whether a kind only shares its name with ours, as longhorn.io's Node does. The
// group of a custom resource always has a dot.
func isForeign(apiVersion, ours string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	return strings.Contains(group, ".") && !strings.HasPrefix(ours, group+"/")
}

// closedGroups holds every kind of the API groups in which workloads live.
var closedGroups = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, policyv1.AddToScheme} {
		utilruntime.Must(add(scheme))
	}
	return scheme
})

// misspelt returns a note if an unknown kind cannot exist.
func misspelt(t metav1.TypeMeta) []note {
	gvk := t.GroupVersionKind()
	if closedGroups().Recognizes(gvk) {
		return nil
	}
	meant, near := spelling.Nearest(t.Kind, kindNames)
	var message string
	switch {
	case near && !isForeign(t.APIVersion, kinds[meant].apiVersion):
		message = fmt.Sprintf("the kind %s is unknown and was skipped; did you mean %s?", t.Kind, meant)
	case len(validation.IsDNS1035Label(strings.ToLower(t.Kind))) > 0:
		message = fmt.Sprintf("no kind can be named %+q, so the object was skipped", t.Kind)
	case closedGroups().IsVersionRegistered(gvk.GroupVersion()):
		message = fmt.Sprintf("%s has no kind %s, so the object was skipped", t.APIVersion, t.Kind)
	default:
		return nil
	}
	return []note{{message: message, invalid: true}}
}

package kinds

import (
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// group lists the kinds of an API group that share their versions. The lists have spaces between.
type group struct {
	name, versions          string
	namespaced, clusterWide string
}

// builtIn has each kind that a supported release can store. The first version is the one that it prefers.
var builtIn = []group{
	{
		"", "v1",
		"ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
		"Namespace Node PersistentVolume",
	},
	{"admissionregistration.k8s.io", "v1", "", "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration"},
	{"admissionregistration.k8s.io", "v1 v1beta1 v1alpha1", "", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"},
	{"apiextensions.k8s.io", "v1", "", "CustomResourceDefinition"},
	{"apiregistration.k8s.io", "v1", "", "APIService"},
	{"apps", "v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""},
	{"autoscaling", "v2 v1", "HorizontalPodAutoscaler", ""},
	{"batch", "v1", "CronJob Job", ""},
	{"certificates.k8s.io", "v1", "", "CertificateSigningRequest"},
	{"certificates.k8s.io", "v1 v1beta1 v1alpha1", "PodCertificateRequest", "ClusterTrustBundle"},
	{"coordination.k8s.io", "v1", "Lease", ""},
	{"discovery.k8s.io", "v1", "EndpointSlice", ""},
	{"events.k8s.io", "v1", "Event", ""},
	{"flowcontrol.apiserver.k8s.io", "v1", "", "FlowSchema PriorityLevelConfiguration"},
	{"networking.k8s.io", "v1", "Ingress NetworkPolicy", "IngressClass IPAddress ServiceCIDR"},
	{"node.k8s.io", "v1", "", "RuntimeClass"},
	{"policy", "v1", "PodDisruptionBudget", ""},
	{"rbac.authorization.k8s.io", "v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"},
	{"resource.k8s.io", "v1 v1beta2 v1beta1", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"},
	{"resource.k8s.io", "v1 v1beta2 v1alpha3", "", "DeviceTaintRule"},
	{"scheduling.k8s.io", "v1", "", "PriorityClass"},
	{"scheduling.k8s.io", "v1beta1 v1alpha3 v1alpha2 v1alpha1", "PodGroup Workload", ""},
	{"storage.k8s.io", "v1", "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment"},
	{"storage.k8s.io", "v1 v1beta1", "", "VolumeAttributesClass"},
}

// addOns has the custom kinds that the library reads.
var addOns = []group{
	{"argoproj.io", "v1alpha1", "Rollout", ""},
	{"eks.amazonaws.com", "v1", "", "NodeClass"},
	{"jobset.x-k8s.io", "v1alpha2", "JobSet", ""},
	{"karpenter.azure.com", "v1beta1 v1alpha2", "", "AKSNodeClass"},
	{"karpenter.k8s.aws", "v1", "", "EC2NodeClass"},
	{"karpenter.sh", "v1", "", "NodeClaim NodePool"},
	{"karpenter.sh", "v1alpha1", "", "NodeOverlay"},
	{"ray.io", "v1", "RayCluster", ""},
}

// Info is what is known of a kind.
type Info struct {
	// Versions holds those that a cluster may serve, the preferred one first. It must not be changed.
	Versions   []string
	Namespaced bool
	// BuiltIn is false for the kind of an add-on.
	BuiltIn bool
}

var table, inOrder = func() (table map[schema.GroupKind]Info, inOrder []schema.GroupKind) {
	table = map[schema.GroupKind]Info{}
	for i, g := range slices.Concat(builtIn, addOns) {
		namespaced := strings.Fields(g.namespaced)
		for _, name := range append(namespaced, strings.Fields(g.clusterWide)...) {
			k := schema.GroupKind{Group: g.name, Kind: name}
			table[k] = Info{strings.Fields(g.versions), slices.Contains(namespaced, name), i < len(builtIn)}
			inOrder = append(inOrder, k)
		}
	}
	return table, inOrder
}()

// Lookup returns what is known of a kind.
func Lookup(k schema.GroupKind) (info Info, known bool) {
	info, known = table[k]
	return info, known
}

// All yields every kind that is known, in the order of the table.
func All() iter.Seq[schema.GroupKind] { return slices.Values(inOrder) }

// Preferred returns a kind with its preferred version, or with v1 if it is not known.
func Preferred(k schema.GroupKind) schema.GroupVersionKind {
	if info, known := table[k]; known {
		return k.WithVersion(info.Versions[0])
	}
	return k.WithVersion("v1")
}

// Resource returns the resource of a kind by the rules of English. That is exact for a kind that is
// known. For another, only its definition tells for certain.
func Resource(k schema.GroupKind) schema.GroupResource {
	plural := strings.ToLower(k.Kind)
	endsIn := func(suffix string) bool { return strings.HasSuffix(plural, suffix) }
	switch stem, endsInY := strings.CutSuffix(plural, "y"); {
	case plural == "endpoints":
	case endsInY && strings.TrimRight(stem, "aeiou") == stem:
		plural = stem + "ies"
	case slices.ContainsFunc([]string{"s", "x", "ch", "sh"}, endsIn):
		plural += "es"
	default:
		plural += "s"
	}
	return schema.GroupResource{Group: k.Group, Resource: plural}
}

// Of returns the built-in kind that has a resource.
func Of(resource schema.GroupResource) (k schema.GroupKind, builtIn bool) {
	k, builtIn = byResource[resource]
	return k, builtIn
}

var byResource = func() map[schema.GroupResource]schema.GroupKind {
	all := map[schema.GroupResource]schema.GroupKind{}
	for k, info := range table {
		if info.BuiltIn {
			all[Resource(k)] = k
		}
	}
	return all
}()

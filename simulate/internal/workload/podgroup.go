package workload

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
)

// The PodGroups of the scheduler-plugins project and of Volcano, which their own schedulers read.
var (
	coschedulingGroup = schema.GroupKind{Group: "scheduling.x-k8s.io", Kind: "PodGroup"}
	volcanoGroup      = schema.GroupKind{Group: "scheduling.volcano.sh", Kind: "PodGroup"}
)

// PodGroupKinds returns Kubernetes' own and those of other schedulers.
func PodGroupKinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.PodGroup, coschedulingGroup, volcanoGroup}
}

// PodGroupOf returns the group that a pod or a template names, or the zero key. given holds it at a JSON
// pointer, and may have newer fields than our Go types.
func PodGroupOf(namespace string, pod *metav1.ObjectMeta, given runtime.Object, pointer string) object.Key {
	group := func(kind schema.GroupKind, name string) object.Key {
		return object.Key{GroupKind: kind, Namespace: namespace, Name: name}
	}
	// Admission refuses a name that is no text.
	if name, _ := newer.Field[string](given, strings.Split(pointer+"/spec/schedulingGroup/podGroupName", "/")[1:]...); name != "" {
		return group(kinds.PodGroup, name)
	}
	if name := pod.Labels["scheduling.x-k8s.io/pod-group"]; name != "" {
		return group(coschedulingGroup, name)
	}
	if name := cmp.Or(pod.Annotations["scheduling.k8s.io/group-name"], pod.Annotations["scheduling.volcano.sh/group-name"]); name != "" {
		return group(volcanoGroup, name)
	}
	return object.Key{}
}

// ReadGang returns what a PodGroup of any scheduler asks of its pods: how many must be placed together, which is 0
// if they are scheduled one by one, and the label of which all their nodes must have one value, if any.
func ReadGang(o object.Object) (minCount int, topologyKey string) {
	group, err := object.As[struct {
		Spec struct {
			MinMember        int `json:"minMember"`
			SchedulingPolicy struct {
				Gang struct {
					MinCount int `json:"minCount"`
				} `json:"gang"`
			} `json:"schedulingPolicy"`
			SchedulingConstraints struct {
				Topology []struct {
					Key string `json:"key"`
				} `json:"topology"`
			} `json:"schedulingConstraints"`
		} `json:"spec"`
	}](o)
	if err != nil {
		return 0, "" // One that cannot be read was refused.
	}
	for _, topology := range group.Spec.SchedulingConstraints.Topology {
		topologyKey = topology.Key
	}
	return max(group.Spec.MinMember, group.Spec.SchedulingPolicy.Gang.MinCount), topologyKey
}

package nodepool

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/nodepool/internal/nodeclass"
	"github.com/kubematch/kubematch/nodepool/internal/provision"
	"github.com/kubematch/kubematch/nodepool/internal/state"
)

// Kinds returns those of Karpenter and its providers that a [Planner] reads. NodePools go in
// [Config.Pools], and the others in [Config.Objects].
func Kinds() []schema.GroupKind {
	return append([]schema.GroupKind{{Group: provision.Group, Kind: kind}, nodeClaimKind}, nodeclass.Kinds()...)
}

var nodeClaimKind = schema.GroupKind{Group: provision.Group, Kind: "NodeClaim"}

// readObjects returns those that tell of machines, and gives the cluster the others.
func readObjects(objects []runtime.Object, cluster *fit.Cluster) (*state.Objects, error) {
	read, classKinds := new(state.Objects), nodeclass.Kinds()
	for i, o := range objects {
		kind, _, err := object.Identify(o)
		switch kind {
		case schema.GroupKind{Kind: "Node"}:
			read.Nodes, err = appendAs(read.Nodes, o)
		case schema.GroupKind{Kind: "Pod"}:
			read.DaemonPods, err = appendAs(read.DaemonPods, o)
		case nodeClaimKind:
			read.Claims, err = appendAs(read.Claims, o)
		default:
			if err == nil {
				err = cluster.Set(o)
			}
		}
		if slices.Contains(classKinds, kind) {
			read.Classes = append(read.Classes, o)
		}
		if err != nil && !errors.Is(err, fit.ErrUnusedKind) {
			return nil, fmt.Errorf("objects[%d]: %w", i, err)
		}
	}
	read.DaemonPods = slices.DeleteFunc(read.DaemonPods, func(pod *corev1.Pod) bool { return provision.DaemonSetOf(pod) == "" || podspec.Finished(pod) })
	return read, nil
}

func appendAs[T any](list []*T, o runtime.Object) ([]*T, error) {
	typed, err := object.As[T](o)
	return append(list, typed), err
}

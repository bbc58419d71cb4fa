package admission

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

// namespace is the policies of one namespace. Its slices are shared between chains, so a change
// makes new ones.
type namespace struct {
	// object is nil if the Namespace itself was not given.
	object      *corev1.Namespace
	limitRanges []*corev1.LimitRange
	ranges      limits.Ranges
	quotas      []*corev1.ResourceQuota
}

// Fork returns a copy to append to.
func (n *namespace) Fork() namespace {
	return namespace{n.object, slices.Clip(n.limitRanges), n.ranges, slices.Clip(n.quotas)}
}

func namespaceOf(meta metav1.Object) string { return object.Namespace(meta.GetNamespace()) }

func (c *Chain) namespace(name string) namespace {
	return c.orEmpty().namespaces.Get(object.Namespace(name))
}

// addRange leaves an earlier one of its name for compileRanges to drop.
func (n *namespace) addRange(r *corev1.LimitRange) {
	r.Namespace = namespaceOf(r)
	n.limitRanges = append(n.limitRanges, r)
}

func (n *namespace) compileRanges() {
	n.limitRanges = latest(n.limitRanges)
	// The first default wins, and a lister's order is arbitrary.
	n.ranges = limits.Compile(slices.SortedStableFunc(slices.Values(n.limitRanges), func(a, b *corev1.LimitRange) int {
		return cmp.Compare(a.Name, b.Name)
	})...)
}

// addQuota leaves an earlier one of its name for the caller to drop.
func (n *namespace) addQuota(q *corev1.ResourceQuota) {
	q.Namespace = namespaceOf(q)
	n.quotas = append(n.quotas, q)
}

// latest returns a copy of a list in which the last object of each name has the place of the first.
func latest[T metav1.Object](list []T) (kept []T) {
	places := map[string]int{}
	for _, o := range list {
		if i, seen := places[o.GetName()]; seen && o.GetName() != "" {
			kept[i] = o
		} else {
			places[o.GetName()], kept = len(kept), append(kept, o)
		}
	}
	return kept
}

func without[T metav1.Object](list []T, name string) []T {
	return slices.DeleteFunc(slices.Clone(list), func(o T) bool { return o.GetName() == name })
}

// removeFromNamespace takes out a Namespace, a LimitRange or a ResourceQuota.
func (c *Chain) removeFromNamespace(key object.Key) {
	name := cmp.Or(key.Namespace, key.Name)
	n := c.namespaces.Edit(name)
	switch key.GroupKind {
	case kinds.Namespace:
		n.object = nil
	case kinds.LimitRange:
		n.limitRanges = without(n.limitRanges, key.Name)
		n.compileRanges()
	default:
		n.quotas = without(n.quotas, key.Name)
	}
	if n.object == nil && len(n.limitRanges)+len(n.quotas) == 0 {
		c.namespaces.Delete(name)
	}
}

// checkNamespace is the plugin NamespaceLifecycle.
func (c *Chain) checkNamespace(kind schema.GroupKind, meta metav1.Object) error {
	name := namespaceOf(meta)
	why := reason.Reason{Field: "metadata.namespace", Subject: name}
	builtIn := []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}
	switch n := c.namespace(name).object; {
	case n == nil && c.complete(kinds.Namespace) && !slices.Contains(builtIn, name):
		why.Code = reason.NamespaceMissing
		return limits.NewRefusal(apierrors.NewNotFound(corev1.Resource("namespaces"), name), why)
	case n != nil && (n.Status.Phase == corev1.NamespaceTerminating || n.DeletionTimestamp != nil):
		reply := apierrors.NewForbidden(c.resourceOf(kind), nameOf(meta), fmt.Errorf("unable to create new content in namespace %s because it is being terminated", name))
		reply.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Message: "namespace " + name + " is being terminated", Field: why.Field}}
		why.Code = reason.NamespaceTerminating
		return limits.NewRefusal(reply, why)
	}
	return nil
}

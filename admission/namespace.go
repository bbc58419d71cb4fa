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

func namespaceOf(meta metav1.Object) string { return object.Namespace(meta.GetNamespace()) }

func (c *Chain) namespace(name string) namespace {
	return c.orEmpty().namespaces.Get(object.Namespace(name))
}

func (n *namespace) setRange(r *corev1.LimitRange) {
	r.Namespace = namespaceOf(r)
	n.limitRanges = replaced(n.limitRanges, r)
}

func (n *namespace) compileRanges() {
	// The first default wins, and a lister's order is arbitrary.
	n.ranges = limits.Compile(slices.SortedStableFunc(slices.Values(n.limitRanges), func(a, b *corev1.LimitRange) int {
		return cmp.Compare(a.Name, b.Name)
	})...)
}

func (n *namespace) setQuota(q *corev1.ResourceQuota) {
	q.Namespace = namespaceOf(q)
	n.quotas = replaced(n.quotas, q)
}

// replaced returns a copy of a list with the object in place of the one of its name, or else last.
func replaced[T metav1.Object](list []T, o T) []T {
	i := slices.IndexFunc(list, func(other T) bool { return other.GetName() == o.GetName() })
	if i >= 0 && o.GetName() != "" {
		return slices.Concat(list[:i], []T{o}, list[i+1:])
	}
	return append(slices.Clip(list), o)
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

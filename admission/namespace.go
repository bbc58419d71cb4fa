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

func namespaceOf(meta metav1.Object) string {
	return cmp.Or(meta.GetNamespace(), metav1.NamespaceDefault)
}

func (c *Chain) namespace(name string) namespace {
	return c.orEmpty().namespaces.Get(cmp.Or(name, metav1.NamespaceDefault))
}

func (n *namespace) setRange(r *corev1.LimitRange) {
	r.Namespace = namespaceOf(r)
	n.limitRanges = replaced(n.limitRanges, r)
}

func (n *namespace) compileRanges() {
	n.ranges = limits.Compile(n.limitRanges...)
}

func (n *namespace) setQuota(q *corev1.ResourceQuota) {
	q.Namespace = namespaceOf(q)
	n.quotas = replaced(n.quotas, q)
}

// replaced returns a copy of the list with the object in place of the one of its name, or at the end.
func replaced[T metav1.Object](list []T, o T) []T {
	i := slices.IndexFunc(list, func(other T) bool { return o.GetName() != "" && other.GetName() == o.GetName() })
	if i < 0 {
		return append(slices.Clip(list), o)
	}
	list = slices.Clone(list)
	list[i] = o
	return list
}

// checkNamespace is the plugin NamespaceLifecycle.
func (c *Chain) checkNamespace(kind schema.GroupKind, meta metav1.Object) error {
	name := namespaceOf(meta)
	why := reason.Reason{Field: "metadata.namespace", Subject: name}
	builtIn := []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}
	switch n := c.namespace(name).object; {
	case n == nil && c.complete(namespaceKind) && !slices.Contains(builtIn, name):
		why.Code = reason.NamespaceMissing
		return limits.NewRefusal(apierrors.NewNotFound(corev1.Resource("namespaces"), name), why)
	case n != nil && (n.Status.Phase == corev1.NamespaceTerminating || n.DeletionTimestamp != nil):
		reply := apierrors.NewForbidden(kinds.Resource(kind), nameOf(meta), fmt.Errorf("unable to create new content in namespace %s because it is being terminated", name))
		reply.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Message: "namespace " + name + " is being terminated", Field: why.Field}}
		why.Code = reason.NamespaceTerminating
		return limits.NewRefusal(reply, why)
	}
	return nil
}

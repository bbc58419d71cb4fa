package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/limits"
)

// CheckQuota takes the last step alone, for an object that is as the server would store it.
func (c *Chain) CheckQuota(stored runtime.Object) error {
	charge, meta, err := c.chargeOf(stored)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return c.checkCharge(charge, meta)
}

func (c *Chain) checkCharge(charge quota.Charge, meta metav1.Object) error {
	reply, violations := charge.Check(nameOf(meta), c.namespace(meta.GetNamespace()).quotas)
	if reply == nil {
		return nil
	}
	return limits.NewRefusal(reply, violations...)
}

// checkGrowth is CheckQuota for an update, which is charged only what it adds.
func (c *Chain) checkGrowth(s *submission) error {
	charge, _, err := c.chargeOf(s.object)
	before, _, other := c.chargeOf(s.old)
	if err := cmp.Or(err, other); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	charge.Usage = limits.Sub(charge.Usage, before.Usage)
	maps.DeleteFunc(charge.Usage, func(_ corev1.ResourceName, q resource.Quantity) bool { return q.Sign() <= 0 })
	if len(charge.Usage) == 0 {
		return nil
	}
	return c.checkCharge(charge, s.object)
}

// Charge returns a chain whose quotas have counted one more stored object, whether or not there is
// room. Its cost does not grow with the cluster. An object that cannot be read charges nothing.
func (c *Chain) Charge(stored runtime.Object) *Chain {
	return c.changeUsage(stored, (*resource.Quantity).Add)
}

// Refund is the inverse of [Chain.Charge], for an object that is gone. Usage stops at zero.
func (c *Chain) Refund(stored runtime.Object) *Chain {
	return c.changeUsage(stored, (*resource.Quantity).Sub)
}

// Quotas returns copies of a namespace's quotas, with the status that the chain goes by.
func (c *Chain) Quotas(namespace string) []corev1.ResourceQuota {
	var quotas []corev1.ResourceQuota
	for _, q := range c.namespace(namespace).quotas {
		quotas = append(quotas, *q.DeepCopy())
	}
	return quotas
}

// chargeOf spends nothing on an object in a namespace without quotas, whose charge is empty.
func (c *Chain) chargeOf(o runtime.Object) (quota.Charge, metav1.Object, error) {
	kind, meta, err := object.Identify(o)
	if err != nil || len(c.namespace(meta.GetNamespace()).quotas) == 0 || !c.isNamespaced(kind) {
		return quota.Charge{}, meta, err
	}
	charge, err := c.chargeOfKind(o, kind)
	return charge, meta, err
}

func (c *Chain) changeUsage(o runtime.Object, change func(*resource.Quantity, resource.Quantity)) *Chain {
	charge, meta, err := c.chargeOf(o)
	if err != nil || len(charge.Usage) == 0 {
		return c
	}
	next := c.fork()
	n := next.namespaces.Edit(namespaceOf(meta))
	n.quotas = slices.Clone(n.quotas)
	for i, q := range n.quotas {
		if charge.InScope(q) {
			changed := *q
			changed.Status.Used = maps.Clone(q.Status.Used)
			changeCounted(changed.Status.Used, charge.Usage, change)
			n.quotas[i] = &changed
		}
	}
	return next
}

// changeCounted changes only the names that are counted already.
func changeCounted(used, usage corev1.ResourceList, change func(*resource.Quantity, resource.Quantity)) {
	for name, q := range usage {
		if total, counted := used[name]; counted {
			total = amount.Tame(total)
			change(&total, q)
			if total.Sign() < 0 {
				total = resource.Quantity{}
			}
			used[name] = total
		}
	}
}

// readBySpec gives a quota that has no status.hard the one that its controller would. It returns a
// zero for each name that is still to be counted.
func readBySpec(q *corev1.ResourceQuota) (uncounted corev1.ResourceList) {
	if len(q.Status.Hard) > 0 {
		return nil
	}
	q.Status.Hard = q.Spec.Hard
	for name := range q.Status.Hard {
		if !resources.Has(q.Status.Used, name) {
			resources.Put(&uncounted, name, resource.Quantity{})
		}
	}
	return uncounted
}

// countUsage does the quota controller's work for the quotas of a new chain.
func (c *Chain) countUsage(objects []runtime.Object) error {
	uncounted, inNamespace := map[*corev1.ResourceQuota]corev1.ResourceList{}, map[string][]*corev1.ResourceQuota{}
	for name, n := range c.namespaces.All() {
		for _, q := range n.quotas {
			if used := readBySpec(q); used != nil {
				uncounted[q], inNamespace[name] = used, append(inNamespace[name], q)
			}
		}
	}
	// An object replaces an earlier one of its name, so only the last counts.
	seen := map[object.Key]bool{}
	for i := len(objects) - 1; i >= 0 && len(uncounted) > 0; i-- {
		kind, meta, _ := object.Identify(objects[i]) // New has identified each.
		key := object.Key{GroupKind: kind, Namespace: namespaceOf(meta), Name: meta.GetName()}
		if len(inNamespace[key.Namespace]) == 0 || seen[key] {
			continue
		}
		seen[key] = key.Name != ""
		charge, _, err := c.chargeOf(objects[i])
		if err != nil {
			return fmt.Errorf("objects[%d]: %w", i, err)
		}
		for _, q := range inNamespace[key.Namespace] {
			if charge.InScope(q) {
				changeCounted(uncounted[q], charge.Usage, (*resource.Quantity).Add)
			}
		}
	}
	for q, used := range uncounted {
		maps.Copy(used, q.Status.Used)
		q.Status.Used = used
	}
	return nil
}

// inheritUsage completes the quota that the namespace did not have before.
func (n *namespace) inheritUsage(before namespace) {
	for _, q := range n.quotas {
		if slices.Contains(before.quotas, q) {
			continue
		}
		var counted corev1.ResourceList
		if i := slices.IndexFunc(before.quotas, func(old *corev1.ResourceQuota) bool { return old.Name == q.Name }); i >= 0 {
			counted = before.quotas[i].Status.Used
		}
		for name := range readBySpec(q) {
			resources.Put(&q.Status.Used, name, counted[name])
		}
	}
}

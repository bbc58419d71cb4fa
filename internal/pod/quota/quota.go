// Package quota works out what an object charges to ResourceQuotas, and whether they let it be created.
package quota

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/reason"
)

// Charge is one object as quotas see it.
type Charge struct {
	// Usage is what the object adds to each quota that has it in scope.
	Usage    corev1.ResourceList
	Resource schema.GroupResource
	// AlsoTracks, if set, tells the names beside those in Usage that other objects of its kind charge.
	AlsoTracks func(corev1.ResourceName) bool
	// Meets is nil for a kind that no scope selects.
	Meets func(corev1.ScopedResourceSelectorRequirement) bool

	// pod is set for a pod, of which a quota may demand more than room.
	pod *corev1.Pod
}

// InScope reports whether the object meets all of the quota's scopes and its scopeSelector.
func (c Charge) InScope(q *corev1.ResourceQuota) bool {
	for _, name := range q.Spec.Scopes {
		if c.Meets == nil || !c.Meets(corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists}) {
			return false
		}
	}
	return q.Spec.ScopeSelector == nil || !slices.ContainsFunc(q.Spec.ScopeSelector.MatchExpressions, func(scope corev1.ScopedResourceSelectorRequirement) bool {
		return c.Meets == nil || !c.Meets(scope)
	})
}

// ClassMeets treats the class as a label, which an object without a class lacks.
func ClassMeets(class string, scope corev1.ScopedResourceSelectorRequirement) bool {
	listed := class != "" && slices.Contains(scope.Values, class)
	switch scope.Operator {
	case corev1.ScopeSelectorOpIn:
		return listed
	case corev1.ScopeSelectorOpNotIn:
		return !listed
	case corev1.ScopeSelectorOpExists:
		return class != ""
	case corev1.ScopeSelectorOpDoesNotExist:
		return class == ""
	}
	return false
}

// Check returns the server's reply if a quota forbids creating the object, with all that any quota
// has against it. It reads each quota's status, and not its namespace.
func (c Charge) Check(name string, quotas []*corev1.ResourceQuota) (*apierrors.StatusError, []reason.Reason) {
	var applying []limited
	for _, q := range quotas {
		if c.InScope(q) {
			applying = append(applying, limited{q, slices.DeleteFunc(resources.Names(q.Status.Hard), c.ignores)})
		}
	}
	// The server looks at no amount until every quota can be evaluated.
	var found objections
	for _, l := range applying {
		if c.pod != nil {
			l.checkStated(&c.pod.Spec, &found)
		}
		l.checkCounted(&found)
	}
	for _, l := range applying {
		l.checkRoom(c.Usage, &found)
	}
	if found.first == nil {
		return nil, nil
	}
	return apierrors.NewForbidden(c.Resource, name, found.first), found.violations
}

func (c Charge) ignores(name corev1.ResourceName) bool {
	return !resources.Has(c.Usage, name) && (c.AlsoTracks == nil || !c.AlsoTracks(name))
}

// Count returns a number of objects.
func Count(n int64) resource.Quantity {
	return *resource.NewQuantity(n, resource.DecimalSI)
}

// objections collects what quotas have against an object. The server reports only the first.
type objections struct {
	first      error
	violations []reason.Reason
}

func (o *objections) add(violations []reason.Reason, format string, args ...any) {
	if o.first == nil && len(violations) > 0 {
		o.first = fmt.Errorf(format, args...)
	}
	o.violations = append(o.violations, violations...)
}

// limited is a quota as it bears on one kind of object.
type limited struct {
	*corev1.ResourceQuota
	// names holds the sorted names in status.hard that the kind is charged under.
	names []corev1.ResourceName
}

func (l limited) object() string {
	return path.Join("ResourceQuota", l.Namespace) + "/" + l.Name
}

func (l limited) checkCounted(found *objections) {
	var all []string
	var violations []reason.Reason
	for _, charge := range l.names {
		all = append(all, string(charge))
		if !resources.Has(l.Status.Used, charge) {
			violations = append(violations, reason.Reason{Code: reason.QuotaUsageUnknown, Object: l.object(), Subject: string(charge)})
		}
	}
	found.add(violations, "status unknown for quota: %s, resources: %s", l.Name, strings.Join(all, ","))
}

func (l limited) checkRoom(usage corev1.ResourceList, found *objections) {
	var requested, used, most []string
	var violations []reason.Reason
	for _, charge := range l.names {
		need, taken, hard := usage[charge], amount.Rounded(l.Status.Used[charge]), amount.Rounded(l.Status.Hard[charge])
		left := hard.DeepCopy()
		left.Sub(taken)
		// An overdrawn resource does not block a pod that asks for none of it.
		if need.IsZero() || amount.Compare(need, left) <= 0 {
			continue
		}
		if left.Sign() < 0 {
			left = resource.Quantity{}
		}
		key := string(charge) + "="
		requested, used, most = append(requested, key+amount.Text(need)), append(used, key+amount.Text(taken)), append(most, key+amount.Text(hard))
		violations = append(violations, reason.Reason{Code: reason.QuotaExceeded, Field: "spec", Object: l.object(), Subject: string(charge), Want: amount.Text(need), Found: amount.Text(left)})
	}
	found.add(violations, "exceeded quota: %s, requested: %s, used: %s, limited: %s",
		l.Name, strings.Join(requested, ","), strings.Join(used, ","), strings.Join(most, ","))
}

// Package quota works out what an object charges to ResourceQuotas, and whether they let it be created.
package quota

import (
	"fmt"
	"math"
	"math/big"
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
// has against it. It does not look at the quotas' namespaces.
func (c Charge) Check(name string, quotas []*corev1.ResourceQuota) (*apierrors.StatusError, []reason.Reason) {
	applying := c.applying(quotas)
	// The server looks at no amount until every quota can be evaluated.
	var found objections
	for _, l := range applying {
		if c.pod != nil {
			l.checkStated(&c.pod.Spec, &found)
		}
		l.checkCounted(&found)
	}
	for _, l := range applying {
		found.addShortfalls(l, l.shortfalls(c.Usage))
	}
	if found.first == nil {
		return nil, nil
	}
	return apierrors.NewForbidden(c.Resource, name, found.first), found.violations
}

// Shortfall is one amount that a quota has too little of.
type Shortfall struct {
	Quota            *corev1.ResourceQuota
	Name             corev1.ResourceName
	Need, Used, Hard resource.Quantity
}

// Left returns what the quota has left, which is not negative.
func (s Shortfall) Left() resource.Quantity {
	left := s.Hard.DeepCopy()
	left.Sub(s.Used)
	if left.Sign() < 0 {
		return resource.Quantity{}
	}
	return left
}

// Shortfalls returns the amounts for which [Charge.Check] says that a quota is exceeded.
func (c Charge) Shortfalls(quotas []*corev1.ResourceQuota) (all []Shortfall) {
	for _, l := range c.applying(quotas) {
		all = append(all, l.shortfalls(c.Usage)...)
	}
	return all
}

// Copies returns how many such objects the quotas have room for, and the first name that allows no more.
func (c Charge) Copies(quotas []*corev1.ResourceQuota) (n int64, limiting corev1.ResourceName) {
	n = math.MaxInt64
	for _, l := range c.applying(quotas) {
		for _, name := range l.names {
			s := l.amounts(name, c.Usage)
			if s.Need.Sign() <= 0 {
				continue
			}
			whole := new(big.Int).Quo(thousandths(s.Left()), thousandths(s.Need))
			if whole.IsInt64() && whole.Int64() < n {
				n, limiting = whole.Int64(), name
			}
		}
	}
	return n, limiting
}

func (c Charge) applying(quotas []*corev1.ResourceQuota) (applying []limited) {
	for _, q := range quotas {
		if c.InScope(q) {
			applying = append(applying, limited{q, slices.DeleteFunc(resources.Names(hardOf(q)), c.ignores)})
		}
	}
	return applying
}

// hardOf returns the limits in force. A quota as it is written has no status, and gets that of its spec.
func hardOf(q *corev1.ResourceQuota) corev1.ResourceList {
	if len(q.Status.Hard) == 0 {
		return q.Spec.Hard
	}
	return q.Status.Hard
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
	// names holds the sorted names of its limits that the kind is charged under.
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
		if len(l.Status.Hard) > 0 && !resources.Has(l.Status.Used, charge) {
			violations = append(violations, reason.Reason{Code: reason.QuotaUsageUnknown, Object: l.object(), Subject: string(charge)})
		}
	}
	found.add(violations, "status unknown for quota: %s, resources: %s", l.Name, strings.Join(all, ","))
}

func (l limited) amounts(name corev1.ResourceName, usage corev1.ResourceList) Shortfall {
	return Shortfall{l.ResourceQuota, name, usage[name], amount.Rounded(l.Status.Used[name]), amount.Rounded(hardOf(l.ResourceQuota)[name])}
}

func (l limited) shortfalls(usage corev1.ResourceList) (short []Shortfall) {
	for _, name := range l.names {
		// An overdrawn resource does not block a pod that asks for none of it.
		if s := l.amounts(name, usage); !s.Need.IsZero() && amount.Compare(s.Need, s.Left()) > 0 {
			short = append(short, s)
		}
	}
	return short
}

func (o *objections) addShortfalls(l limited, short []Shortfall) {
	var requested, used, most []string
	var violations []reason.Reason
	for _, s := range short {
		key := string(s.Name) + "="
		requested, used, most = append(requested, key+amount.Text(s.Need)), append(used, key+amount.Text(s.Used)), append(most, key+amount.Text(s.Hard))
		violations = append(violations, reason.Reason{
			Code: reason.QuotaExceeded, Field: "spec", Object: l.object(), Subject: string(s.Name), Want: amount.Text(s.Need), Found: amount.Text(s.Left()),
		})
	}
	o.add(violations, "exceeded quota: %s, requested: %s, used: %s, limited: %s",
		l.Name, strings.Join(requested, ","), strings.Join(used, ","), strings.Join(most, ","))
}

// thousandths is exact, as a quota's amounts are beyond 64 bits in thousandths from 9 petabytes on.
func thousandths(q resource.Quantity) *big.Int {
	q = amount.Rounded(q)
	q.Mul(1000)
	exact, _ := new(big.Rat).SetString(q.AsDec().String()) // It is a decimal number.
	return exact.Num()
}

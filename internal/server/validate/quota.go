package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/pod/resources"
)

// countedByName holds the names without a domain that a quota may have, beside those of pods.
var countedByName = []corev1.ResourceName{
	corev1.ResourceQuotas, corev1.ResourceServices, corev1.ResourceReplicationControllers, corev1.ResourceSecrets, corev1.ResourceConfigMaps,
	corev1.ResourcePersistentVolumeClaims, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers, corev1.ResourceRequestsStorage,
}

func (c *checker) quota(q, old *corev1.ResourceQuota) {
	at := fieldpath.New("spec")
	for _, name := range resources.Names(q.Spec.Hard) {
		here, most := at.Child("hard").Key(string(name)), q.Spec.Hard[name]
		c.qualifiedName(here, string(name))
		if !resources.HasDomain(name) && !c.isStandardInQuota(name) {
			c.invalid(here, name, "must be a standard resource of quotas, or start with a domain")
		}
		if most.Sign() < 0 {
			c.invalid(here, amount.Text(amount.Tame(most)), "must not be negative")
		}
		isCount := name == corev1.ResourcePods || resources.IsExtended(name) || name != corev1.ResourceRequestsStorage && slices.Contains(countedByName, name)
		if rounded := amount.Rounded(most); isCount && !rounded.RoundUp(0) {
			c.invalid(here, amount.Text(amount.Rounded(most)), "must be a whole number")
		}
	}
	c.quotaScopes(at.Child("scopes"), at.Child("scopes"), q.Spec.Scopes, q.Spec.Hard)
	if s := q.Spec.ScopeSelector; s != nil {
		c.scopeSelector(at.Child("scopeSelector").Child("matchExpressions"), s.MatchExpressions, q.Spec.Hard)
	}
	if old != nil {
		immutable(c, at.Child("scopes"), sets.New(q.Spec.Scopes...), sets.New(old.Spec.Scopes...))
	}
}

// scopeSelector gives no expression an index, as the server does not.
func (c *checker) scopeSelector(at *path, expressions []corev1.ScopedResourceSelectorRequirement, hard corev1.ResourceList) {
	var scopes []corev1.ResourceQuotaScope
	for _, e := range expressions {
		scopes = append(scopes, e.ScopeName)
		isClass := e.ScopeName == corev1.ResourceQuotaScopePriorityClass || e.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass
		switch lists := e.Operator == corev1.ScopeSelectorOpIn || e.Operator == corev1.ScopeSelectorOpNotIn; {
		case e.Operator != corev1.ScopeSelectorOpExists && !isClass && c.limitedByScope(e.ScopeName) != nil:
			c.invalid(at.Child("operator"), e.Operator, "must be Exists for the scope "+string(e.ScopeName))
		case lists && len(e.Values) == 0:
			c.required(at.Child("values"), "as the operator is "+string(e.Operator))
		case lists:
		case e.Operator != corev1.ScopeSelectorOpExists && e.Operator != corev1.ScopeSelectorOpDoesNotExist:
			c.invalid(at.Child("operator"), e.Operator, "must be In, NotIn, Exists or DoesNotExist")
		case len(e.Values) > 0:
			c.invalid(at.Child("values"), e.Values, "must be empty, as the operator is "+string(e.Operator))
		}
	}
	c.quotaScopes(at, at.Child("scopeName"), scopes, hard)
}

func (c *checker) quotaScopes(at, nameAt *path, scopes []corev1.ResourceQuotaScope, hard corev1.ResourceList) {
	all, names := sets.New(scopes...), resources.Names(hard)
	for _, scope := range sets.List(all) {
		allowed := c.limitedByScope(scope)
		if allowed == nil {
			c.invalid(nameAt, scope, "unsupported scope")
			continue
		}
		for _, name := range names {
			if c.isStandardInQuota(name) && !slices.Contains(allowed, name) {
				c.invalid(at, scope, "does not apply to "+string(name))
			}
		}
		if all.Has("Not" + scope) {
			c.invalid(at, scope, "conflicts with Not"+string(scope))
		}
	}
}

// limitedByScope returns the standard names that a quota with the scope may have, or nil if it is no scope.
func (c *checker) limitedByScope(scope corev1.ResourceQuotaScope) []corev1.ResourceName {
	switch scope {
	case corev1.ResourceQuotaScopeBestEffort:
		return []corev1.ResourceName{corev1.ResourcePods}
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeNotBestEffort,
		corev1.ResourceQuotaScopePriorityClass, corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return []corev1.ResourceName{corev1.ResourcePods, "cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"}
	case corev1.ResourceQuotaScopeVolumeAttributesClass:
		if c.release.AtLeast(33) {
			return []corev1.ResourceName{corev1.ResourcePersistentVolumeClaims, corev1.ResourceRequestsStorage}
		}
	}
	return nil
}

func (c *checker) isStandardInQuota(name corev1.ResourceName) bool {
	return !resources.HasDomain(name) && (quota.ChargesPods(name, c.release) || slices.Contains(countedByName, name))
}

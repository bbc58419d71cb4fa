package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// Dynamic admission is webhooks and policies. The chain runs none, and only tells which could apply.

const (
	webhookSuffix = "WebhookConfiguration"
	bindingSuffix = "Binding"
)

func dynamicKinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, phase := range []string{"Mutating", "Validating"} {
		for _, suffix := range []string{webhookSuffix, "AdmissionPolicy", "AdmissionPolicy" + bindingSuffix} {
			kinds = append(kinds, schema.GroupKind{Group: admissionv1.GroupName, Kind: phase + suffix})
		}
	}
	return kinds
}

type dynamicKey struct {
	kind schema.GroupKind
	name string
}

// dynamic is a webhook configuration, a policy or a binding.
type dynamic struct {
	// matchers has one entry for each webhook, else one.
	matchers []matcher
	// policy is the one that a binding enforces. It is empty for a binding that only warns.
	policy string
}

// matcher tells the requests that something is asked about. It leaves out matchConditions.
type matcher struct {
	name                string
	namespaces, objects selector.Selector
	rules, except       []admissionv1.NamedRuleWithOperations
}

// setDynamic reads a mutating kind as the validating one, which has the same fields for matching.
func (c *Chain) setDynamic(o runtime.Object, key dynamicKey) error {
	switch {
	case key.kind.Group != admissionv1.GroupName || !slices.Contains(dynamicKinds(), key.kind):
		return nil
	case strings.HasSuffix(key.kind.Kind, webhookSuffix):
		return withCopy(o, func(config *admissionv1.ValidatingWebhookConfiguration) {
			c.dynamic.Set(key, ofWebhooks(config.Webhooks))
		})
	case strings.HasSuffix(key.kind.Kind, bindingSuffix):
		return withCopy(o, func(binding *admissionv1.ValidatingAdmissionPolicyBinding) {
			c.dynamic.Set(key, ofBinding(&binding.Spec))
		})
	}
	return withCopy(o, func(policy *admissionv1.ValidatingAdmissionPolicy) {
		c.dynamic.Set(key, dynamic{matchers: []matcher{newMatcher("", policy.Spec.MatchConstraints)}})
	})
}

func ofWebhooks(hooks []admissionv1.ValidatingWebhook) dynamic {
	var d dynamic
	for _, hook := range hooks {
		match := admissionv1.MatchResources{NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector}
		for _, rule := range hook.Rules {
			match.ResourceRules = append(match.ResourceRules, admissionv1.NamedRuleWithOperations{RuleWithOperations: rule})
		}
		// A webhook without rules is never called, where a binding without rules takes its policy's.
		if len(hook.Rules) > 0 {
			d.matchers = append(d.matchers, newMatcher(hook.Name, &match))
		}
	}
	return d
}

func ofBinding(spec *admissionv1.ValidatingAdmissionPolicyBindingSpec) dynamic {
	if len(spec.ValidationActions) > 0 && !slices.Contains(spec.ValidationActions, admissionv1.Deny) {
		return dynamic{}
	}
	return dynamic{[]matcher{newMatcher("", spec.MatchResources)}, spec.PolicyName}
}

func newMatcher(name string, match *admissionv1.MatchResources) matcher {
	match = cmp.Or(match, new(admissionv1.MatchResources))
	return matcher{name, orEverything(match.NamespaceSelector), orEverything(match.ObjectSelector), match.ResourceRules, match.ExcludeResourceRules}
}

// orEverything follows the server's default for a nil selector. An invalid one could fail any request.
func orEverything(s *metav1.LabelSelector) selector.Selector {
	compiled, err := selector.FromLabelSelector(s)
	if s == nil || err != nil {
		return selector.FromMap(nil)
	}
	return compiled
}

// dynamicFor names the webhooks and policies that could be asked about the creation of an object.
func (c *Chain) dynamicFor(kind schema.GroupKind, meta metav1.Object) []reason.Reason {
	if c.dynamic.Len() == 0 {
		return nil
	}
	created := creation{kinds.Resource(kind), meta, c.namespace(meta.GetNamespace()).object}
	var reasons []reason.Reason
	for key, d := range c.dynamic.All() {
		for _, m := range d.matchers {
			switch {
			case !m.matches(created):
			case strings.HasSuffix(key.kind.Kind, webhookSuffix):
				reasons = append(reasons, notChecked("", key.kind.Kind+"/"+key.name, "the admission webhook "+m.name))
			case d.policy != "":
				policy := dynamicKey{schema.GroupKind{Group: key.kind.Group, Kind: strings.TrimSuffix(key.kind.Kind, bindingSuffix)}, d.policy}
				if c.policyMatches(policy, created) {
					reasons = append(reasons, notChecked("", policy.kind.Kind+"/"+policy.name, "the admission policy "+policy.name))
				}
			}
		}
	}
	slices.SortFunc(reasons, func(a, b reason.Reason) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Subject, b.Subject))
	})
	return slices.Compact(reasons)
}

func (c *Chain) policyMatches(key dynamicKey, created creation) bool {
	policy, known := c.dynamic.Lookup(key)
	if !known {
		return !c.complete(key.kind)
	}
	return policy.matchers[0].matches(created)
}

// creation is a request to create an object.
type creation struct {
	resource schema.GroupResource
	meta     metav1.Object
	// namespace is nil if its labels are not known.
	namespace *corev1.Namespace
}

func (m matcher) matches(c creation) bool {
	if len(m.rules) > 0 && !slices.ContainsFunc(m.rules, c.isListed) || slices.ContainsFunc(m.except, c.isListed) || !m.objects.Matches(c.meta.GetLabels()) {
		return false
	}
	labels, namespaces := map[string]string{}, m.namespaces
	if c.namespace == nil {
		namespaces = namespaces.Restrict(func(key string) bool { return key == corev1.LabelMetadataName })
	} else {
		maps.Copy(labels, c.namespace.Labels)
	}
	labels[corev1.LabelMetadataName] = namespaceOf(c.meta)
	return namespaces.Matches(labels)
}

func (c creation) isListed(rule admissionv1.NamedRuleWithOperations) bool {
	hasAny := func(list []string, wanted ...string) bool {
		return slices.ContainsFunc(list, func(entry string) bool { return entry == "*" || slices.Contains(wanted, entry) })
	}
	creates := slices.Contains(rule.Operations, admissionv1.Create) || slices.Contains(rule.Operations, admissionv1.OperationAll)
	onlyClusterWide := rule.Scope != nil && *rule.Scope == admissionv1.ClusterScope
	return creates && (!onlyClusterWide || !c.isNamespaced()) && hasAny(rule.APIGroups, c.resource.Group) &&
		hasAny(rule.Resources, c.resource.Resource, c.resource.Resource+"/*", "*/*") &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, c.meta.GetName()))
}

// isNamespaced is false where that is not known.
func (c creation) isNamespaced() bool {
	return c.meta.GetNamespace() != "" || c.resource == kinds.Resource(podKind) || c.resource == kinds.Resource(claimKind)
}

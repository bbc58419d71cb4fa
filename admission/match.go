package admission

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apilabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/selector"
)

// Match is the part of a webhook or a policy that says which requests it gets, as the API server reads
// it, but for matchConditions. It is immutable and safe to share. The zero value matches nothing.
type Match struct {
	namespaces, objects selector.Selector
	rules, except       []admissionregistrationv1.NamedRuleWithOperations
	// exact says that a rule for another version of the resource does not count.
	exact bool
}

// Request is what a [Match] looks at.
type Request struct {
	Operation   admissionregistrationv1.OperationType
	Resource    schema.GroupVersionResource
	Subresource string
	// A cluster-wide object has no Namespace.
	Namespace, Name string
	// Labels are the object's. For a Delete, they are those that it had.
	Labels map[string]string
	// OldLabels are for an Update.
	OldLabels map[string]string
	// NamespaceLabels need not hold kubernetes.io/metadata.name, which every namespace has.
	NamespaceLabels map[string]string
}

// CompileMatch reads the matchConstraints of a policy, or the matchResources of its binding. What is
// left out has the server's default: a selector that is nil selects everything, and so do no rules at
// all. An error names the selector that is invalid.
func CompileMatch(m *admissionregistrationv1.MatchResources) (Match, error) {
	m = cmp.Or(m, &admissionregistrationv1.MatchResources{}).DeepCopy()
	namespaces, err := selector.FromLabelSelectorOr(m.NamespaceSelector, selector.Everything())
	if err != nil {
		return Match{}, fmt.Errorf("namespaceSelector: %w", err)
	}
	objects, err := selector.FromLabelSelectorOr(m.ObjectSelector, selector.Everything())
	if err != nil {
		return Match{}, fmt.Errorf("objectSelector: %w", err)
	}
	exact := m.MatchPolicy != nil && *m.MatchPolicy == admissionregistrationv1.Exact
	return Match{namespaces, objects, m.ResourceRules, m.ExcludeResourceRules, exact}, nil
}

// CompileWebhook is [CompileMatch] for a webhook, which without rules gets no request. A mutating one has
// the same Rules, MatchPolicy and selectors to copy.
func CompileWebhook(hook *admissionregistrationv1.ValidatingWebhook) (Match, error) {
	if hook == nil || len(hook.Rules) == 0 {
		return Match{}, nil
	}
	m := admissionregistrationv1.MatchResources{NamespaceSelector: hook.NamespaceSelector, ObjectSelector: hook.ObjectSelector, MatchPolicy: hook.MatchPolicy}
	for _, rule := range hook.Rules {
		m.ResourceRules = append(m.ResourceRules, admissionregistrationv1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	return CompileMatch(&m)
}

// Matches reports whether the webhook or the policy gets the request.
//
// Unless matchPolicy is Exact, a rule for another version of the resource counts too, if that version is
// served. Any version of a custom resource is taken to be.
func (m Match) Matches(r Request) bool {
	return !m.lists(m.except, &r) && (len(m.rules) == 0 || m.lists(m.rules, &r)) && m.selectsObject(&r) && m.selectsNamespace(&r)
}

// inAnyNamespace returns a match for a namespace of which only the name is known.
func (m Match) inAnyNamespace() Match {
	m.namespaces = m.namespaces.Restrict(func(key string) bool { return key == corev1.LabelMetadataName })
	return m
}

func (m Match) selectsObject(r *Request) bool {
	// The options of a connection have no labels.
	if r.Operation == admissionregistrationv1.Connect {
		return m.objects.IsEverything()
	}
	return m.objects.Matches(r.Labels) || r.Operation == admissionregistrationv1.Update && m.objects.Matches(r.OldLabels)
}

func (r *Request) isForNamespace() bool {
	return r.Resource.GroupResource() == corev1.Resource("namespaces")
}

func (m Match) selectsNamespace(r *Request) bool {
	name, labels := r.Namespace, r.NamespaceLabels
	switch writes := r.Operation == admissionregistrationv1.Create || r.Operation == admissionregistrationv1.Update; {
	case m.namespaces.IsEverything(), name == "" && !r.isForNamespace():
		return true
	case r.isForNamespace() && (labels == nil || writes && r.Subresource == ""):
		name, labels = r.Name, r.Labels
	case r.isForNamespace():
		name = r.Name
	}
	if _, named := labels[corev1.LabelMetadataName]; !named {
		labels = apilabels.Merge(labels, apilabels.Set{corev1.LabelMetadataName: name})
	}
	return m.namespaces.Matches(labels)
}

func (m Match) lists(rules []admissionregistrationv1.NamedRuleWithOperations, r *Request) bool {
	for i := range rules {
		rule := &rules[i]
		if listsResource(rule.Resources, r) && listed(rule.Operations, r.Operation) && listed(rule.APIGroups, r.Resource.Group) &&
			m.listsVersion(rule.APIVersions, r.Resource) && inScope(rule.Scope, r) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name)) {
			return true
		}
	}
	return false
}

func listed[T ~string](list []T, wanted T) bool {
	return slices.Contains(list, wanted) || slices.Contains(list, "*")
}

func listsResource(list []string, r *Request) bool {
	return slices.ContainsFunc(list, func(entry string) bool {
		resource, subresource, _ := strings.Cut(entry, "/")
		return (resource == "*" || resource == r.Resource.Resource) && (subresource == "*" || subresource == r.Subresource)
	})
}

// listsVersion takes a rule without versions, which no server stores, to be for all.
func (m Match) listsVersion(list []string, resource schema.GroupVersionResource) bool {
	if len(list) == 0 || listed(list, resource.Version) {
		return true
	}
	kind, builtIn := kinds.Of(resource.GroupResource())
	info, _ := kinds.Lookup(kind)
	return !m.exact && (!builtIn || slices.ContainsFunc(info.Versions, func(served string) bool { return slices.Contains(list, served) }))
}

func inScope(scope *admissionregistrationv1.ScopeType, r *Request) bool {
	own := admissionregistrationv1.NamespacedScope
	if r.Namespace == "" || r.isForNamespace() {
		own = admissionregistrationv1.ClusterScope
	}
	return scope == nil || *scope == admissionregistrationv1.AllScopes || *scope == own
}

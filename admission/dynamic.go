package admission

import (
	"cmp"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/reason"
)

// Dynamic admission is webhooks and policies. The chain runs none, and only tells which could apply.
const (
	mutatingPrefix = "Mutating"
	webhookSuffix  = "WebhookConfiguration"
	bindingSuffix  = "Binding"
)

var dynamicKinds = func() (all []schema.GroupKind) {
	for _, phase := range []string{mutatingPrefix, "Validating"} {
		for _, suffix := range []string{webhookSuffix, "AdmissionPolicy", "AdmissionPolicy" + bindingSuffix} {
			all = append(all, schema.GroupKind{Group: admissionregistrationv1.GroupName, Kind: phase + suffix})
		}
	}
	return all
}()

// dynamic is a webhook configuration, a policy or a binding.
type dynamic struct {
	// matches has one entry for each webhook, else one.
	matches []namedMatch
	// policy is the one that a binding enforces. It is empty for a binding that only warns.
	policy string
}

type namedMatch struct {
	Match
	name string
}

// orAll takes a selector that is invalid to match all, as it could fail any request.
func orAll(m Match, err error) Match {
	if err != nil {
		m, _ = CompileMatch(nil) // It has no selector to fail on.
	}
	return m
}

// setDynamic reads a mutating kind as the validating one, which has the same fields for matching.
func (c *Chain) setDynamic(o runtime.Object, key object.Key) (err error) {
	var d dynamic
	switch {
	case key.Group != admissionregistrationv1.GroupName || !slices.Contains(dynamicKinds, key.GroupKind):
		return nil
	case strings.HasSuffix(key.Kind, webhookSuffix):
		err = object.With(o, func(config *admissionregistrationv1.ValidatingWebhookConfiguration) {
			for i, hook := range config.Webhooks {
				d.matches = append(d.matches, namedMatch{orAll(CompileWebhook(&config.Webhooks[i])), hook.Name})
			}
		})
	case strings.HasSuffix(key.Kind, bindingSuffix):
		err = object.With(o, func(binding *admissionregistrationv1.ValidatingAdmissionPolicyBinding) {
			if actions := binding.Spec.ValidationActions; len(actions) == 0 || slices.Contains(actions, admissionregistrationv1.Deny) {
				d = dynamic{[]namedMatch{{orAll(CompileMatch(binding.Spec.MatchResources)), binding.Spec.PolicyName}}, binding.Spec.PolicyName}
			}
		})
	default:
		err = object.With(o, func(policy *admissionregistrationv1.ValidatingAdmissionPolicy) {
			d.matches = []namedMatch{{orAll(CompileMatch(policy.Spec.MatchConstraints)), key.Name}}
		})
	}
	c.dynamic.Set(key, d)
	return err
}

// dynamicFor names the webhooks and policies that could get a request, and tells whether one may change it.
func (c *Chain) dynamicFor(s *submission) (reasons []reason.Reason, mutating bool) {
	if c.dynamic.Len() == 0 {
		return nil, false
	}
	gets := c.matcherFor(s)
	for key, d := range c.dynamic.All() {
		isWebhook := strings.HasSuffix(key.Kind, webhookSuffix)
		// The server keeps the configurations of webhooks from webhooks, and policies from policies.
		if slices.Contains(dynamicKinds, s.kind.GroupKind()) && isWebhook == strings.HasSuffix(s.kind.Kind, webhookSuffix) || slices.Contains(c.config.Trusted, key.Name) {
			continue
		}
		for _, m := range d.matches {
			policy := object.Key{GroupKind: schema.GroupKind{Group: key.Group, Kind: strings.TrimSuffix(key.Kind, bindingSuffix)}, Name: d.policy}
			switch {
			case !gets(m.Match) || slices.Contains(c.config.Trusted, m.name):
				continue
			case isWebhook:
				reasons = append(reasons, notChecked("", key.String(), "the admission webhook "+m.name))
			case d.policy != "" && c.policyGets(policy, gets):
				reasons = append(reasons, notChecked("", policy.String(), "the admission policy "+policy.Name))
			default:
				continue
			}
			mutating = mutating || strings.HasPrefix(key.Kind, mutatingPrefix)
		}
	}
	slices.SortFunc(reasons, func(a, b reason.Reason) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Subject, b.Subject))
	})
	return slices.Compact(reasons), mutating
}

func (c *Chain) policyGets(key object.Key, gets func(Match) bool) bool {
	policy, known := c.dynamic.Lookup(key)
	if !known {
		return !c.complete(key.GroupKind)
	}
	return gets(policy.matches[0].Match)
}

// matcherFor returns whether a match could get a submission, for all that is known of its namespace.
func (c *Chain) matcherFor(s *submission) func(Match) bool {
	r := Request{
		Operation: admissionregistrationv1.Create, Resource: c.resourceOf(s.kind.GroupKind()).WithVersion(s.kind.Version),
		Namespace: s.namespace, Name: s.object.GetName(), Labels: s.object.GetLabels(),
	}
	if s.old != nil {
		r.Operation, r.OldLabels = admissionregistrationv1.Update, s.old.GetLabels()
	}
	if s.namespace != "" {
		n := c.namespace(s.namespace).object
		if n == nil {
			return func(m Match) bool { return m.inAnyNamespace().Matches(r) }
		}
		r.NamespaceLabels = n.Labels
	}
	return func(m Match) bool { return m.Matches(r) }
}

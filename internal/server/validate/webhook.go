package validate

import (
	"net/url"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
	"github.com/kubematch/kubematch/internal/label/labelcheck"
)

func (c *checker) mutatingWebhooks(hooks []admissionregistrationv1.MutatingWebhook) {
	var common []admissionregistrationv1.ValidatingWebhook
	for i, h := range hooks {
		oneOfIfGiven(c, fieldpath.New("webhooks").Index(i).Child("reinvocationPolicy"), h.ReinvocationPolicy, "IfNeeded", "Never")
		common = append(common, admissionregistrationv1.ValidatingWebhook{
			Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, FailurePolicy: h.FailurePolicy, MatchPolicy: h.MatchPolicy,
			NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector, SideEffects: h.SideEffects,
			TimeoutSeconds: h.TimeoutSeconds, AdmissionReviewVersions: h.AdmissionReviewVersions, MatchConditions: h.MatchConditions,
		})
	}
	c.webhooks(common)
}

func (c *checker) webhooks(hooks []admissionregistrationv1.ValidatingWebhook) {
	names := sets.New[string]()
	for i, h := range hooks {
		at := fieldpath.New("webhooks").Index(i)
		c.add(validation.IsFullyQualifiedName(at.Child("name").Field(), h.Name)...)
		unique(c, at.Child("name"), names, h.Name)
		for j := range h.Rules {
			c.webhookRule(at.Child("rules").Index(j), &h.Rules[j])
		}
		oneOfIfGiven(c, at.Child("failurePolicy"), h.FailurePolicy, "Fail", "Ignore")
		oneOfIfGiven(c, at.Child("matchPolicy"), h.MatchPolicy, "Equivalent", "Exact")
		if h.SideEffects == nil {
			c.required(at.Child("sideEffects"), "must be None or NoneOnDryRun")
		}
		oneOfIfGiven(c, at.Child("sideEffects"), h.SideEffects, "None", "NoneOnDryRun")
		inRange(c, at.Child("timeoutSeconds"), h.TimeoutSeconds, 1, 30)
		c.add(labelcheck.For(c.release).Selector(h.NamespaceSelector, at.Child("namespaceSelector").Field())...)
		c.add(labelcheck.For(c.release).Selector(h.ObjectSelector, at.Child("objectSelector").Field())...)
		c.reviewVersions(at.Child("admissionReviewVersions"), h.AdmissionReviewVersions)
		c.webhookClient(at.Child("clientConfig"), &h.ClientConfig)
		if len(h.MatchConditions) > 0 {
			c.notChecked(at.Child("matchConditions"), "whether the conditions of a webhook compile")
		}
	}
}

func (c *checker) reviewVersions(at *path, versions []string) {
	seen := sets.New[string]()
	for i, version := range versions {
		syntax(c, at.Index(i), version, validation.IsDNS1035Label(version))
		if !firstTime(seen, version) {
			c.invalid(at.Index(i), version, "is listed twice")
		}
	}
	if len(versions) == 0 {
		c.required(at, "must have v1 or v1beta1")
	} else if !seen.HasAny("v1", "v1beta1") {
		c.invalid(at, versions, "must have v1 or v1beta1")
	}
}

func (c *checker) webhookRule(at *path, rule *admissionregistrationv1.RuleWithOperations) {
	wildcardAlone(c, at.Child("operations"), rule.Operations)
	wildcardAlone(c, at.Child("apiGroups"), rule.APIGroups)
	wildcardAlone(c, at.Child("apiVersions"), rule.APIVersions)
	for i, operation := range rule.Operations {
		oneOf(c, at.Child("operations").Index(i), operation, "*", "CONNECT", "CREATE", "DELETE", "UPDATE")
	}
	for i, version := range rule.APIVersions {
		c.given(at.Child("apiVersions").Index(i), version)
	}
	oneOfIfGiven(c, at.Child("scope"), rule.Scope, "*", "Cluster", "Namespaced")
	if len(rule.Resources) == 0 {
		c.required(at.Child("resources"), "")
	}
	named := sets.New(rule.Resources...)
	for i, entry := range rule.Resources {
		c.given(at.Child("resources").Index(i), entry)
		resource, subresource, split := strings.Cut(entry, "/")
		wider := sets.New("*/*", "*")
		if split {
			wider = sets.New("*/*", resource+"/*", "*/"+subresource)
		}
		// Whether the server notices an overlap depends on the order of the entries.
		if len(named) < len(rule.Resources) && strings.Contains(entry, "*") || named.HasAny(wider.Delete(entry).UnsortedList()...) {
			c.notChecked(at.Child("resources"), "resources that overlap, which the server is likely to refuse")
			return
		}
	}
}

func wildcardAlone[T ~string](c *checker, at *path, list []T) {
	if len(list) == 0 {
		c.required(at, "")
	} else if len(list) > 1 && slices.Contains(list, "*") {
		c.invalid(at, list, "may have nothing beside *")
	}
}

// webhookClient blames a Service's missing name on its namespace and the reverse, as the server does.
func (c *checker) webhookClient(at *path, client *admissionregistrationv1.WebhookClientConfig) {
	switch service, here := client.Service, at.Child("service"); {
	case (service == nil) == (client.URL == nil):
		c.required(at, "exactly one of url and service must be given")
	case service == nil:
		u, err := url.Parse(*client.URL)
		if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			c.invalidHere(at.Child("url"), "must be https://HOST/PATH, with no user, query or fragment")
		}
	default:
		if service.Name == "" {
			c.required(here.Child("namespace"), "the Service needs a name")
		}
		if service.Namespace == "" {
			c.required(here.Child("name"), "the Service needs a namespace")
		}
		inRange(c, here.Child("port"), service.Port, 1, 65535)
		if service.Path != nil && *service.Path != "" && *service.Path != "/" {
			rest, absolute := strings.CutPrefix(*service.Path, "/")
			if !absolute {
				c.invalid(here.Child("path"), *service.Path, "must start with /")
			}
			for segment := range strings.SplitSeq(strings.TrimSuffix(rest, "/"), "/") {
				c.subdomain(here.Child("path"), segment)
			}
		}
	}
}

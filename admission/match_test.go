package admission_test

import (
	"encoding/json"
	"maps"
	"math/rand"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/admissiontest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

func TestMatchAgreesWithAPlainModel(t *testing.T) {
	answers := map[bool]int{}
	proptest.ForAll(t, 5000, admissiontest.DrawQuestion, func(t require.TestingT, q admissiontest.Question) {
		before, _ := json.Marshal(q)
		m, err := admission.CompileMatch(&q.Match)
		require.NoError(t, err)
		want := plainlyMatches(q)
		require.Equal(t, want, m.Matches(q.Request))
		require.JSONEq(t, string(before), toJSON(t, q))
		answers[want]++
	})
	assert.Greater(t, min(answers[true], answers[false]), 500)
}

func plainlyMatches(q admissiontest.Question) bool {
	selects := func(s *metav1.LabelSelector, sets ...map[string]string) bool {
		parsed, _ := metav1.LabelSelectorAsSelector(s)
		return s == nil || parsed.Empty() || slices.ContainsFunc(sets, func(set map[string]string) bool { return parsed.Matches(labels.Set(set)) })
	}
	r, lists := q.Request, func(rule admissionregistrationv1.NamedRuleWithOperations) bool { return plainlyLists(rule, q) }
	objects := map[admissionregistrationv1.OperationType][]map[string]string{"CREATE": {r.Labels}, "UPDATE": {r.Labels, r.OldLabels}, "DELETE": {r.Labels}}
	name, ofNamespace := r.Namespace, r.NamespaceLabels
	if r.Resource.Resource == "namespaces" {
		name = r.Name
		if r.Subresource == "" && (r.Operation == "CREATE" || r.Operation == "UPDATE") {
			ofNamespace = r.Labels
		}
	}
	named := map[string]string{"kubernetes.io/metadata.name": name}
	maps.Copy(named, ofNamespace)
	return selects(q.Match.ObjectSelector, objects[r.Operation]...) && (name == "" || selects(q.Match.NamespaceSelector, named)) &&
		!slices.ContainsFunc(q.Match.ExcludeResourceRules, lists) && (q.Match.ResourceRules == nil || slices.ContainsFunc(q.Match.ResourceRules, lists))
}

// plainlyLists reads each entry of a rule as a glob.
func plainlyLists(rule admissionregistrationv1.NamedRuleWithOperations, q admissiontest.Question) bool {
	r, versions, scope := q.Request, []string{q.Request.Resource.Version}, "Namespaced"
	if q.Match.MatchPolicy == nil || *q.Match.MatchPolicy == "Equivalent" {
		versions = admissiontest.Served[r.Resource.GroupResource()]
	}
	if r.Resource.Resource == "nodes" || r.Resource.Resource == "namespaces" {
		scope = "Cluster"
	}
	var resources []string
	for _, entry := range rule.Resources {
		if !strings.Contains(entry, "/") {
			entry += "/"
		}
		resources = append(resources, entry)
	}
	return globs(rule.Operations, string(r.Operation)) && globs(rule.APIGroups, r.Resource.Group) && globs(rule.APIVersions, versions...) &&
		globs(resources, r.Resource.Resource+"/"+r.Subresource) && (rule.ResourceNames == nil || slices.Contains(rule.ResourceNames, r.Name)) &&
		(rule.Scope == nil || globs([]admissionregistrationv1.ScopeType{*rule.Scope}, scope))
}

func globs[T ~string](patterns []T, texts ...string) bool {
	for _, pattern := range patterns {
		for _, text := range texts {
			if matched, _ := path.Match(string(pattern), text); matched {
				return true
			}
		}
	}
	return false
}

func TestCompileMatch(t *testing.T) {
	request := admissiontest.DrawQuestion(rand.New(rand.NewSource(1))).Request
	everything, err := admission.CompileMatch(nil)
	require.NoError(t, err)
	assert.True(t, everything.Matches(request))
	assert.False(t, admission.Match{}.Matches(request))
	for _, hook := range []*admissionregistrationv1.ValidatingWebhook{nil, {}} {
		idle, err := admission.CompileWebhook(hook)
		require.NoError(t, err)
		assert.False(t, idle.Matches(request))
	}
	for _, name := range []string{"namespaceSelector", "objectSelector"} {
		_, err = admission.CompileMatch(decode[admissionregistrationv1.MatchResources](name + ": {matchExpressions: [{key: a, operator: Is}]}"))
		require.ErrorContains(t, err, name+": ")
	}

	deleted := admission.Request{Operation: "DELETE", Name: "a", Labels: map[string]string{"team": "a"}}
	deleted.Resource.Version, deleted.Resource.Resource = "v1", "namespaces"
	ofTeam, err := admission.CompileMatch(decode[admissionregistrationv1.MatchResources]("namespaceSelector: {matchLabels: {team: a}}"))
	require.NoError(t, err)
	assert.True(t, ofTeam.Matches(deleted), "a namespace needs its labels only once")
}

const anyRule = `[{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]`

func TestWebhooksAndPoliciesThatGetARequest(t *testing.T) {
	const (
		hook    = "ValidatingWebhookConfiguration hooks webhooks: [{name: b, rules: " + anyRule + "}, {name: a, rules: " + anyRule + "}]\n"
		policy  = "ValidatingAdmissionPolicy p spec: {matchConstraints: {resourceRules: " + anyRule + "}}\n"
		binding = "ValidatingAdmissionPolicyBinding bound spec: {policyName: p, validationActions: [Audit, Deny]}\n"
		role    = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole"
		config  = "apiVersion: v1, kind: ConfigMap"
	)
	selecting := func(selector string) string {
		return "ValidatingWebhookConfiguration hooks webhooks: [{name: a, rules: " + anyRule + ", " + selector + "}]\n"
	}
	team := selecting("namespaceSelector: {matchLabels: {team: a}}")
	for name, c := range map[string]struct {
		policies, object string
		config           admission.Config
		want             string
	}{
		"all, in order":                     {hook + policy + binding, config, admission.Config{}, "p a b"},
		"a trusted webhook":                 {hook, config, admission.Config{Trusted: []string{"a"}}, "b"},
		"a trusted configuration":           {hook, config, admission.Config{Trusted: []string{"hooks"}}, ""},
		"a trusted policy":                  {policy + binding, config, admission.Config{Trusted: []string{"p"}}, ""},
		"a policy without a binding":        {policy, config, admission.Config{}, ""},
		"a policy that was not given":       {binding, config, admission.Config{}, "p"},
		"a policy that does not exist":      {binding, config, admission.Config{Complete: admission.Kinds()}, ""},
		"a policy for other objects":        {binding + "ValidatingAdmissionPolicy p spec: {matchConstraints: {objectSelector: {matchLabels: {a: b}}}}", config, admission.Config{}, ""},
		"a binding that only warns":         {policy + strings.Replace(binding, "Deny", "Warn", 1), config, admission.Config{}, ""},
		"a mutating binding has no actions": {"MutatingAdmissionPolicyBinding b spec: {policyName: m}", config, admission.Config{}, "m"},
		"no webhook gets a webhook":         {hook + policy + binding, "apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration", admission.Config{}, "p"},
		"a namespace that was not given":    {team, config, admission.Config{}, "a"},
		"a namespace of another team":       {team + "Namespace default", config, admission.Config{}, ""},
		"a namespace of another name":       {selecting("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: a}}"), config, admission.Config{}, ""},
		"a cluster-wide object":             {team + "Namespace default", role, admission.Config{}, "a"},
		"a selector that is invalid":        {selecting("objectSelector: {matchExpressions: [{key: a, operator: Is}]}"), config, admission.Config{}, "a"},
		"the plural of a definition": {
			sandboxes + "\n" + strings.ReplaceAll(hook, `resources: ["*"]`, "resources: [sandboxen]"), "apiVersion: example.com/v1, kind: Sandbox", admission.Config{}, "a b",
		},
	} {
		var names []string
		for _, subject := range subjects(chainOf(t, c.config, c.policies).NotChecked(anyObject.object(c.object + ", metadata: {name: a}"))) {
			names = append(names, subject[strings.LastIndex(subject, " ")+1:])
		}
		assert.Equal(t, c.want, strings.Join(names, " "), name)
	}
	labelled := table{frame: "{" + config + ", metadata: {name: a, labels: {%s}}}", policies: selecting("objectSelector: {matchLabels: {a: b}}")}
	labelled.over("a: b").run(t, []row{{"an update that takes the label off", "", ":?"}})
	labelled.over("a: c").run(t, []row{{"an update without the label", "", ""}})
}

func TestARefusalThatAWebhookMayPreventIsUnknown(t *testing.T) {
	const hooks = "WebhookConfiguration a webhooks: [{name: a, rules: " + anyRule + "}]\n"
	const invalid, full = "restartPolicy: Sometimes", "ResourceQuota q spec: {hard: {pods: 0}}"
	for name, c := range map[string]struct {
		policies, spec string
		want           reason.Verdict
	}{
		"a field that it may set":      {"Mutating" + hooks, invalid, reason.Unknown},
		"beside one that validates":    {"Mutating" + hooks + "Validating" + hooks, invalid, reason.Unknown},
		"a webhook that only looks":    {"Validating" + hooks, invalid, reason.No},
		"a field that cannot be read":  {"Mutating" + hooks, "restartpolicy: Never", reason.No},
		"a quota that is full already": {"Mutating" + hooks + full, "", reason.No},
	} {
		result := podSpec.among(c.policies).check(t, c.spec)
		assert.Equal(t, c.want, result.Verdict(), name)
		assert.Error(t, result.Err(), name)
	}
}

// Package admissiontest draws requests, and the rules of webhooks and policies. Only tests import it.
package admissiontest

import (
	"encoding/json"
	"math/rand"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// Question is a request, and a match that may get it.
type Question struct {
	Match   admissionregistrationv1.MatchResources
	Request admission.Request
}

// String returns the question as JSON.
func (q Question) String() string {
	text, _ := json.Marshal(q) // These types always marshal.
	return string(text)
}

var resources = []schema.GroupResource{
	{Resource: "pods"}, {Resource: "nodes"}, {Resource: "namespaces"},
	{Group: "autoscaling", Resource: "horizontalpodautoscalers"}, {Group: "example.com", Resource: "widgets"},
}

// Served holds the versions of each resource that a question may have.
var Served = map[schema.GroupResource][]string{
	resources[0]: {"v1"}, resources[1]: {"v1"}, resources[2]: {"v1"}, resources[3]: {"v1", "v2"}, resources[4]: {"v1", "v2", "v3"},
}

// DrawQuestion draws from so few names that about one question in four matches.
func DrawQuestion(r *rand.Rand) Question {
	resource := proptest.Pick(r, resources...)
	request := admission.Request{
		Operation: proptest.Pick[admissionregistrationv1.OperationType](r, "CREATE", "UPDATE", "DELETE", "CONNECT"),
		Resource:  resource.WithVersion(proptest.Pick(r, Served[resource]...)), Subresource: proptest.Pick(r, "", "", "status"),
		Name: proptest.Pick(r, "a", "b"), Labels: drawLabels(r), OldLabels: drawLabels(r), NamespaceLabels: drawLabels(r),
	}
	if resource.Resource != "nodes" && resource.Resource != "namespaces" {
		request.Namespace = proptest.Pick(r, "a", "b")
	}
	drawRule := func(r *rand.Rand) (rule admissionregistrationv1.NamedRuleWithOperations) {
		rule.Operations = proptest.Some(r, 1, 2, request.Operation, "*", "UPDATE")
		rule.APIGroups = proptest.Some(r, 1, 2, resource.Group, "*", "apps")
		rule.APIVersions = proptest.Some(r, 1, 2, "v1", "v2", "v3", "*")
		rule.Resources = proptest.Some(r, 1, 3, resource.Resource, resource.Resource+"/*", resource.Resource+"/status", "*", "*/*", "*/status", "secrets")
		rule.ResourceNames = proptest.Pick(r, nil, nil, []string{"a"})
		rule.Scope = maybe[admissionregistrationv1.ScopeType](r, "*", "Cluster", "Namespaced")
		return rule
	}
	return Question{admissionregistrationv1.MatchResources{
		NamespaceSelector: drawSelector(r, "team", "kubernetes.io/metadata.name"), ObjectSelector: drawSelector(r, "team"),
		ResourceRules: proptest.List(r, 0, 2, drawRule), ExcludeResourceRules: proptest.List(r, 0, 1, drawRule),
		MatchPolicy: maybe(r, admissionregistrationv1.Exact, admissionregistrationv1.Equivalent),
	}, request}
}

func maybe[T any](r *rand.Rand, choices ...T) *T {
	if i := r.Intn(len(choices) + 1); i > 0 {
		return &choices[i-1]
	}
	return nil
}

func drawLabels(r *rand.Rand) map[string]string {
	return proptest.Pick(r, map[string]string{}, map[string]string{"team": "a"}, map[string]string{"team": "b"})
}

func drawSelector(r *rand.Rand, keys ...string) *metav1.LabelSelector {
	requirement := metav1.LabelSelectorRequirement{Key: proptest.Pick(r, keys...), Operator: proptest.Pick[metav1.LabelSelectorOperator](r, "In", "NotIn"), Values: []string{"a"}}
	return maybe(r, metav1.LabelSelector{}, metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}})
}

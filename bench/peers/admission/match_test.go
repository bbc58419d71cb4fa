package admission_test

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/policy/matching"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/admissiontest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func TestMatchAgreesWithTheServersMatcher(t *testing.T) {
	versions := runtime.NewEquivalentResourceRegistry()
	for resource, served := range admissiontest.Served {
		for _, version := range served {
			for _, subresource := range []string{"", "status"} {
				versions.RegisterKindFor(resource.WithVersion(version), subresource, schema.GroupVersionKind{Version: version, Kind: "Any"})
			}
		}
	}
	answers := map[bool]int{}
	proptest.ForAll(t, 50_000, admissiontest.DrawQuestion, func(t require.TestingT, q admissiontest.Question) {
		attributes, namespace := attributesOf(q.Request)
		namespaces := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		require.NoError(t, namespaces.Add(namespace))
		want, _, _, err := matching.NewMatcher(listers.NewNamespaceLister(namespaces), nil).
			Matches(attributes, &apiadmission.RuntimeObjectInterfaces{EquivalentResourceMapper: versions}, criteria(q.Match))
		require.NoError(t, err)

		ours, err := admission.CompileMatch(&q.Match)
		require.NoError(t, err)
		require.Equal(t, want, ours.Matches(q.Request))
		answers[want]++
	})
	assert.Greater(t, min(answers[true], answers[false]), 5000)
}

// attributesOf returns a request as the server's handlers pass it on, and its namespace as that is stored.
func attributesOf(r admission.Request) (apiadmission.Attributes, *corev1.Namespace) {
	isNamespace := r.Resource.Resource == "namespaces"
	if isNamespace {
		r.Namespace = r.Name
	}
	name := labels.Set{corev1.LabelMetadataName: r.Namespace}
	labelled := func(set map[string]string) runtime.Object {
		if isNamespace {
			set = labels.Merge(set, name)
		}
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: set}}
	}
	var object, old runtime.Object
	switch r.Operation {
	case admissionregistrationv1.Create:
		object = labelled(r.Labels)
	case admissionregistrationv1.Update:
		object, old = labelled(r.Labels), labelled(r.OldLabels)
	case admissionregistrationv1.Delete:
		old = labelled(r.Labels)
	default:
		object = &corev1.PodExecOptions{}
	}
	attributes := apiadmission.NewAttributesRecord(object, old, schema.GroupVersionKind{}, r.Namespace, r.Name, r.Resource, r.Subresource,
		apiadmission.Operation(r.Operation), nil, false, nil)
	return attributes, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace, Labels: labels.Merge(r.NamespaceLabels, name)}}
}

// criteria adds the defaults with which the server stores a match.
type criteria admissionregistrationv1.MatchResources

func (c criteria) GetParsedNamespaceSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(c.NamespaceSelector, &metav1.LabelSelector{}))
}

func (c criteria) GetParsedObjectSelector() (labels.Selector, error) {
	return metav1.LabelSelectorAsSelector(cmp.Or(c.ObjectSelector, &metav1.LabelSelector{}))
}

func (c criteria) GetMatchResources() admissionregistrationv1.MatchResources {
	equivalent := admissionregistrationv1.Equivalent
	c.MatchPolicy = cmp.Or(c.MatchPolicy, &equivalent)
	return admissionregistrationv1.MatchResources(c)
}

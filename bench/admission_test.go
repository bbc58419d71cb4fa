package bench_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/reason"
)

func BenchmarkAdmissionMatch(b *testing.B) {
	written := &admissionregistrationv1.MatchResources{
		NamespaceSelector: metav1.SetAsLabelSelector(map[string]string{"mesh": "on"}),
		ObjectSelector:    metav1.SetAsLabelSelector(map[string]string{"mesh.example.com/tls": "strict"}),
		ResourceRules: []admissionregistrationv1.NamedRuleWithOperations{{RuleWithOperations: admissionregistrationv1.RuleWithOperations{
			Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
			Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}},
	}
	match, err := admission.CompileMatch(written)
	require.NoError(b, err)
	pod := newPod("web")
	hit := admission.Request{
		Operation: admissionregistrationv1.Create, Resource: corev1.SchemeGroupVersion.WithResource("pods"),
		Namespace: pod.Namespace, Name: pod.Name, Labels: pod.Labels, NamespaceLabels: map[string]string{"mesh": "on"},
	}
	miss := hit
	miss.Resource.Resource = "services"
	require.True(b, match.Matches(hit) && !match.Matches(miss))
	timeCall(b, "CompileMatch", func() { _, _ = admission.CompileMatch(written) })
	timeCall(b, "Matches/hit", func() { match.Matches(hit) })
	timeCall(b, "Matches/miss", func() { match.Matches(miss) })
}

// newChain has the namespace of [newPod] at a level of Pod Security, with a LimitRange and a quota.
func newChain(b *testing.B, level string, plugins ...admission.Plugin) *admission.Chain {
	b.Helper()
	pod := newPod("web")
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": level}}}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Spec.ServiceAccountName}}
	chain, err := admission.New(admission.Config{Plugins: plugins}, namespace, account, scene.LimitRange(), quotaOf(pod.Namespace))
	require.NoError(b, err)
	return chain
}

func BenchmarkChain(b *testing.B) {
	pod, chain := newPod("web"), newChain(b, "privileged")
	quota := quotaOf(pod.Namespace)
	check := func(name string, chain *admission.Chain, want reason.Verdict) {
		require.Equal(b, want, chain.Check(pod).Verdict(), name)
		timeCall(b, "Check/"+name, func() { chain.Check(pod) })
	}
	check("plain", chain, reason.Yes)
	check("baseline", newChain(b, "baseline"), reason.Yes)
	check("refused-as-restricted", newChain(b, "restricted"), reason.No)
	check("providers-plugins", newChain(b, "privileged", admission.ExtendedResourceToleration, admission.PodNodeSelector, admission.PodTolerationRestriction), reason.Yes)
	timeCall(b, "Pod", func() { _, _ = chain.Pod(pod) })
	timeCall(b, "With", func() { _, _ = chain.With(quota) })
	timeCall(b, "Without", func() { _, _ = chain.Without(quota) })
}

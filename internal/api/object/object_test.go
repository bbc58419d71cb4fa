package object

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestIdentify(t *testing.T) {
	for want, o := range map[string]runtime.Object{
		"Pod":                         &corev1.Pod{},
		"PodDisruptionBudget.policy":  &policyv1.PodDisruptionBudget{},
		"StorageClass.storage.k8s.io": &storagev1.StorageClass{},
		"Rollout.argoproj.io":         &unstructured.Unstructured{Object: map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}},
	} {
		kind, _, err := Identify(o)
		require.NoError(t, err)
		assert.Equal(t, want, kind.String())
	}
	for _, o := range []runtime.Object{nil, (*corev1.Pod)(nil), &unstructured.Unstructured{}, &corev1.PodList{}} {
		_, _, err := Identify(o)
		assert.Error(t, err, "%T", o)
	}
}

func TestResource(t *testing.T) {
	for kind, want := range map[string]string{"Pod": "pods", "Ingress": "ingresses", "NetworkPolicy": "networkpolicies", "Gateway": "gateways", "Endpoints": "endpoints"} {
		assert.Equal(t, want, Resource(schema.GroupKind{Kind: kind}).Resource)
	}
}

func TestAs(t *testing.T) {
	pod, err := As[corev1.Pod](&unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"nodeName": "a"}}})
	require.NoError(t, err)
	assert.Equal(t, "a", pod.Spec.NodeName)
	same, err := As[corev1.Pod](pod)
	require.NoError(t, err)
	assert.Same(t, pod, same)
	_, err = As[corev1.Pod](&unstructured.Unstructured{Object: map[string]any{"spec": "a"}})
	assert.Error(t, err)
}

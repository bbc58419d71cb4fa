package object

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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

func TestStoredGoesByWhatOnlyTheServerWrites(t *testing.T) {
	withPhase := func(kind string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"kind": kind, "status": map[string]any{"phase": "Pending"}}}
	}
	for i, o := range []Object{
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{UID: "u"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}},
		&corev1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.Unix(1, 0)}},
		&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodPending}},
		&corev1.PersistentVolumeClaim{Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound}},
		withPhase("Pod"), withPhase("PersistentVolumeClaim"),
	} {
		assert.True(t, Stored(o), i)
	}
	for i, o := range []Object{&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &corev1.Node{}, withPhase("Namespace")} {
		assert.False(t, Stored(o), i)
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

// rawDuration converts itself as Karpenter's NillableDuration does.
type rawDuration struct{ raw []byte }

func (d rawDuration) MarshalJSON() ([]byte, error) { return d.raw, nil }
func (d rawDuration) ToUnstructured() any          { return d.raw }

type foreignClaim struct {
	metav1.PartialObjectMetadata `json:",inline"`

	ExpireAfter rawDuration `json:"expireAfter"`
}

func TestAForeignTypeIsReadAsItsJSON(t *testing.T) {
	content, err := Content(&foreignClaim{ExpireAfter: rawDuration{[]byte(`"3h"`)}})
	require.NoError(t, err)
	assert.Equal(t, "3h", content["expireAfter"])
}

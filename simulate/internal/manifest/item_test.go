package manifest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
)

func TestOnlyAReplicaSetThatIsKeptForARollbackLosesItsTemplate(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(*appsv1.ReplicaSet)
		keeps bool
	}{
		"an idle one":             {func(*appsv1.ReplicaSet) {}, false},
		"without an owner":        {func(rs *appsv1.ReplicaSet) { rs.OwnerReferences = nil }, true},
		"of another kind":         {func(rs *appsv1.ReplicaSet) { rs.OwnerReferences[0].Kind = "Rollout" }, true},
		"that wants a pod":        {func(rs *appsv1.ReplicaSet) { *rs.Spec.Replicas = 1 }, true},
		"that does so by default": {func(rs *appsv1.ReplicaSet) { rs.Spec.Replicas = nil }, true},
		"that still has a pod":    {func(rs *appsv1.ReplicaSet) { rs.Status.Replicas = 1 }, true},
		"that is brand new":       {func(rs *appsv1.ReplicaSet) { rs.Status.ObservedGeneration = 0 }, true},
	} {
		rs, controls := &appsv1.ReplicaSet{}, true
		rs.Name, rs.OwnerReferences = "web-1", []metav1.OwnerReference{{Kind: "Deployment", Name: "web", Controller: &controls}}
		rs.Spec.Replicas, rs.Spec.Template.Spec.Containers, rs.Status.ObservedGeneration = new(int32), []corev1.Container{{Name: "app"}}, 1
		c.edit(rs)
		items, err := manifest.Read([]runtime.Object{rs})
		require.NoError(t, err)
		copied, err := items[0].Copy()
		require.NoError(t, err)
		assert.Equal(t, c.keeps, len(copied.(*appsv1.ReplicaSet).Spec.Template.Spec.Containers) == 1, name)
		assert.Len(t, rs.Spec.Template.Spec.Containers, 1, "the given one is not changed")
	}
}

func TestANilNodePoolIsAnError(t *testing.T) {
	_, err := manifest.Read([]runtime.Object{(*nodepool.NodePool)(nil)})
	assert.Error(t, err)
}

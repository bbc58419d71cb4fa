package plane

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/internal/testing/sample"
)

// objectClient is what the typed clients of all storage kinds have in common.
type objectClient[T any] interface {
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

type apiObject interface {
	metav1.Object
	runtime.Object
}

// StoreStorage creates a scene's storage objects until the test ends, and returns them as stored. No
// controller runs, so they keep the phases that they were drawn with.
func (p *Plane) StoreStorage(t *testing.T, s *sample.StorageScene) []runtime.Object {
	t.Helper()
	const namespace = metav1.NamespaceDefault
	core, storage := p.CoreV1(), p.StorageV1()
	return slices.Concat(
		storeAll(t, storage.StorageClasses(), s.Classes, nil),
		storeAll(t, storage.CSINodes(), s.CSINodes, nil),
		storeAll(t, storage.CSIDrivers(), s.Drivers, nil),
		storeAll(t, storage.CSIStorageCapacities(namespace), s.Capacities, nil),
		storeAll(t, storage.VolumeAttachments(), s.Attachments, nil),
		storeAll(t, core.PersistentVolumes(), s.Volumes, func(pv *corev1.PersistentVolume) string { return string(pv.Status.Phase) }),
		storeAll(t, core.PersistentVolumeClaims(namespace), s.Claims, func(claim *corev1.PersistentVolumeClaim) string { return string(claim.Status.Phase) }),
	)
}

func storeAll[T apiObject](t *testing.T, client objectClient[T], objects []T, phase func(T) string) (all []runtime.Object) {
	t.Helper()
	for _, object := range objects {
		stored, err := client.Create(t.Context(), object, metav1.CreateOptions{})
		require.NoError(t, err)
		t.Cleanup(func() {
			// The test's own context has ended by now, and no controller would lift the finalizers.
			_, err := client.Patch(context.Background(), object.GetName(), types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			require.NoError(t, err)
			require.NoError(t, client.Delete(context.Background(), object.GetName(), metav1.DeleteOptions{}))
		})
		if phase != nil {
			patch := fmt.Appendf(nil, `{"status": {"phase": %q}}`, phase(object))
			stored, err = client.Patch(t.Context(), object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status")
			require.NoError(t, err)
		}
		all = append(all, stored)
	}
	return all
}

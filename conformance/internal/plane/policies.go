package plane

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StoreRanges stores the ranges that the server finds valid, and returns them as written.
func (p *Plane) StoreRanges(t *testing.T, namespace string, ranges ...corev1.LimitRange) []corev1.LimitRange {
	t.Helper()
	var valid []corev1.LimitRange
	for _, r := range ranges {
		if _, err := p.CoreV1().LimitRanges(namespace).Create(t.Context(), r.DeepCopy(), metav1.CreateOptions{}); !apierrors.IsInvalid(err) {
			require.NoError(t, err)
			valid = append(valid, r)
		}
	}
	return valid
}

// StoreQuotas stores the quotas that the server finds valid, with their status, and returns them as written.
func (p *Plane) StoreQuotas(t *testing.T, namespace string, quotas ...corev1.ResourceQuota) []corev1.ResourceQuota {
	t.Helper()
	var valid []corev1.ResourceQuota
	client := p.CoreV1().ResourceQuotas(namespace)
	for _, q := range quotas {
		stored, err := client.Create(t.Context(), q.DeepCopy(), metav1.CreateOptions{})
		if err == nil {
			stored.Status = q.Status
			_, err = client.UpdateStatus(t.Context(), stored, metav1.UpdateOptions{})
		}
		// A quota that is left without its status restricts nothing.
		if !apierrors.IsInvalid(err) {
			require.NoError(t, err)
			valid = append(valid, q)
		}
	}
	return valid
}

// AwaitAdmissionCaches returns once admission knows every range and quota stored so far.
//
// Asked about a namespace without policies, the server remembers for a while that it has none. A
// refusal by a policy stored after that comes from the informer, which sees writes in order.
func (p *Plane) AwaitAdmissionCaches(t *testing.T) {
	t.Helper()
	marker, none := metav1.ObjectMeta{Name: "marker"}, corev1.ResourceList{corev1.ResourcePods: resource.Quantity{}}
	oneCore := corev1.LimitRangeItem{Type: corev1.LimitTypePod, Min: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}}
	for _, store := range []func(namespace string){
		func(namespace string) {
			p.StoreRanges(t, namespace, corev1.LimitRange{ObjectMeta: marker, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{oneCore}}})
		},
		func(namespace string) {
			p.StoreQuotas(t, namespace, corev1.ResourceQuota{ObjectMeta: marker, Status: corev1.ResourceQuotaStatus{Hard: none, Used: none}})
		},
	} {
		namespace := p.NewNamespace(t)
		submit := func() error {
			pod := &corev1.Pod{ObjectMeta: marker, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
			_, err := p.CoreV1().Pods(namespace).Create(t.Context(), pod, DryRun())
			return err
		}
		require.NoError(t, submit())
		store(namespace)
		require.Eventually(t, func() bool { return apierrors.IsForbidden(submit()) }, Patience, 10*time.Millisecond)
	}
}

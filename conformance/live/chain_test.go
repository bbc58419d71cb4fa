package live

import (
	"context"
	"math/rand"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
)

// chain sends pods, claims and services through every step at once. The chain gets the policies as the
// server has stored them.
func (r *round) chain(t *testing.T) {
	classes := r.storeClasses(t)
	for _, home := range r.tenants(t, func(home *tenant) {
		// With one of each, the server's arbitrary order plays no part.
		ranges := slices.Concat(home.scales.Ranges(r.rand, corev1.LimitTypeContainer), sample.StorageScales().Ranges(r.rand, corev1.LimitTypePersistentVolumeClaim))
		home.ranges = r.StoreRanges(t, home.namespace, proptest.Some(r.rand, 0, 1, ranges...)...)
		home.quotas = r.StoreQuotas(t, home.namespace, proptest.Pick(r.rand, home.scales.Quotas(r.rand)[0], drawObjectQuota(r.rand)))
	}) {
		objects := slices.Clone(classes)
		for _, limitRange := range home.ranges {
			limitRange.Namespace = home.namespace
			objects = append(objects, &limitRange)
		}
		for _, quota := range home.quotas {
			quota.Namespace, quota.Spec.Hard = home.namespace, quota.Status.Hard
			objects = append(objects, &quota)
		}
		complete := slices.DeleteFunc(admission.Kinds(), func(kind schema.GroupKind) bool { return kind.Kind == "Namespace" })
		chain, err := admission.New(admission.Config{Release: r.Release, Complete: complete}, objects...)
		require.NoError(t, err)
		proptest.Pick(r.rand, r.chainPod, r.chainPod, r.chainPod, r.chainClaim, r.chainService)(t, chain, home)
	}
}

func (r *round) storeClasses(t *testing.T) (objects []runtime.Object) {
	for i := range 4 {
		class := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: numbered("runtime", i)}, Handler: "runc", Scheduling: &nodev1.Scheduling{
			NodeSelector: drawRuntimeSelector(r.rand), Tolerations: proptest.List(r.rand, 1, 1, sample.Toleration),
		}}
		if i%2 == 0 {
			class.Overhead = &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("250m")}}
		}
		stored, err := r.NodeV1().RuntimeClasses().Create(t.Context(), class, metav1.CreateOptions{})
		require.NoError(t, err)
		objects = append(objects, stored)
	}
	for _, class := range sample.PriorityClasses() {
		objects = append(objects, &class)
	}
	storage := r.StorageV1().StorageClasses()
	fast, err := storage.Create(t.Context(), &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "chain-fast", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}, Provisioner: "example.com/disk",
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	// The test's own context has ended by then.
	t.Cleanup(func() { require.NoError(t, storage.Delete(context.Background(), fast.Name, metav1.DeleteOptions{})) })
	return append(objects, fast)
}

func drawRuntimeSelector(r *rand.Rand) map[string]string {
	return proptest.Pick(r, nil, map[string]string{"runtime": proptest.Pick(r, "kata", "kata", "gvisor")}, map[string]string{"disk": "ssd"})
}

func drawObjectQuota(r *rand.Rand) corev1.ResourceQuota {
	const fast = "chain-fast.storageclass.storage.k8s.io/"
	quota := corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "objects"}, Status: corev1.ResourceQuotaStatus{Hard: corev1.ResourceList{}, Used: corev1.ResourceList{}}}
	for _, name := range proptest.Some[corev1.ResourceName](r, 2, 5, "requests.storage", "persistentvolumeclaims", "count/persistentvolumeclaims", fast+"requests.storage",
		fast+"persistentvolumeclaims", "services", "count/services", "services.nodeports", "services.loadbalancers", "requests.deviceclass.resource.kubernetes.io/gpu") {
		quota.Status.Hard[name] = resource.MustParse(proptest.Pick(r, "1", "2", "10Gi"))
		if proptest.Chance(r, 0.95) {
			quota.Status.Used[name] = resource.MustParse(proptest.Pick(r, "0", "1"))
		}
	}
	if proptest.Chance(r, 0.25) {
		quota.Spec.ScopeSelector = &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{{
			ScopeName: corev1.ResourceQuotaScopeVolumeAttributesClass, Operator: proptest.Pick(r, corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn), Values: []string{"gold"},
		}}}
	}
	return quota
}

func rarely[T any](r *rand.Rand, values ...T) *T {
	if !proptest.Chance(r, 0.15) {
		return nil
	}
	value := proptest.Pick(r, values...)
	return &value
}

func drawChainPod(r *rand.Rand, scales sample.Scales) *corev1.Pod {
	pod := scales.ScopedPod(r)
	spec, class := &pod.Spec, proptest.Pick(r, numbered("runtime", r.Intn(4)), numbered("runtime", r.Intn(5)))
	spec.RuntimeClassName, spec.NodeSelector, spec.Tolerations = proptest.Pick(r, nil, &class, &class), drawRuntimeSelector(r), proptest.List(r, 0, 3, sample.Toleration)
	spec.Overhead = nil
	if q := rarely(r, "250m", "1"); q != nil {
		spec.Overhead = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(*q)}
	}
	if proptest.Chance(r, 0.3) {
		spec.PriorityClassName = proptest.Pick(r, "low", "polite-high", "gone")
		spec.Priority, spec.PreemptionPolicy = rarely[int32](r, 10, 11), rarely(r, corev1.PreemptNever)
	}
	if proptest.Chance(r, 0.2) {
		name := func(r *rand.Rand) string { return proptest.Pick(r, "a", "a", "b", "b", "", "B") }
		spec.ResourceClaims = proptest.List(r, 0, 2, func(r *rand.Rand) corev1.PodResourceClaim {
			source := name(r)
			return corev1.PodResourceClaim{Name: name(r), ResourceClaimName: proptest.Pick(r, nil, &source, &source), ResourceClaimTemplateName: rarely(r, source)}
		})
		spec.Containers[0].Resources.Claims = proptest.List(r, 0, 3, func(r *rand.Rand) corev1.ResourceClaim {
			return corev1.ResourceClaim{Name: name(r), Request: proptest.Pick(r, "", name(r))}
		})
	}
	if proptest.Chance(r, 0.2) {
		resources.Limit.Set(&spec.Containers[0].Resources, "deviceclass.resource.kubernetes.io/gpu", resource.MustParse("2"))
	}
	return pod
}

func (r *round) chainPod(t *testing.T, chain *admission.Chain, home tenant) {
	pod := drawChainPod(r.rand, home.scales)
	pod.Namespace = home.namespace
	r.try(t, []any{pod, home.ranges, home.quotas}, func(t *testing.T) string {
		theirs, err := r.CoreV1().Pods(home.namespace).Create(t.Context(), pod.DeepCopy(), plane.DryRun())
		ours, refusal := chain.Pod(pod)
		if (answer.Admission{Pod: pod, Ranges: home.ranges}).Overflows() {
			return outcomeOf(err, false)
		}
		require.Equal(t, answer.ReplyOf(t, err).String(), answer.ReplyOf(t, refusal).String())
		if err == nil {
			decided := func(pod *corev1.Pod) []any {
				s := pod.Spec
				return []any{answer.AdmittedOf(pod), pod.Status.QOSClass, s.Overhead, s.NodeSelector, s.Tolerations, s.PriorityClassName, s.Priority, s.PreemptionPolicy, s.SchedulerName}
			}
			require.True(t, equality.Semantic.DeepEqual(decided(theirs), decided(ours)), "the server's: %v\nours: %v", theirs.Spec.String(), ours.Spec.String())
		}
		return "pod " + outcomeOf(err, true)
	})
}

func (r *round) chainClaim(t *testing.T, chain *admission.Chain, home tenant) {
	claim := sample.Claim(r.rand)
	claim.Namespace, claim.Spec.StorageClassName = home.namespace, rarely(r.rand, "", "slow", "Slow")
	claim.Spec.VolumeMode, claim.Spec.VolumeAttributesClassName = rarely(r.rand, corev1.PersistentVolumeBlock, "Raw"), rarely(r.rand, "gold", "silver")
	if proptest.Chance(r.rand, 0.2) {
		claim.Spec.AccessModes = proptest.Some(r.rand, 0, 2, corev1.ReadWriteOncePod, corev1.ReadOnlyMany, "Write")
	}
	r.try(t, []any{claim, home.ranges, home.quotas}, func(t *testing.T) string {
		theirs, err := r.CoreV1().PersistentVolumeClaims(home.namespace).Create(t.Context(), claim.DeepCopy(), plane.DryRun())
		ours, refusal := chain.Claim(claim)
		require.Equal(t, answer.ReplyOf(t, err).String(), answer.ReplyOf(t, refusal).String())
		if err == nil {
			require.True(t, equality.Semantic.DeepEqual(theirs.Spec, ours.Spec), "the server's: %v\nours: %v", theirs.Spec.String(), ours.Spec.String())
		}
		return "claim " + outcomeOf(err, true)
	})
}

func (r *round) chainService(t *testing.T, chain *admission.Chain, home tenant) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: home.namespace, Name: "web"}}
	service.Spec.Type = proptest.Pick(r.rand, corev1.ServiceTypeClusterIP, corev1.ServiceTypeNodePort, corev1.ServiceTypeLoadBalancer)
	service.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 80}, {Name: "https", Port: 443}}
	if service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		service.Spec.AllocateLoadBalancerNodePorts = proptest.Pick(r.rand, nil, new(bool))
	}
	r.try(t, []any{service, home.quotas}, func(t *testing.T) string {
		_, err := r.CoreV1().Services(home.namespace).Create(t.Context(), service.DeepCopy(), plane.DryRun())
		require.Equal(t, answer.ReplyOf(t, err).String(), answer.ReplyOf(t, chain.Object(service)).String())
		return "service " + outcomeOf(err, true)
	})
}

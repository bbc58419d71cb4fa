package live

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/conformance/internal/answer"
	"github.com/kubematch/kubematch/conformance/internal/plane"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/taint"
)

// podsPerNamespace is how many objects are tried against the same policies.
const podsPerNamespace = 4

func outcomeOf(err error, agrees bool) string {
	switch {
	case !agrees:
		return "wrapped around"
	case err == nil:
		return "accepted"
	}
	return string(apierrors.ReasonForError(err))
}

// tenant is a namespace with policies.
type tenant struct {
	namespace string
	scales    sample.Scales
	ranges    []corev1.LimitRange
	quotas    []corev1.ResourceQuota
}

// tenants returns the namespace for each case, once admission knows what furnish has put in them.
func (r *round) tenants(t *testing.T, furnish func(*tenant)) []tenant {
	t.Helper()
	var all []tenant
	for _, size := range r.inGroups(podsPerNamespace) {
		one := tenant{namespace: r.NewNamespace(t), scales: sample.DrawScales(r.rand)}
		furnish(&one)
		for range size {
			all = append(all, one)
		}
	}
	r.AwaitAdmissionCaches(t)
	return all
}

func (r *round) admission(t *testing.T) {
	for _, home := range r.tenants(t, func(home *tenant) {
		home.ranges = r.StoreRanges(t, home.namespace, home.scales.Ranges(r.rand, corev1.LimitTypeContainer, corev1.LimitTypePod)...)
	}) {
		c := answer.Admission{Ranges: home.ranges, Pod: home.scales.Pod(r.rand)}
		r.try(t, &c, func(t *testing.T) string {
			stored, err := r.CoreV1().Pods(home.namespace).Create(t.Context(), c.Pod.DeepCopy(), plane.DryRun())
			if c.Reply = answer.ReplyOf(t, err); err == nil {
				c.Admitted, c.QOS = answer.AdmittedOf(stored), stored.Status.QOSClass
			}
			return outcomeOf(err, c.Check(t, r.Release))
		})
	}
}

func (r *round) claims(t *testing.T) {
	for _, home := range r.tenants(t, func(home *tenant) {
		home.ranges = r.StoreRanges(t, home.namespace, sample.StorageScales().Ranges(r.rand, corev1.LimitTypePersistentVolumeClaim)...)
	}) {
		c := answer.Claim{Ranges: home.ranges, Claim: sample.Claim(r.rand)}
		r.try(t, &c, func(t *testing.T) string {
			_, err := r.CoreV1().PersistentVolumeClaims(home.namespace).Create(t.Context(), c.Claim.DeepCopy(), plane.DryRun())
			c.Reply = answer.ReplyOf(t, err)
			c.Check(t, r.Release)
			return outcomeOf(err, true)
		})
	}
}

func (r *round) ranges(t *testing.T) {
	client := r.CoreV1().LimitRanges(r.NewNamespace(t))
	for range r.cases {
		c := answer.Range{Range: sample.DoubtfulRange(r.rand)}
		r.try(t, &c, func(t *testing.T) string {
			stored, err := client.Create(t.Context(), c.Range.DeepCopy(), plane.DryRun())
			if c.Reply = answer.ReplyOf(t, err); err == nil {
				c.Stored = stored.Spec
			}
			return outcomeOf(err, c.Check(t, r.Release))
		})
	}
}

func (r *round) quota(t *testing.T) {
	for _, home := range r.tenants(t, func(home *tenant) { home.quotas = r.StoreQuotas(t, home.namespace, home.scales.Quotas(r.rand)...) }) {
		c := answer.Quota{Quotas: home.quotas, Pod: home.scales.ScopedPod(r.rand)}
		r.try(t, &c, func(t *testing.T) string {
			_, err := r.CoreV1().Pods(home.namespace).Create(t.Context(), c.Pod.DeepCopy(), plane.DryRun())
			c.Reply = answer.ReplyOf(t, err)
			c.Check(t, r.Release)
			return outcomeOf(err, true)
		})
	}
}

func (r *round) validation(t *testing.T) {
	client := r.CoreV1().Pods(r.NewNamespace(t))
	for range r.cases {
		c := answer.Validation{Pod: sample.DoubtfulPod(r.rand)}
		r.try(t, &c, func(t *testing.T) string {
			stored, err := client.Create(t.Context(), c.Pod.DeepCopy(), plane.DryRun())
			c.Reply = answer.ReplyOf(t, err)
			c.Check(t, r.Release)
			if err == nil {
				admitted, err := limits.Admit(c.Pod, nil)
				require.NoError(t, err)
				require.Equal(t, mergedSelectors(&stored.Spec), mergedSelectors(&admitted.Spec))
				require.Equal(t, stored.Spec.Tolerations, taint.WithDefaults(c.Pod.Spec.Tolerations))
			}
			return outcomeOf(err, true)
		})
	}
}

// mergedSelectors leaves out repeated expressions, which the server adds and the library does not.
func mergedSelectors(spec *corev1.PodSpec) (all []sets.Set[string]) {
	add := func(s *metav1.LabelSelector) {
		expressions := sets.New[string]()
		for i := 0; s != nil && i < len(s.MatchExpressions); i++ {
			expressions.Insert(s.MatchExpressions[i].String())
		}
		all = append(all, expressions)
	}
	for _, term := range podspec.AffinityTerms(spec) {
		add(term.LabelSelector)
	}
	for _, constraint := range spec.TopologySpreadConstraints {
		add(constraint.LabelSelector)
	}
	return all
}

// tolerations tries updates of an existing pod's tolerations.
func (r *round) tolerations(t *testing.T) {
	client := r.CoreV1().Pods(r.NewNamespace(t))
	for i := range r.cases {
		pod := sample.Scales{}.Pod(r.rand)
		pod.Name, pod.Spec.Tolerations = numbered("pod", i), proptest.List(r.rand, 0, 3, sample.Toleration)
		pod, err := client.Create(t.Context(), pod, metav1.CreateOptions{})
		require.NoError(t, err)
		old := pod.DeepCopy().Spec.Tolerations
		pod.Spec.Tolerations[r.rand.Intn(len(old))].TolerationSeconds = proptest.Pick(r.rand, nil, new(int64))
		kept := proptest.Some(r.rand, len(old)-1, len(old)+2, pod.Spec.Tolerations...)
		pod.Spec.Tolerations = slices.Concat(kept, proptest.List(r.rand, 0, 1, sample.DoubtfulToleration))
		r.try(t, [][]corev1.Toleration{old, pod.Spec.Tolerations}, func(t *testing.T) string {
			_, err := client.Update(t.Context(), pod, metav1.UpdateOptions{})
			errs := taint.ValidateTolerationsUpdate(taint.WithDefaults(pod.Spec.Tolerations), old, field.NewPath("spec", "tolerations"), taint.OptionFor(r.Release))
			require.Equal(t, len(errs) == 0, err == nil, "ours: %v; the server's: %v", errs, err)
			for _, ours := range errs {
				require.ErrorContains(t, err, ours.Error())
			}
			return outcomeOf(err, true)
		})
		require.NoError(t, client.Delete(t.Context(), pod.Name, *metav1.NewDeleteOptions(0)))
	}
}

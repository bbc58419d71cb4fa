package kubernetes

import (
	"cmp"
	"context"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/plugin/pkg/admission/limitranger"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

// limitRanger is the API server's plugin, with one stored range in its informer's cache.
type limitRanger struct{ *limitranger.LimitRanger }

func newLimitRanger(t require.TestingT, stored *corev1.LimitRange) limitRanger {
	plugin, err := limitranger.NewLimitRanger(nil)
	require.NoError(t, err)
	factory := informers.NewSharedInformerFactory(&fake.Clientset{}, 0)
	plugin.SetExternalKubeInformerFactory(factory)
	require.NoError(t, factory.Core().V1().LimitRanges().Informer().GetIndexer().Add(stored))
	return limitRanger{plugin}
}

// admit runs both phases of the plugin on a copy, and between them whatever else the caller wants.
func (l limitRanger) admit(submitted *core.Pod, between func(*core.Pod) error) (*core.Pod, error) {
	pod := submitted.DeepCopy()
	attributes := admission.NewAttributesRecord(pod, nil, core.Kind("Pod").WithVersion("v1"), pod.Namespace, pod.Name,
		core.Resource("pods").WithVersion("v1"), "", admission.Create, &metav1.CreateOptions{}, false, nil)
	if err := l.Admit(context.Background(), attributes, nil); err != nil {
		return nil, err
	}
	if err := between(pod); err != nil {
		return nil, err
	}
	return pod, l.Validate(context.Background(), attributes, nil)
}

// validate is what the API server does between the two phases.
func validate(pod *core.Pod) error {
	podutil.DefaultPodLevelResources(pod)
	options := podutil.GetValidationOptionsFromPodSpecAndMeta(&pod.Spec, nil, &pod.ObjectMeta, nil)
	options.ResourceIsPod = true
	if errs := validation.ValidatePodCreate(pod, options); len(errs) > 0 {
		return apierrors.NewInvalid(core.Kind("Pod"), pod.Name, errs)
	}
	return nil
}

// decoded returns a submitted pod as the API server has it before admission.
func decoded(t require.TestingT, submitted *corev1.Pod) *core.Pod {
	defaulted, internal := submitted.DeepCopy(), &core.Pod{}
	legacyscheme.Scheme.Default(defaulted)
	require.NoError(t, legacyscheme.Scheme.Convert(defaulted, internal, nil))
	return internal
}

func requireSameResources(t require.TestingT, theirs *core.Pod, ours *corev1.Pod) {
	resourcesOf := func(pod *core.Pod) []any {
		all := []any{pod.Spec.Resources, pod.Annotations["kubernetes.io/limit-ranger"]}
		for _, containers := range [][]core.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for _, c := range containers {
				all = append(all, c.Resources)
			}
		}
		return all
	}
	var converted core.Pod
	require.NoError(t, legacyscheme.Scheme.Convert(ours, &converted, nil))
	want, got := resourcesOf(theirs), resourcesOf(&converted)
	require.True(t, equality.Semantic.DeepEqual(want, got), "theirs: %+v; ours: %+v", want, got)
}

// wrapsAround reports whether the plugin's arithmetic, in thousandths in an int64, may overflow.
func wrapsAround(pod *corev1.Pod, limitRange *corev1.LimitRange) bool {
	var lists []corev1.ResourceList
	for _, item := range limitRange.Spec.Limits {
		lists = append(lists, item.Min, item.Max, item.Default, item.DefaultRequest)
	}
	if pod.Spec.Resources != nil {
		lists = append(lists, pod.Spec.Resources.Requests, pod.Spec.Resources.Limits)
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for _, c := range containers {
			lists = append(lists, c.Resources.Requests, c.Resources.Limits)
		}
	}
	for _, list := range lists {
		for _, q := range list {
			if q.AsApproximateFloat64() > 1e18 {
				return true
			}
		}
	}
	return false
}

func TestTheLimitRangerAgrees(t *testing.T) {
	const podsPerRange = 10
	type input struct {
		Range corev1.LimitRange
		Pods  []*corev1.Pod
	}
	seen := map[metav1.StatusReason]int{}
	proptest.ForAll(t, podCount(t)/podsPerRange, func(r *rand.Rand) input {
		scales := sample.DrawScales(r)
		return input{scales.Ranges(r, corev1.LimitTypeContainer, corev1.LimitTypePod)[0], proptest.List(r, podsPerRange, podsPerRange, scales.Pod)}
	}, func(t require.TestingT, in input) {
		in.Range.Namespace = metav1.NamespaceDefault
		stored, internal := in.Range.DeepCopy(), &core.LimitRange{}
		legacyscheme.Scheme.Default(stored)
		require.NoError(t, legacyscheme.Scheme.Convert(stored, internal, nil))
		if len(validation.ValidateLimitRange(internal)) > 0 {
			return
		}
		theirs, ours := newLimitRanger(t, stored), limits.Compile(&in.Range).For(release.Newest())
		for _, pod := range in.Pods {
			pod.Namespace = metav1.NamespaceDefault
			if wrapsAround(pod, stored) {
				continue
			}
			want, wantErr := theirs.admit(decoded(t, pod), validate)
			got, err := ours.Admit(pod)
			require.Equal(t, apierrors.ReasonForError(wantErr), apierrors.ReasonForError(err), "theirs: %v; ours: %v", wantErr, err)
			if err == nil {
				requireSameResources(t, want, got)
			}
			seen[apierrors.ReasonForError(err)]++
		}
	})
	t.Log(seen)
	assert.Len(t, seen, 3)
}

// BenchmarkLimitRanger leaves out of the peer's work the validation of resources, which ours includes.
func BenchmarkLimitRanger(b *testing.B) {
	stored := scene.LimitRange()
	theirs, ours := newLimitRanger(b, stored), limits.Compile(stored).For(release.Newest())
	pod := scene.Pod(stored.Namespace, "web", "cpu=250m memory=512Mi")
	legacyscheme.Scheme.Default(pod)
	internal := decoded(b, pod)
	type admitted struct {
		theirs *core.Pod
		ours   *corev1.Pod
		err    error
	}
	race.RunWith(b, "Admit", 1,
		func(t require.TestingT, want, got admitted) {
			require.NoError(t, cmp.Or(want.err, got.err))
			requireSameResources(t, want.theirs, got.ours)
		},
		func(int) (a admitted) {
			a.theirs, a.err = theirs.admit(internal, func(*core.Pod) error { return nil })
			return a
		},
		func(int) (a admitted) { a.ours, a.err = ours.Admit(pod); return a })
}

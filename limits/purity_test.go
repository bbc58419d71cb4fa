package limits_test

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/release"
)

type arguments struct {
	Pod    *corev1.Pod
	Ranges []corev1.LimitRange
	Quotas []corev1.ResourceQuota
	Claim  *corev1.PersistentVolumeClaim
}

func drawArguments(r *rand.Rand) arguments {
	scales := sample.DrawScales(r)
	ranges := append(scales.Ranges(r, corev1.LimitTypeContainer, corev1.LimitTypePod), *sample.DoubtfulRange(r))
	return arguments{proptest.Pick(r, scales.Resizing, scales.ScopedPod)(r), ranges, scales.Quotas(r), sample.Claim(r)}
}

// callEverything returns the results of every exported function.
func (a arguments) callEverything() []any {
	admitted, admitErr := limits.Admit(a.Pod, a.Ranges)
	repaired, repairErr := limits.Repair(a.Pod, a.Ranges)
	fix, fixErr := limits.Fix(a.Pod, a.Ranges)
	resized, _ := compile(a.Ranges).Resize(a.Pod, map[string]corev1.ResourceList{a.Pod.Spec.Containers[0].Name: a.Pod.Spec.Containers[0].Resources.Limits})
	results := []any{
		admitted, repaired, fix, resized, limits.Totals{Release: release.Newest()}.Requests(a.Pod), admitErr, limits.Default(&a.Pod.Spec, a.Ranges), limits.Trace(a.Pod, a.Ranges), limits.Lint(a.Ranges),
		limits.PodRequests(a.Pod), limits.PodLimits(a.Pod), limits.QOS(a.Pod), limits.QuotaUsage(a.Pod),
		fmt.Sprint(admitErr, repairErr, fixErr, limits.Check(&a.Pod.Spec, a.Ranges), limits.AdmitClaim(a.Claim, a.Ranges), limits.CheckQuota(a.Pod, a.Quotas)),
	}
	for i := range a.Ranges {
		results = append(results, limits.DefaultRange(&a.Ranges[i]), limits.ValidateRange(&a.Ranges[i]), limits.DescribeRange(&a.Ranges[i]))
	}
	return results
}

func toJSON(t require.TestingT, value any) string {
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// scribble changes in place every amount that a result holds.
func scribble(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		scribble(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			scribble(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				scribble(v.Field(i))
			}
		}
	case reflect.Map:
		list, _ := v.Interface().(corev1.ResourceList)
		for name, q := range list {
			q.Neg()
			list[name] = q
		}
	}
}

func TestArgumentsAreNeitherChangedNorShared(t *testing.T) {
	proptest.ForAll(t, 150, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		given, twin := drawArguments(rand.New(rand.NewSource(seed))), drawArguments(rand.New(rand.NewSource(seed)))
		results := given.callEverything()
		require.Equal(t, toJSON(t, results), toJSON(t, given.callEverything()))
		scribble(reflect.ValueOf(results))
		require.Equal(t, twin, given)
	})
}

func TestNilArguments(t *testing.T) {
	_, admitErr := limits.Admit(nil, nil)
	_, repairErr := limits.Repair(nil, nil)
	_, fixErr := limits.Fix(nil, nil)
	for _, err := range []error{admitErr, repairErr, fixErr, limits.Check(nil, nil), limits.AdmitClaim(nil, nil), limits.CheckQuota(nil, nil)} {
		assert.True(t, apierrors.IsBadRequest(err), err)
	}
	for _, result := range []any{
		limits.Default(nil, nil), limits.DefaultRange(nil), limits.Trace(nil, nil), limits.Lint(nil), limits.InQuotaScope(nil, nil),
		limits.PodRequests(nil), limits.PodLimits(nil), limits.QuotaUsage(nil), (*limits.Refusal)(nil).Error(), (*limits.Conflict)(nil).Error(),
	} {
		assert.Empty(t, result)
	}
	assert.Len(t, limits.ValidateRange(nil), 1)
	assert.Equal(t, corev1.PodQOSBestEffort, limits.QOS(nil))
	assert.Equal(t, limits.DescribeRange(&corev1.LimitRange{}), limits.DescribeRange(nil))

	_, err := limits.Repair(&corev1.Pod{}, rangesOf(t, "{type: Pod, min: {cpu: 1}}"))
	assert.True(t, apierrors.IsForbidden(err), err)
}

func TestVastAmountsSaturate(t *testing.T) {
	vast := corev1.ResourceList{"cpu": *resource.NewScaledQuantity(1, 999999999)}
	a := arguments{Pod: podOf("cpu=1; cpu=1/2"), Ranges: rangesOf(t, "{type: Pod, max: {cpu: 4}, maxLimitRequestRatio: {cpu: 2}}"), Claim: sample.Claim(rand.New(rand.NewSource(1)))}
	a.Pod.Spec.Containers[0].Resources.Limits = vast
	a.Ranges = append(a.Ranges, corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: "Container", Max: vast, MaxLimitRequestRatio: vast}}}})
	a.Quotas = []corev1.ResourceQuota{{Status: corev1.ResourceQuotaStatus{Hard: vast, Used: vast}}}
	requireResources(t, "cpu=1/2; cpu=1/2", &a.callEverything()[1].(*corev1.Pod).Spec)
}

func FuzzRepair(f *testing.F) {
	f.Add("cpu", int64(100), int64(900), int64(200), int64(500), int64(2000), int8(-3))
	f.Add("hugepages-2Mi", int64(-1), int64(3), int64(0), int64(1<<62), int64(0), int8(6))
	f.Add("a.io/gpu", int64(1), int64(1), int64(3), int64(2), int64(1000), int8(0))
	f.Fuzz(func(t *testing.T, name string, request, limit, least, most, ratio int64, exponent int8) {
		list := func(n int64, scale int8) corev1.ResourceList {
			if n%7 == 6 {
				return nil
			}
			return corev1.ResourceList{corev1.ResourceName(name): *resource.NewScaledQuantity(n, resource.Scale(scale))}
		}
		pod := podOf("; sidecar; init")
		for _, resources := range allResources(&pod.Spec)[1:] {
			resources.Requests, resources.Limits = list(request, exponent), list(limit, exponent)
		}
		ranges := []corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{
			{Type: corev1.LimitTypeContainer, Min: list(least/3, exponent), MaxLimitRequestRatio: list(ratio/2, -3)},
			{Type: corev1.LimitTypePod, Min: list(least, exponent), Max: list(most, exponent), MaxLimitRequestRatio: list(ratio, -3)},
		}}}}
		if repaired, err := limits.Repair(pod, ranges); err == nil {
			require.NoError(t, limits.Check(&repaired.Spec, ranges))
		} else {
			require.Error(t, limits.Check(&pod.Spec, ranges))
		}
	})
}

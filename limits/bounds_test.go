package limits_test

import (
	"testing"

	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
)

func TestCheckBoundsJudgesOnlyWhatIsStated(t *testing.T) {
	// 0 stands for an amount that is missing.
	amount := gen.Int64Range(0, 4)
	stated := func(n int64) corev1.ResourceList {
		if n == 0 {
			return nil
		}
		return listOf(millis{"cpu": n * 1000})
	}
	proptest.Check(t, 1000, prop.ForAll(func(of corev1.LimitType, request, limit, least, most, ratio int64) bool {
		within := func(n int64) bool { return n == 0 || n >= least && (most == 0 || n <= most) }
		want := within(request) && within(limit) && (ratio == 0 || request == 0 || limit <= ratio*request)

		item := corev1.LimitRangeItem{Type: of, Min: stated(least), Max: stated(most), MaxLimitRequestRatio: stated(ratio)}
		pod := podOf("")
		pod.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: stated(request), Limits: stated(limit)}
		err := limits.Compile(&corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}).CheckBounds(pod)
		return (err == nil) == want
	}, gen.OneConstOf(corev1.LimitTypeContainer, corev1.LimitTypePod), amount, amount, amount, amount, amount))
}

func TestCheckBounds(t *testing.T) {
	for _, c := range []struct{ name, items, pod, want string }{
		{"a default limit is not applied", "{type: Container, default: {cpu: 1}}", "cpu=2", ""},
		{"nothing is validated", "{type: Container, max: {cpu: 4}}", "cpu=2/1 widgets=1", ""},
		{"a limit alone is no request", "{type: Container, min: {cpu: 2}}", "cpu=/1", "minimum cpu usage per Container is 2, but limit is 1"},
		{"a request of zero is stated", "{type: Container, min: {cpu: 2}}", "cpu=0", "minimum cpu usage per Container is 2, but request is 0"},
		{"amounts are rounded", "{type: Container, max: {cpu: 1m}}", "init cpu=1001u", "maximum cpu usage per Container is 1m, but request is 2m"},
		{"a Pod item reads the total", "{type: Pod, max: {cpu: 3}}", "cpu=2; sidecar cpu=2", "maximum cpu usage per Pod is 3, but request is 4"},
	} {
		err := compile(rangesOf(t, c.items)).CheckBounds(podOf(c.pod))
		if c.want == "" {
			require.NoError(t, err, c.name)
		} else {
			require.EqualError(t, err, `pods "p" is forbidden: `+c.want, c.name)
		}
	}
	assert.True(t, apierrors.IsBadRequest(limits.Ranges{}.CheckBounds(nil)))

	tenants := rangesOf(t, "", "")
	tenants[0].Namespace, tenants[1].Namespace = "a", "b"
	assert.True(t, apierrors.IsBadRequest(compile(tenants).CheckBounds(podOf(""))))
}

func TestTheLowestRatioOfSeveralRangesCounts(t *testing.T) {
	const tight, loose = "{type: Container, maxLimitRequestRatio: {cpu: 2}}", "{type: Container, maxLimitRequestRatio: {cpu: 4}}"
	for name, items := range map[string][]string{"first": {tight, loose}, "last": {loose, tight}} {
		_, err := compile(rangesOf(t, items...)).Admit(podOf("cpu=1/3"))
		assert.ErrorContains(t, err, "ratio per Container is 2, but provided ratio is 3.000000", name)
	}
}

func TestRangesFromAListerGiveTheSameDefaultsInAnyOrder(t *testing.T) {
	ranges := rangesOf(t, "{type: Container, default: {cpu: 1}}", "{type: Container, default: {cpu: 2}}")
	defaulted := func(given ...*corev1.LimitRange) string {
		pod, err := limits.Compile(given...).Admit(podOf(""))
		require.NoError(t, err)
		assert.Same(t, &ranges[1], given[0])
		return show(limits.PodLimits(pod))
	}
	assert.Equal(t, "cpu=2", defaulted(&ranges[1], nil, &ranges[0]), "written ones go in the order given")
	ranges[0].ResourceVersion, ranges[1].ResourceVersion = "7", "5"
	assert.Equal(t, "cpu=1", defaulted(&ranges[1], nil, &ranges[0]))
}

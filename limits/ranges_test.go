package limits_test

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

func TestValidateRange(t *testing.T) {
	for items, want := range map[string][]string{
		"{type: Container, min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 2}}":       nil,
		"{type: example.com/Thing, max: {pods: -1}}":                                            nil,
		"{type: Pod, min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 2001m}}":         {"spec.limits[0].maxLimitRequestRatio[cpu]"},
		"{type: Pod, maxLimitRequestRatio: {cpu: 999m}}":                                        {"spec.limits[0].maxLimitRequestRatio[cpu]"},
		"{type: Container, min: {cpu: 2}, default: {cpu: 1}}":                                   {"spec.limits[0].defaultRequest[cpu]", "spec.limits[0].default[cpu]"},
		"{type: Container, defaultRequest: {a.io/gpu: 1}, max: {a.io/gpu: 2}}":                  {"spec.limits[0].defaultRequest[a.io/gpu]"},
		"{type: Pod, default: {cpu: 1}}":                                                        {"spec.limits[0].default"},
		"{type: Pod, min: {storage: 1}}":                                                        {"spec.limits[0].min[storage]"},
		"{type: Pod}, {type: Pod}, {type: pod}":                                                 {"spec.limits[1].type", "spec.limits[2].type"},
		"{type: PersistentVolumeClaim, min: {storage: 1}}":                                      nil,
		"{type: PersistentVolumeClaim, max: {storage: 1}}":                                      nil,
		"{type: a.io/Thing, max: {limits.cpu: 1, requests.storage: 1, a.io/b: 1}}":              nil,
		"{type: a.io/Thing, max: {widgets: 1}}":                                                 {"spec.limits[0].max[widgets]"},
		"{type: Container, maxLimitRequestRatio: {storage: 1}}":                                 {"spec.limits[0].maxLimitRequestRatio[storage]"},
		"{type: Container, min: {a.io/gpu: 1}}":                                                 nil,
		"{type: Container, max: {a.io/gpu: 1}}":                                                 nil,
		"{type: Container, defaultRequest: {cpu: 1}, default: {cpu: 2}}":                        nil,
		"{type: Pod, max: {cpu: 1}, maxLimitRequestRatio: {cpu: 9}}":                            nil,
		"{type: Pod, min: {cpu: 1}, maxLimitRequestRatio: {cpu: 9}}":                            nil,
		"{type: Pod, min: {memory: 5E}, max: {memory: 10E}, maxLimitRequestRatio: {memory: 3}}": {"spec.limits[0].maxLimitRequestRatio[memory]"},
		"{type: PersistentVolumeClaim}":                                                         {"spec.limits[0].limits"},
	} {
		var fields []string
		for _, err := range limits.ValidateRange(&rangesOf(t, items)[0]) {
			fields = append(fields, err.Field)
		}
		assert.Equal(t, want, fields, items)
	}
	assert.Empty(t, limits.ValidateRange(&corev1.LimitRange{}))
	assert.Len(t, limits.ValidateRange(fromYAML[*corev1.LimitRange](t, "metadata: {name: A}")), 1)
}

func TestStoredRangesActAsWritten(t *testing.T) {
	proptest.ForAll(t, 300, drawSubmission, func(t require.TestingT, s submission) {
		var stored []corev1.LimitRange
		for i := range s.Ranges {
			stored = append(stored, *limits.DefaultRange(&s.Ranges[i]))
		}
		require.Equal(t, toJSON(t, &stored[0]), toJSON(t, limits.DefaultRange(&stored[0])))
		want, wantErr := limits.Admit(s.Pod, s.Ranges)
		got, err := limits.Admit(s.Pod, stored)
		require.Equal(t, toJSON(t, want), toJSON(t, got))
		if wantErr != nil {
			require.EqualError(t, err, wantErr.Error())
		}
	})
}

// The model asks each bound of each range alone.
func TestMergedBoundsActAsAllTheRangesDo(t *testing.T) {
	proptest.ForAll(t, 500, drawSubmission, func(t require.TestingT, s submission) {
		var merged corev1.LimitRange
		for _, kind := range []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod} {
			item, err := compile(s.Ranges).Bounds(kind)
			require.NoError(t, err)
			merged.Spec.Limits = append(merged.Spec.Limits, item)
		}
		require.Equal(t, toJSON(t, limits.Default(&s.Pod.Spec, s.Ranges)), toJSON(t, limits.Default(&s.Pod.Spec, []corev1.LimitRange{merged})))

		defaults := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: merged.Spec.Limits[0].Default, DefaultRequest: merged.Spec.Limits[0].DefaultRequest}
		allows := func(items ...corev1.LimitRangeItem) bool {
			return limits.Check(&s.Pod.Spec, []corev1.LimitRange{{Spec: corev1.LimitRangeSpec{Limits: append([]corev1.LimitRangeItem{defaults}, items...)}}}) == nil
		}
		allowed := allows()
		for _, r := range s.Ranges {
			for _, item := range r.Spec.Limits {
				allowed = allowed && allows(item)
			}
		}
		_, err := compile(s.Ranges).Admit(s.Pod)
		require.Equal(t, allowed, err == nil, err)
		require.Equal(t, allowed, allows(merged.Spec.Limits...))
	})
}

func TestRangesKeepNothingOfTheirArguments(t *testing.T) {
	written := rangesOf(t, "{type: Container, max: {memory: 1.5Gi}}")
	ranges := compile(written)
	scribble(reflect.ValueOf(written))
	for range 2 {
		admitted, err := ranges.Admit(podOf(""))
		require.NoError(t, err)
		requireResources(t, "memory=1.5Gi/1.5Gi", &admitted.Spec)
		scribble(reflect.ValueOf(admitted))
	}
	_, err := limits.Compile(nil).Admit(podOf(""))
	require.NoError(t, err)
	_, err = limits.Ranges{}.Admit(podOf(""))
	require.NoError(t, err)
}

func TestRangesAreSafeToShare(t *testing.T) {
	ranges := compile(rangesOf(t, "{type: Container, max: {memory: 1.5Gi}}, {type: Pod, max: {memory: 3Gi}}"))
	var group sync.WaitGroup
	for containers := range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			for range 50 {
				_, err := ranges.Admit(podOf(strings.Repeat(";", containers)))
				assert.Equal(t, containers < 2, err == nil, err)
			}
		}()
	}
	group.Wait()
}

func TestLint(t *testing.T) {
	for _, c := range []struct {
		name         string
		ranges, want []string
	}{
		{"sound", []string{"{type: Container, min: {cpu: 1}, max: {cpu: 2}}", "{type: Container, default: {cpu: 2000m}}"}, nil},
		{"no pod at all", []string{"{type: Container, min: {cpu: 2}}", "{type: Pod, max: {cpu: 1}}"}, []string{
			"no amount of cpu can meet the Container min of 2 in LimitRange/r0 together with the Pod max of 1 in LimitRange/r1"}},
		{"no number of containers", []string{"{type: Container, min: {a.io/gpu: 2}, max: {a.io/gpu: 2}}, {type: Pod, min: {a.io/gpu: 3}, max: {a.io/gpu: 3}}"}, []string{
			"no amount of a.io/gpu can meet the Container min of 2 in LimitRange/r0 for each of 2 containers together with the Pod max of 3 in LimitRange/r0"}},
		{"no claim", []string{"{type: PersistentVolumeClaim, min: {storage: 2Gi}}", "{type: PersistentVolumeClaim, max: {storage: 1Gi}}"}, []string{
			"no amount of storage can meet the PersistentVolumeClaim min of 2Gi in LimitRange/r0 together with the PersistentVolumeClaim max of 1Gi in LimitRange/r1"}},
		{"a claim's ratio is never applied", []string{"{type: PersistentVolumeClaim, max: {storage: 1Gi}, maxLimitRequestRatio: {storage: 500m}}"}, nil},
		{"pod-level values can meet a Pod minimum", []string{"{type: Container, maxLimitRequestRatio: {cpu: 1}}", "{type: Pod, min: {cpu: 2}, max: {cpu: 2}}"}, nil},
		{"two containers can", []string{"{type: Container, max: {a.io/gpu: 1}}", "{type: Pod, max: {a.io/gpu: 2}}"}, nil},
		{"two defaults", []string{"{type: Container, defaultRequest: {cpu: 1}}", "{type: Container, min: {cpu: 500m}}"}, []string{
			"the cpu default is ambiguous: the server may pick a request of 500m from the min of LimitRange r1 or a request of 1 from the defaultRequest of LimitRange r0"}},
		{"its own ratio", []string{"{type: Container, defaultRequest: {cpu: 1}, default: {cpu: 4}, maxLimitRequestRatio: {cpu: 2}}"}, []string{
			"a pod of one container that relies on the defaults of LimitRange/r0 is refused: LimitRange/r0 needs the cpu limit to be at most 2 times the request, " +
				"but it is 4 times (request from the defaultRequest of LimitRange r0, limit from the default of LimitRange r0)"}},
	} {
		assert.Equal(t, c.want, sentences(limits.Lint(rangesOf(t, c.ranges...))), c.name)
	}
}

func TestLintGrowsInStepWithItsInput(t *testing.T) {
	for name, place := range map[string]func(r *corev1.LimitRange, i string) corev1.ResourceName{
		"one resource":    func(*corev1.LimitRange, string) corev1.ResourceName { return "cpu" },
		"many resources":  func(_ *corev1.LimitRange, i string) corev1.ResourceName { return corev1.ResourceName("a.io/d" + i) },
		"many namespaces": func(r *corev1.LimitRange, i string) corev1.ResourceName { r.Namespace = i; return "cpu" },
	} {
		allocations := func(n int) float64 {
			ranges := make([]corev1.LimitRange, n)
			for i := range ranges {
				r := &ranges[i]
				r.Name = strconv.Itoa(i)
				r.Spec.Limits = []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Max: listOf(millis{place(r, r.Name): int64(i+1) * 1000})}}
			}
			return testing.AllocsPerRun(1, func() { limits.Lint(ranges) })
		}
		assert.Less(t, allocations(300), 15*allocations(30), name)
	}
}

func TestLintComparesWithinANamespace(t *testing.T) {
	ranges := rangesOf(t, "{type: Pod, min: {cpu: 2}}", "{type: Pod, max: {cpu: 1}}")
	for namespaces, warnings := range map[[2]string]int{{"a", "a"}: 1, {"a", "b"}: 0, {"", "b"}: 1} {
		ranges[0].Namespace, ranges[1].Namespace = namespaces[0], namespaces[1]
		assert.Len(t, limits.Lint(ranges), warnings, namespaces)
	}
}

func TestRangesThatLintCallsHopelessAdmitNoPod(t *testing.T) {
	proptest.ForAll(t, 500, drawSubmission, func(t require.TestingT, s submission) {
		hopeless := slices.ContainsFunc(limits.Lint(s.Ranges), func(r reason.Reason) bool { return r.Code == reason.RangesConflict })
		_, err := limits.Repair(s.Pod, s.Ranges)
		require.False(t, hopeless && err == nil)
	})
}

func TestDescribeRangeEscapesControlCharacters(t *testing.T) {
	assert.Contains(t, limits.DescribeRange(&rangesOf(t, `{type: "\e[2J", min: {"a\tb": 1}}`)[0]), `\x1b[2J  a\tb`)
}

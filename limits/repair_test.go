package limits_test

import (
	"encoding/json"
	"errors"
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

func TestRepair(t *testing.T) {
	for _, c := range []struct{ name, items, pod, want string }{
		{"an admitted pod stays as written", "{type: Container, max: {cpu: 2}}", "cpu=1", "cpu=1"},
		{"a request rises to the minimum", "{type: Container, min: {cpu: 200m}}", "cpu=199m/1", "cpu=200m/1"},
		{"a request keeps following its limit", "{type: Container, max: {cpu: 2}}", "cpu=/3", "cpu=/2"},
		{"a default limit gives way to the request", "{type: Container, default: {memory: 512Mi}}", "memory=1Gi", "memory=1Gi/1Gi"},
		{"a ratio raises the request, to the millicore", "{type: Container, maxLimitRequestRatio: {cpu: 3}}", "cpu=100m/1", "cpu=334m/1"},
		{"a ratio raises the request, to the byte", "{type: Container, maxLimitRequestRatio: {memory: 3}}", "memory=1Mi/1Gi", "memory=357913942/1Gi"},
		{"the server's rounding of a ratio counts", "{type: Container, maxLimitRequestRatio: {cpu: 4030m}}", "cpu=100m/403m", "cpu=101m/403m"},
		{"three faults at once", "{type: Container, min: {memory: 200Mi}, max: {memory: 500Mi}, maxLimitRequestRatio: {memory: 2}}", "memory=100Mi/600Mi", "memory=250Mi/500Mi"},
		{"a missing limit is as high as allowed", "{type: Container, maxLimitRequestRatio: {cpu: 2}}", "cpu=300m", "cpu=300m/600m"},
		{"a ratio with no hint", "{type: Container, maxLimitRequestRatio: {memory: 2}}", "", "memory=200Mi/400Mi"},
		{"a total is cut from the largest", "{type: Pod, max: {cpu: 2}}", "cpu=100m/2; cpu=100m/200m", "cpu=100m/1800m; cpu=100m/200m"},
		{"equals are cut equally", "{type: Pod, max: {cpu: 2}}", "cpu=100m/2; cpu=100m/2", "cpu=100m/1; cpu=100m/1"},
		{"limits go before requests", "{type: Pod, max: {cpu: 2}}", "cpu=1500m/2; cpu=100m/2", "cpu=1500m/1500m; cpu=100m/500m"},
		{"only the phase at fault is cut", "{type: Pod, max: {cpu: 2}}", "cpu=1/1; sidecar cpu=500m/500m; init cpu=1/2", "cpu=1/1; sidecar cpu=500m/500m; init cpu=1/1500m"},
		{"a later cut undoes an earlier one", "{type: Pod, max: {cpu: 4}}", "cpu=1/3; sidecar cpu=1/3; init cpu=3/3", "cpu=1/3; sidecar cpu=1/1; init cpu=3/3"},
		{"the nearest phase is raised", "{type: Pod, min: {cpu: 1}}", "cpu=100m; init cpu=900m", "cpu=100m; init cpu=1"},
		{"requests rise within their limits first", "{type: Pod, min: {cpu: 1}}", "cpu=500m/500m; cpu=100m/1", "cpu=500m/500m; cpu=500m/1"},
		{"a Pod maximum is shared", "{type: Pod, max: {memory: 1Gi}}", "memory=100Mi; ", "memory=100Mi/512Mi; memory=0/512Mi"},
		{"a Pod maximum adds no request", "{type: Pod, max: {cpu: 2}}", "", "cpu=0/2"},
		{"a Pod minimum raises the limit that is stated", "{type: Pod, min: {cpu: 2}}", "cpu=1/1; cpu=1", "cpu=1/2; cpu=1"},
		{"even if only an init container has one", "{type: Pod, min: {cpu: 1}}", "cpu=2; init cpu=500m/500m", "cpu=2; init cpu=500m/1"},
		{"or if that limit is zero", "{type: Pod, min: {cpu: 1}}", "cpu=2; init cpu=0/0", "cpu=2; init cpu=0/1"},
		{"a Pod ratio with no hint", "{type: Pod, maxLimitRequestRatio: {cpu: 2}}", "", "cpu=100m/200m"},
		{"a Pod ratio", "{type: Pod, maxLimitRequestRatio: {cpu: 2}}", "cpu=500m/2; cpu=100m/1", "cpu=1400m/2; cpu=100m/1"},
		{"an exact total", "{type: Pod, min: {cpu: 1}, max: {cpu: 1}}", "cpu=1/1; cpu=1/1; cpu=1/1", "cpu=334m/334m; cpu=333m/333m; cpu=333m/333m"},
		{"pod-level values", "{type: Pod, max: {cpu: 2}}", "cpu=1/3; pod cpu=3/4", "cpu=1/2; pod cpu=2/2"},
		{"a pod-level request covers defaults", "{type: Container, defaultRequest: {cpu: 1}}", "; ; pod cpu=1", "; ; pod cpu=2"},
		{"no device is handed out for a maximum", "{type: Pod, max: {example.com/gpu: 4}}", "", "example.com/gpu=/0"},
		{"devices are whole", "{type: Container, max: {example.com/gpu: 2500m}}", "example.com/gpu=/3", "example.com/gpu=/2"},
		{"huge pages are whole, and need company", "{type: Pod, min: {hugepages-2Mi: 3Mi}}", "", "memory=0 hugepages-2Mi=/4Mi"},
		{"company for huge pages leaves the pod-level request", "{type: Pod, min: {hugepages-2Mi: 2Mi}}", "; pod memory=/1Gi", "memory=0 hugepages-2Mi=/2Mi; pod memory=1Gi/1Gi"},
		{"a template cannot take its company from a default", "{type: Container, min: {hugepages-2Mi: 2Mi}, defaultRequest: {cpu: 1}}", "", "cpu=1 hugepages-2Mi=/2Mi"},
		{"fractions of a byte if nothing else will do", "{type: Container, min: {memory: 100m}, max: {memory: 900m}}", "memory=/1", "memory=/900m"},
		{"a Burstable pod keeps a limit above its request", "{type: Container, min: {cpu: 1}}", "cpu=100m/500m memory=/1Gi", "cpu=1/1001m memory=/1Gi"},
		{"or a request below its limit", "{type: Container, max: {cpu: 1}}", "cpu=2/4 memory=/1Gi", "cpu=999m/1 memory=/1Gi"},
		{"or another resource apart", "{type: Container, maxLimitRequestRatio: {cpu: 1}}", "cpu=1/2 memory=/1k", "cpu=2/2 memory=1k/1001"},
		{"in the container that had to change", "", "cpu=1/1 memory=/1Gi; cpu=2/1 memory=/1Gi", "cpu=1/1 memory=/1Gi; cpu=2/2001m memory=/1Gi"},
		{"at the least request whose ratio allows a unit more", "{type: Container, maxLimitRequestRatio: {cpu: 1250m, memory: 1}}", "cpu=2m memory=/1Gi", "cpu=4m/5m memory=/1Gi"},
		{"at the pod level too", "{type: Pod, max: {cpu: 1}}", "cpu=2; pod cpu=/4 memory=/1Gi", "cpu=999m; pod cpu=/1 memory=/1Gi"},
		{"unless the ranges allow only Guaranteed", "{type: Container, maxLimitRequestRatio: {cpu: 1, memory: 1}}", "cpu=1/2 memory=/1Gi", "cpu=2/2 memory=/1Gi"},
		{"a Guaranteed pod stays so", "{type: Container, max: {cpu: 1}}", "cpu=2/2 memory=/1Gi", "cpu=1/1 memory=/1Gi"},
		{"a container that is not needed for a Pod minimum gains nothing", "{type: Pod, min: {cpu: 4}}", "cpu=3/6; ", "cpu=4/6; "},
		{
			"a value is given back again once another has made room", "{type: Container, min: {cpu: 2m}}, {type: Pod, min: {cpu: 4m}, max: {cpu: 6m}, maxLimitRequestRatio: {cpu: 1}}",
			"cpu=4m/6m; cpu=9m/2m; ", "cpu=2m/4m; cpu=2m/2m; ",
		},
		{"a negative amount", "", "cpu=-1", "cpu=0"},
		{"an amount beyond all suffixes", "{type: Pod, min: {memory: 1e30}}", "memory=1", "memory=1e30"},
	} {
		t.Run(c.name, func(t *testing.T) {
			repaired, err := limits.Repair(podOf(c.pod), rangesOf(t, c.items))
			require.NoError(t, err)
			requireResources(t, c.want, &repaired.Spec)
		})
	}
}

// In the newest release a missing pod-level limit is the larger of the request and the containers' total.
func TestRepairKeepsAPodBurstableWhoseLimitFollowsItsRequest(t *testing.T) {
	ranges := compile(rangesOf(t, "{type: Container, max: {cpu: 2}}, {type: Pod, min: {memory: 1Gi}, max: {cpu: 6, memory: 1Gi}}")).For(release.Newest())
	repaired, err := ranges.Repair(podOf("cpu=1/8 memory=/1Gi; pod cpu=6"))
	require.NoError(t, err)
	requireResources(t, "cpu=1/2 memory=/1Gi; pod cpu=5999m/6", &repaired.Spec)
	admitted, err := ranges.Admit(repaired)
	require.NoError(t, err)
	assert.Equal(t, corev1.PodQOSBurstable, limits.QOS(admitted))
}

func TestRepairNamesTheRulesThatClash(t *testing.T) {
	for _, c := range []struct {
		ranges    []string
		pod, want string
	}{
		{[]string{"{type: Container, min: {cpu: 2}}", "{type: Container, max: {cpu: 1}}"}, "",
			"no amount of cpu can meet the Container min of 2 in LimitRange/r0 together with the Container max of 1 in LimitRange/r1"},
		{[]string{"{type: Container, min: {cpu: 1}}, {type: Pod, max: {cpu: 2}}"}, "; ; sidecar; init",
			"no amount of cpu can meet the Container min of 1 in LimitRange/r0 for each of 3 containers together with the Pod max of 2 in LimitRange/r0"},
		{[]string{"{type: Container, max: {cpu: 1}}, {type: Pod, min: {cpu: 2}}"}, "",
			"no amount of cpu can meet the Container max of 1 in LimitRange/r0 together with the Pod min of 2 in LimitRange/r0"},
		{[]string{"{type: Pod, maxLimitRequestRatio: {cpu: 2}, max: {cpu: 0}}"}, "",
			"no amount of cpu can meet the Pod maxLimitRequestRatio of 2 in LimitRange/r0 together with the Pod max of 0 in LimitRange/r0"},
		{[]string{"{type: Container, max: {cpu: -1}}"}, "", "no amount of cpu can meet the Container max of -1 in LimitRange/r0"},
		{[]string{"{type: Container, maxLimitRequestRatio: {cpu: 500m}}"}, "",
			"no amount of cpu can meet the Container maxLimitRequestRatio of 500m in LimitRange/r0"},
	} {
		_, err := limits.Repair(podOf(c.pod), rangesOf(t, c.ranges...))
		var conflict *limits.Conflict
		require.ErrorAs(t, err, &conflict)
		require.EqualError(t, err, c.want)
		assert.Equal(t, reason.RangesConflict, conflict.Reasons[0].Code)
		assert.Equal(t, conflict.Reasons, reason.Of(err))
	}
}

func TestRepairRefusesWhatAmountsCannotMend(t *testing.T) {
	_, err := limits.Repair(podOf("gpu=1/1"), nil)
	assert.True(t, apierrors.IsInvalid(err), err)

	crowd, ranges := podOf(strings.Repeat("cpu=/2;", 127)+"cpu=/2"), rangesOf(t, "{type: Pod, max: {cpu: 128}}")
	_, err = limits.Repair(crowd, ranges)
	require.NoError(t, err)
	crowd.Spec.Containers = append(crowd.Spec.Containers, corev1.Container{})
	_, err = limits.Repair(crowd, ranges)
	assert.ErrorContains(t, err, "cannot repair a pod of 129 containers")
}

func TestFix(t *testing.T) {
	ranges := rangesOf(t, "{type: Container, max: {memory: 500Mi}, maxLimitRequestRatio: {cpu: 2, memory: 2}}")
	pod := podOf("cpu=1 memory=100Mi/600Mi; init")
	pod.Namespace = "shop"
	fix, err := limits.Fix(pod, ranges)
	require.NoError(t, err)
	text, err := json.Marshal(fix)
	require.NoError(t, err)
	assert.JSONEq(t, `{"edits": [{"kind": "Pod", "namespace": "shop", "name": "p",
		"summary": "in container a, set the cpu limit to 2, raise the memory request from 100Mi to 250Mi and lower the memory limit from 600Mi to 500Mi; in init container b, set the cpu request to 100m and set the cpu limit to 200m",
		"patch": [
			{"op": "add", "path": "/spec/containers/0/resources/limits/cpu", "value": "2"},
			{"op": "replace", "path": "/spec/containers/0/resources/limits/memory", "value": "500Mi"},
			{"op": "replace", "path": "/spec/containers/0/resources/requests/memory", "value": "250Mi"},
			{"op": "add", "path": "/spec/initContainers/0/resources", "value": {"limits": {"cpu": "200m"}, "requests": {"cpu": "100m"}}}
		]}]}`, string(text))

	fix, err = limits.Fix(pod, nil)
	require.NoError(t, err)
	assert.Empty(t, fix.Edits)
}

func TestAFixSaysWhatThePodLoses(t *testing.T) {
	for pod, want := range map[string]reason.Fix{
		"cpu=1/3":              {Kind: reason.Correction},
		"cpu=/3":               {Kind: reason.SmallerRequest},
		"cpu=/5":               {Kind: reason.SmallerRequest, Assumes: "the pod can work with so much less cpu"},
		"cpu=500 memory=256Mi": {Kind: reason.Correction},
	} {
		fix, err := limits.Fix(podOf(pod), rangesOf(t, "{type: Container, max: {cpu: 2}}"))
		require.NoError(t, err)
		assert.Equal(t, want, reason.Fix{Kind: fix.Kind, Assumes: fix.Assumes}, pod)
	}
	ofRange, err := limits.Fix(podOf(""), rangesOf(t, "{type: Container, default: {cpu: 8}}, {type: Pod, max: {cpu: 1}}"))
	require.NoError(t, err)
	assert.Equal(t, reason.Fix{Edits: ofRange.Edits}, ofRange, "a default is not the author's to lose")
	fix, err := limits.Fix(podOf("cpu=500"), rangesOf(t, "{type: Container, max: {cpu: 2}}"))
	require.NoError(t, err)
	assert.Equal(t, "in container a, lower the cpu request from 500 to 500m", fix.String())
	assert.Equal(t, []string{"the memory was probably meant to be 512Mi, not 512m"}, sentences(limits.Slips(podOf("memory=512m"))))
}

func TestRepairIsAdmittedAndCannotBeNearer(t *testing.T) {
	proptest.ForAll(t, 1500, drawSubmission, func(t require.TestingT, s submission) {
		repaired, err := limits.Repair(s.Pod, s.Ranges)
		if err != nil {
			require.ErrorAs(t, err, new(*limits.Conflict))
			return
		}
		require.NoError(t, limits.Check(&repaired.Spec, s.Ranges))
		if limits.Check(&s.Pod.Spec, s.Ranges) == nil {
			require.Equal(t, s.Pod, repaired)
		}
		// With the containers' defaults written out, one value can move while the others stay.
		spec := limits.Default(&repaired.Spec, s.Ranges)
		spec.Resources = repaired.Spec.Resources.DeepCopy()
		for i, written := range allResources(&s.Pod.Spec) {
			now := allResources(spec)[i]
			for _, lists := range [][2]corev1.ResourceList{{written.Requests, now.Requests}, {written.Limits, now.Limits}} {
				for name, unit := range map[corev1.ResourceName]string{"cpu": "1m", "memory": "1"} {
					if undo, moved := stepBack(lists[0], lists[1], name, resource.MustParse(unit)); moved {
						closesGap := now.Requests[name].Equal(now.Limits[name]) || classOf(spec, s.Ranges) == corev1.PodQOSGuaranteed
						keptBurstable := closesGap && classOf(&repaired.Spec, s.Ranges) == corev1.PodQOSBurstable
						require.True(t, keptBurstable || limits.Check(spec, s.Ranges) != nil, "%s of holder %d could be nearer in %v", name, i, submission{repaired, nil})
						undo()
					}
				}
			}
		}
	})
}

// stepBack moves a value one unit toward what the author wrote, if it is that far away.
func stepBack(written, now corev1.ResourceList, name corev1.ResourceName, unit resource.Quantity) (undo func(), moved bool) {
	wanted, value := written[name], now[name]
	if wanted.Sign() <= 0 {
		return nil, false
	}
	wanted.RoundUp(resource.Milli)
	nearer, direction := value.DeepCopy(), wanted.Cmp(value)
	if direction < 0 {
		unit.Neg()
	}
	if nearer.Add(unit); direction == 0 || nearer.Cmp(wanted) == direction {
		return nil, false
	}
	now[name] = nearer
	return func() { now[name] = value }, true
}

// most is the highest minimum that drawSmall draws, in millicores.
const most = 4

func millicores(n int64) corev1.ResourceList {
	return corev1.ResourceList{"cpu": *resource.NewMilliQuantity(n, resource.DecimalSI)}
}

// drawSmall draws one of the pods, and ranges, on a scale of a few millicores, which a model can search.
func drawSmall(r *rand.Rand, pods ...string) submission {
	small := func(chance float64, top int64) corev1.ResourceList {
		if !proptest.Chance(r, chance) {
			return nil
		}
		return millicores(r.Int63n(top + 1))
	}
	s := submission{Pod: podOf(proptest.Pick(r, pods...))}
	for _, resources := range allResources(&s.Pod.Spec) {
		resources.Requests, resources.Limits = small(0.7, 9), small(0.7, 9)
	}
	for _, kind := range []corev1.LimitType{corev1.LimitTypeContainer, corev1.LimitTypePod} {
		item := corev1.LimitRangeItem{Type: kind, Min: small(0.6, most), Max: small(0.6, 2*most)}
		setAmount(&item.MaxLimitRequestRatio, "cpu", proptest.Pick(r, "", "", "1", "1500m", "2"))
		s.Ranges = append(s.Ranges, corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}})
	}
	return s
}

func classOf(spec *corev1.PodSpec, ranges []corev1.LimitRange) corev1.PodQOSClass {
	return limits.QOS(&corev1.Pod{Spec: *limits.Default(spec, ranges)})
}

func TestRepairLeavesBurstableOnlyWhereBruteForceDoes(t *testing.T) {
	// Memory cannot help: each request must equal its limit.
	fixedMemory := rangesOf(t, "{type: Container, min: {memory: 1Gi}, max: {memory: 1Gi}}")
	draw := func(r *rand.Rand) submission {
		s := drawSmall(r, "", ";", "; init")
		// At this scale a fraction of a ratio is less than a millicore.
		for _, limitRange := range s.Ranges {
			for name, ratio := range limitRange.Spec.Limits[0].MaxLimitRequestRatio {
				ratio.RoundUp(0)
				limitRange.Spec.Limits[0].MaxLimitRequestRatio[name] = ratio
			}
		}
		return submission{s.Pod, append(s.Ranges, fixedMemory...)}
	}
	proptest.ForAll(t, 1000, draw, func(t require.TestingT, s submission) {
		repaired, err := limits.Repair(s.Pod, s.Ranges)
		if err != nil || classOf(&s.Pod.Spec, s.Ranges) != corev1.PodQOSBurstable || classOf(&repaired.Spec, s.Ranges) != corev1.PodQOSGuaranteed {
			return
		}
		ranges, pod := compile(s.Ranges), s.Pod.DeepCopy()
		var search func(rest []*corev1.ResourceRequirements)
		search = func(rest []*corev1.ResourceRequirements) {
			if len(rest) == 0 {
				admitted, err := ranges.Admit(pod)
				require.False(t, err == nil && limits.QOS(admitted) == corev1.PodQOSBurstable, "this would do: %v", submission{admitted, nil})
				return
			}
			// Each container keeps some cpu, as a limit of zero is none.
			for n := int64(2); n < 2*(most+2); n++ {
				*rest[0] = corev1.ResourceRequirements{Requests: millicores(n / 2), Limits: millicores(n/2 + n%2)}
				search(rest[1:])
			}
		}
		search(allResources(&pod.Spec))
	})
}

func TestRepairIsAdmittedInTheNewestRelease(t *testing.T) {
	proptest.ForAll(t, 1000, drawSubmission, func(t require.TestingT, s submission) {
		ranges := compile(s.Ranges).For(release.Newest())
		repaired, err := ranges.Repair(s.Pod)
		if err != nil {
			require.ErrorAs(t, err, new(*limits.Conflict))
			return
		}
		_, err = ranges.Admit(repaired)
		require.NoError(t, err)
	})
}

// The model tries every way to fill in the containers.
func TestRepairFailsOnlyWhereBruteForceDoes(t *testing.T) {
	draw := func(r *rand.Rand) submission {
		return drawSmall(r, "", ";", "; init", "; sidecar; init", "; init; sidecar")
	}
	proptest.ForAll(t, 400, draw, func(t require.TestingT, s submission) {
		// If any values pass, so does each limit set to its request, and none need exceed a minimum.
		spec := s.Pod.Spec.DeepCopy()
		var possible func(rest []*corev1.ResourceRequirements) bool
		possible = func(rest []*corev1.ResourceRequirements) bool {
			for n := int64(0); n <= most && len(rest) > 0; n++ {
				*rest[0] = corev1.ResourceRequirements{Limits: millicores(n)}
				if possible(rest[1:]) {
					return true
				}
			}
			return len(rest) == 0 && limits.Check(spec, s.Ranges) == nil
		}
		_, err := limits.Repair(s.Pod, s.Ranges)
		require.Equal(t, possible(allResources(spec)), err == nil, "%v", err)
		require.Equal(t, err != nil, errors.As(err, new(*limits.Conflict)), "%v", err)
	})
}

func TestRepairLowersRequestsOnlyUnderAMaximum(t *testing.T) {
	draw := func(r *rand.Rand) submission {
		s := drawSubmission(r)
		for _, limitRange := range s.Ranges {
			for i := range limitRange.Spec.Limits {
				limitRange.Spec.Limits[i].Max = nil
			}
		}
		return s
	}
	proptest.ForAll(t, 500, draw, func(t require.TestingT, s submission) {
		repaired, err := limits.Repair(s.Pod, s.Ranges)
		require.NoError(t, err)
		before, after := limits.Default(&s.Pod.Spec, s.Ranges), limits.Default(&repaired.Spec, s.Ranges)
		// Pod-level defaults follow the containers.
		before.Resources = s.Pod.Spec.Resources
		for i, was := range allResources(before) {
			for name, q := range was.Requests {
				require.LessOrEqual(t, q.Cmp(allResources(after)[i].Requests[name]), 0, "%s of holder %d", name, i)
			}
		}
	})
}

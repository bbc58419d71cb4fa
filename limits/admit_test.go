package limits_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

func TestAdmitAppliesDefaults(t *testing.T) {
	const memory = "{type: Container, defaultRequest: {memory: 128Mi}, default: {memory: 256Mi}}"
	for _, c := range []struct{ name, items, pod, want, annotation string }{
		{"nothing stated", memory, "", "memory=128Mi/256Mi", "memory request for container a; memory limit for container a"},
		{"only a limit", memory, "memory=/500Mi", "memory=500Mi/500Mi", ""},
		{"only a request", memory, "memory=150Mi", "memory=150Mi/256Mi", "memory limit for container a"},
		{"zero is a value", memory, "memory=0/0", "memory=0/0", ""},
		{"init containers", memory, "memory=/1Gi; init memory=1Mi", "memory=1Gi/1Gi; init memory=1Mi/256Mi", "memory limit for init container b"},
		{"min and max give max", "{type: Container, min: {cpu: 1}, max: {cpu: 2}}", "", "cpu=2/2", "cpu request for container a; cpu limit for container a"},
		{"min gives no limit", "{type: Container, min: {cpu: 1, memory: 1}}", "", "cpu=1 memory=1", "cpu, memory request for container a"},
		{"amounts round up", "", "cpu=100u", "cpu=1m", ""},
		{"pod-level requests", "", "cpu=1; cpu=2; pod cpu=/4 memory=/1Gi", "cpu=1; cpu=2; pod cpu=3/4 memory=1Gi/1Gi", ""},
		{"no pod-level defaults without a limit", "", "memory=1Gi; pod cpu=2", "memory=1Gi; pod cpu=2", ""},
		{"pod-level huge pages", "", "cpu=1 hugepages-2Mi=/4Mi; pod cpu=2", "cpu=1 hugepages-2Mi=4Mi/4Mi; pod cpu=2 hugepages-2Mi=4Mi/4Mi", ""},
		{"pod-level defaults again after storage", memory, "; pod cpu=/1", "memory=128Mi/256Mi; pod cpu=1/1 memory=128Mi",
			"memory request for container a; memory limit for container a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			pod, ranges := podOf(c.pod), rangesOf(t, c.items)
			admitted, err := limits.Admit(pod, ranges)
			require.NoError(t, err)
			requireResources(t, c.want, &admitted.Spec)
			requireResources(t, c.want, limits.Default(&pod.Spec, ranges))
			if c.annotation != "" {
				c.annotation = "LimitRanger plugin set: " + c.annotation
			}
			assert.Equal(t, c.annotation, admitted.Annotations["kubernetes.io/limit-ranger"])
		})
	}
}

func TestAdmitKeepsTheClassThatWasSettledBeforeStorage(t *testing.T) {
	admitted, err := limits.Admit(podOf("; pod cpu=/0"), rangesOf(t, "{type: Container, min: {memory: 1Gi}}"))
	require.NoError(t, err)
	assert.Equal(t, "cpu=0 memory=1Gi", show(admitted.Spec.Resources.Requests))
	assert.Equal(t, corev1.PodQOSBestEffort, limits.QOS(admitted))
}

func TestAdmitForbids(t *testing.T) {
	for _, c := range []struct {
		items, pod string
		code       reason.Code
		message    string
	}{
		{"{type: Container, min: {cpu: 1}}", "cpu=999m", reason.RequestBelowMinimum, "minimum cpu usage per Container is 1, but request is 999m"},
		{"{type: Container, max: {cpu: 1}}", "cpu=/1001m", reason.LimitAboveMaximum, "maximum cpu usage per Container is 1, but limit is 1001m"},
		{"{type: Pod, min: {cpu: 1}}", "", reason.RequestRequired, "minimum cpu usage per Pod is 1.  No request is specified"},
		{"{type: Pod, max: {cpu: 1}}", "cpu=1", reason.LimitRequired, "maximum cpu usage per Pod is 1.  No limit is specified"},
		{"{type: Pod, min: {cpu: 2}}", "cpu=/1; cpu=1", reason.LimitBelowMinimum, "minimum cpu usage per Pod is 2, but limit is 1"},
		{"{type: Pod, max: {cpu: 1}}", "cpu=/1; cpu=1", reason.RequestAboveMaximum, "maximum cpu usage per Pod is 1, but request is 2"},
		{"{type: Pod, max: {cpu: 1}}", "cpu=/1; pod cpu=/2", reason.LimitAboveMaximum, "maximum cpu usage per Pod is 1, but limit is 2"},
		{"{type: Pod, maxLimitRequestRatio: {cpu: 2}}", "cpu=0/1", reason.RequestRequired,
			"cpu max limit to request ratio per Pod is 2, but no request is specified or request is 0"},
		{"{type: Pod, maxLimitRequestRatio: {cpu: 2}}", "cpu=1", reason.LimitRequired,
			"cpu max limit to request ratio per Pod is 2, but no limit is specified or limit is 0"},
		{"{type: Container, maxLimitRequestRatio: {cpu: 4030m}}", "cpu=100m/403m", reason.RatioExceeded,
			"cpu max limit to request ratio per Container is 4030m, but provided ratio is 4.030000"},
		{"{type: Container, max: {memory: 1Gi}}", "memory=1/18446744073709551616", reason.LimitAboveMaximum,
			"maximum memory usage per Container is 1Gi, but limit is 18446744073709551616"},
		// A stored 1.5Ki reads back as 1536, so a sum of such defaults has no suffix.
		{"{type: Container, default: {memory: 1.5Ki}}, {type: Pod, max: {memory: 2Ki}}", ";", reason.LimitAboveMaximum,
			"maximum memory usage per Pod is 2Ki, but limit is 3072"},
	} {
		admitted, err := limits.Admit(podOf(c.pod), rangesOf(t, c.items))
		require.EqualError(t, err, `pods "p" is forbidden: `+c.message)
		assert.Nil(t, admitted)
		assert.True(t, apierrors.IsForbidden(err))
		assert.Equal(t, c.code, violationsOf(t, err)[0].Code, c.message)
	}
}

func TestAViolationNamesItsFieldAndSource(t *testing.T) {
	for name, c := range map[string]struct{ items, pod, want string }{
		"a container":            {"{type: Container, max: {cpu: 1}}", "; init cpu=1/2", "spec.initContainers[0].resources.limits[cpu]: 1, 2, limit from the author"},
		"a total":                {"{type: Pod, max: {cpu: 1}}", "cpu=/1; cpu=/1", "spec.containers: 1, 2, total of limits from the author"},
		"the pod level":          {"{type: Pod, max: {cpu: 1}}", "cpu=/1; pod cpu=/2", "spec.resources.limits[cpu]: 1, 2, limit from the author"},
		"pod-level huge pages":   {"{type: Pod, max: {hugepages-2Mi: 2Mi}}", "cpu=1 hugepages-2Mi=/4Mi; pod cpu=1 hugepages-2Mi=/8Mi", "spec.containers: 2Mi, 4Mi, limit from the author"},
		"a request from a limit": {"{type: Pod, min: {cpu: 2}}", "cpu=/1", "spec.containers: 2, 1, request from its own limit"},
		"a missing request":      {"{type: Pod, min: {cpu: 1}}", "", "spec.containers: Pod min of 1, , "},
		"a missing limit":        {"{type: Pod, max: {cpu: 1}}", "cpu=1", "spec.containers: Pod max of 1, , "},
	} {
		v := violationsOf(t, limits.Check(&podOf(c.pod).Spec, rangesOf(t, c.items)))[0]
		assert.Equal(t, c.want, v.Field+": "+v.Want+", "+v.Found+", "+v.Source, name)
	}
}

func TestWhatPodLevelResourcesMayNotHave(t *testing.T) {
	for spec, want := range map[string]string{
		"os: {name: linux}, resources: {limits: {cpu: 1}}":   "",
		"os: {name: windows}, resources: {limits: {cpu: 1}}": "may not be set for a windows pod",
		"resources: {claims: [{name: a}]}":                   "claims may not be set",
		"resources: {limits: {cpu: 1}}, containers: [{resources: {limits: {cpu: 1}, requests: {cpu: 0}}}, {resources: {limits: {cpu: 1}, requests: {cpu: 0}}}]": "",
	} {
		err := limits.Check(fromYAML[*corev1.PodSpec](t, "{"+spec+"}"), nil)
		if want == "" {
			require.NoError(t, err, spec)
		} else {
			require.ErrorContains(t, err, want)
		}
	}
}

func TestTraceOfAPodLevelRequest(t *testing.T) {
	for pod, want := range map[string]limits.Origin{
		"cpu=1; pod cpu=/2": limits.FromContainers,
		"; pod cpu=/2":      limits.FromOwnLimit,
		"cpu=1 hugepages-2Mi=/2Mi; pod cpu=2 hugepages-2Mi=/4Mi": limits.FromOwnLimit,
	} {
		values := limits.Trace(podOf(pod), nil)
		assert.Equal(t, want, values[len(values)-2].Source.Origin, pod)
	}
	values := limits.Trace(podOf("cpu=1 hugepages-2Mi=/2Mi; pod cpu=2"), nil)
	assert.Equal(t, limits.FromContainers, values[len(values)-1].Source.Origin, "a limit on huge pages")
}

func TestAdmitAcceptsAtTheBounds(t *testing.T) {
	for items, pod := range map[string]string{
		"{type: Container, min: {cpu: 1}, max: {cpu: 2}, maxLimitRequestRatio: {cpu: 2}}": "cpu=1/2",
		"{type: Pod, max: {cpu: 1}}":                       "cpu=/1; overhead cpu=1",
		"{type: Pod, max: {cpu: 2}}":                       "cpu=/1; cpu=1",
		"{type: Container, min: {memory: 1}}":              "memory=500m/10P", // beside a vast limit, whole units count
		"{type: PersistentVolumeClaim, min: {storage: 1}}": "",
		"{type: Container, max: {a.io/gpu: 10E}}":          "a.io/gpu=/10E",
		"{type: Container, min: {memory: 10P}}":            "memory=9999999999999999500m",
	} {
		assert.NoError(t, limits.Check(&podOf(pod).Spec, rangesOf(t, items)), items)
	}
}

func TestAdmitValidates(t *testing.T) {
	const at = "spec.containers[0].resources"
	for _, c := range []struct {
		pod     string
		code    reason.Code
		message string
	}{
		{"cpu=2/1", reason.RequestAboveLimit, at + `.requests: Invalid value: "2": must be less than or equal to cpu limit of 1`},
		{"cpu=-1", reason.InvalidResource, at + `.requests[cpu]: Invalid value: "-1": must be greater than or equal to 0`},
		{"cpu=-1 memory=-1", reason.InvalidResource, at + `.requests[memory]: Invalid value: "-1": must be greater than or equal to 0`},
		{"a.io/gpu=1", reason.LimitMustEqualRequest, at + ".limits: Required value: Limit must be set"},
		{"a.io/gpu=1/2", reason.LimitMustEqualRequest, "must be equal to a.io/gpu limit of 2"},
		{"a.io/gpu=/500m", reason.InvalidResource, "must be an integer"},
		{"gpu=1", reason.InvalidResource, "must be a standard resource for containers"},
		{"requests.a.io/gpu=/1", reason.InvalidResource, "doesn't follow extended resource name standard"},
		{"hugepages-2Mi=/2Mi", reason.InvalidResource, "HugePages require cpu or memory"},
		{"cpu=1 hugepages-2Mi=/3Mi", reason.InvalidResource, "3Mi is not positive integer multiple of hugepages-2Mi"},
		{"cpu=1; cpu=1; pod cpu=1", reason.PodLevelExceeded, "must be greater than or equal to aggregate container requests of 2"},
		{"cpu=1/3; pod cpu=1/2", reason.PodLevelExceeded, "must be less than or equal to pod limits of 2"},
		{"cpu=1 hugepages-2Mi=/2Mi; pod cpu=1 hugepages-2Mi=2Mi", reason.LimitMustEqualRequest, "spec.resources.limits: Required value"},
		{"cpu=1 hugepages-2Mi=/4Mi; pod cpu=1 hugepages-2Mi=2Mi/2Mi", reason.PodLevelExceeded, "aggregate container limits of 4Mi"},
		{"cpu=1 hugepages-0=/0", reason.InvalidResource, "0 is not positive integer multiple of hugepages-0"},
		{"cpu=1 hugepages-1Ei=/1Gi", reason.InvalidResource, "1Gi is not positive integer multiple of hugepages-1Ei"},
		{"cpu=1 hugepages-500m=/1", reason.InvalidResource, "1 is not positive integer multiple of hugepages-500m"},
		{"a.io/gpu=/10000000000000000500m", reason.InvalidResource, "must be an integer"},
		{"; pod ephemeral-storage=1", reason.InvalidResource, "Unsupported value"},
		{"; overhead cpu=-1", reason.InvalidResource, "spec.overhead.limits[cpu]"},
	} {
		_, err := limits.Admit(podOf(c.pod), rangesOf(t, "{type: Pod, min: {memory: 1}}"))
		require.ErrorContains(t, err, c.message)
		assert.True(t, apierrors.IsInvalid(err))
		assert.Equal(t, c.code, violationsOf(t, err)[0].Code, c.pod)
	}
}

func TestMessageStopsAtTheFirstRangeAndViolationsDoNot(t *testing.T) {
	err := limits.Check(&podOf("cpu=/3; cpu=/3").Spec, rangesOf(t, "{type: Container, max: {cpu: 2}}", "{type: Pod, max: {cpu: 5}}"))
	require.EqualError(t, err, "pods is forbidden: maximum cpu usage per Container is 2, but limit is 3")
	above := reason.Reason{Code: reason.LimitAboveMaximum, Object: "LimitRange/r0", Subject: "cpu", Want: "2", Found: "3", Source: "limit from the author"}
	first, second := above, above
	first.Field, second.Field = "spec.containers[0].resources.limits[cpu]", "spec.containers[1].resources.limits[cpu]"
	assert.Equal(t, []reason.Reason{first, second, {
		Code: reason.LimitAboveMaximum, Field: "spec.containers", Object: "LimitRange/r1", Subject: "cpu", Want: "5", Found: "6", Source: "total of limits from the author",
	}}, violationsOf(t, err))
}

func TestRangesOfOtherNamespacesAreSkipped(t *testing.T) {
	pod, ranges := podOf("cpu=/3"), rangesOf(t, "{type: Container, max: {cpu: 2}}")
	for namespaces, applies := range map[[2]string]bool{{"a", "a"}: true, {"a", "b"}: false, {"", "b"}: true, {"a", ""}: true} {
		pod.Namespace, ranges[0].Namespace = namespaces[0], namespaces[1]
		_, err := limits.Admit(pod, ranges)
		assert.Equal(t, applies, err != nil, namespaces)
	}
}

func TestAnObjectWithoutANamespaceGetsNoTenantsPolicies(t *testing.T) {
	pod, ranges := podOf(""), rangesOf(t, "{type: Container, max: {cpu: 2}}", "{type: Container, max: {memory: 1Gi}}")
	quotas := make([]corev1.ResourceQuota, 2)
	for i, namespace := range []string{"shop", "bank"} {
		ranges[i].Namespace, quotas[i].Namespace = namespace, namespace
	}
	errorOf := func(_ any, err error) error { return err }
	for _, err := range []error{
		errorOf(limits.Admit(pod, ranges)), errorOf(limits.Repair(pod, ranges)), errorOf(limits.Fix(pod, ranges)), limits.Check(&pod.Spec, ranges),
		errorOf(compile(ranges).Resize(pod, nil)), errorOf(compile(ranges).Bounds(corev1.LimitTypePod)),
		limits.AdmitClaim(&corev1.PersistentVolumeClaim{}, ranges), limits.CheckQuota(pod, quotas),
	} {
		require.ErrorContains(t, err, "come from several, such as bank and shop")
		assert.Equal(t, reason.NamespaceAmbiguous, reason.Of(err)[0].Code)
	}
	assert.Empty(t, limits.Trace(pod, ranges))
	requireResources(t, "", limits.Default(&pod.Spec, ranges))

	pod.Namespace = "shop"
	admitted, err := compile(ranges).Admit(pod)
	require.NoError(t, err)
	requireResources(t, "cpu=2/2", &admitted.Spec)
}

func TestARefusalHoldsItsFieldErrors(t *testing.T) {
	_, err := limits.Admit(podOf("cpu=2/1"), nil)
	var invalid *field.Error
	require.ErrorAs(t, err, &invalid)
	assert.Equal(t, "spec.containers[0].resources.requests", invalid.Field)
	assert.Equal(t, violationsOf(t, err), reason.Of(err))
}

func TestARefusalByARangeHasNoFieldError(t *testing.T) {
	_, err := limits.Admit(podOf("cpu=/2"), rangesOf(t, "{type: Container, max: {cpu: 1}}"))
	require.True(t, apierrors.IsForbidden(err), err)
	var invalid *field.Error
	assert.NotErrorAs(t, err, &invalid)
}

func TestPodLevelDefaultsFollowTheRelease(t *testing.T) {
	ranges := compile(rangesOf(t, "{type: Container, default: {memory: 1Gi}}"))
	for _, c := range []struct {
		pod, oldest, newest string
		classes             [2]corev1.PodQOSClass
	}{
		{"cpu=1/2; pod cpu=1", "cpu=1/2 memory=1Gi/1Gi; pod cpu=1", "cpu=1/2 memory=1Gi/1Gi; pod cpu=1/2 memory=1Gi/1Gi", [2]corev1.PodQOSClass{"Burstable", "Burstable"}},
		{"cpu=/1; pod cpu=3", "cpu=1/1 memory=1Gi/1Gi; pod cpu=3", "cpu=1/1 memory=1Gi/1Gi; pod cpu=3/3 memory=1Gi/1Gi", [2]corev1.PodQOSClass{"Burstable", "Guaranteed"}},
		{"; pod memory=/2Gi", "memory=1Gi/1Gi; pod memory=2Gi/2Gi", "memory=1Gi/1Gi; pod memory=1Gi/2Gi", [2]corev1.PodQOSClass{"Burstable", "Burstable"}},
		{"cpu=/1; pod", "cpu=1/1 memory=1Gi/1Gi; pod", "cpu=1/1 memory=1Gi/1Gi; pod", [2]corev1.PodQOSClass{"BestEffort", "Guaranteed"}},
	} {
		for i, r := range []release.Release{{}, release.Newest()} {
			admitted, err := ranges.For(r).Admit(podOf(c.pod))
			require.NoError(t, err)
			requireResources(t, []string{c.oldest, c.newest}[i], &admitted.Spec)
			assert.Equal(t, c.classes[i], limits.QOS(admitted), c.pod)
		}
	}
}

func TestAdmitSetsHostPortsAndMergesLabelKeysOnce(t *testing.T) {
	pod := fromYAML[*corev1.Pod](t, `
metadata: {labels: {rev: v1}}
spec:
  hostNetwork: true
  containers: [{ports: [{containerPort: 80}]}]
  topologySpreadConstraints: [{labelSelector: {}, matchLabelKeys: [rev, absent]}, {matchLabelKeys: [rev]}]
  affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {labelSelector: {}, mismatchLabelKeys: [rev]}}]}}`)
	want := fromYAML[corev1.PodSpec](t, `
hostNetwork: true
containers: [{ports: [{containerPort: 80, hostPort: 80}]}]
topologySpreadConstraints:
- {labelSelector: {matchExpressions: [{key: rev, operator: In, values: [v1]}]}, matchLabelKeys: [rev, absent]}
- {matchLabelKeys: [rev]}
affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm:
  {labelSelector: {matchExpressions: [{key: rev, operator: NotIn, values: [v1]}]}, mismatchLabelKeys: [rev]}}]}}`)
	for pass := range 3 {
		if pass == 2 {
			pod.UID, pod.Labels["rev"] = "stored", "v2"
		}
		var err error
		pod, err = limits.Admit(pod, nil)
		require.NoError(t, err)
		assert.Equal(t, want, pod.Spec)
	}
}

func TestAdmitClaim(t *testing.T) {
	ranges := rangesOf(t, "{type: PersistentVolumeClaim, min: {storage: 1Gi}, max: {storage: 2Gi}, maxLimitRequestRatio: {storage: 1}}", "{type: Pod, min: {cpu: 1}}")
	for resources, want := range map[string]string{
		"{requests: {storage: 2Gi}, limits: {storage: 9Gi}}": "",
		"{requests: {storage: 3Gi}}":                         "is forbidden: maximum storage usage per PersistentVolumeClaim is 2Gi, but request is 3Gi",
		"{requests: {storage: 1G}}":                          "is forbidden: minimum storage usage per PersistentVolumeClaim is 1Gi, but request is 1G",
		"{requests: {storage: 0}}":                           "must be greater than zero",
		"{}":                                                 "is invalid: spec.resources[storage]: Required value",
	} {
		err := limits.AdmitClaim(fromYAML[*corev1.PersistentVolumeClaim](t, "{metadata: {name: c}, spec: {resources: "+resources+"}}"), ranges)
		if want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, want)
			assert.Len(t, violationsOf(t, err), 1)
		}
	}
}

func TestTrace(t *testing.T) {
	ranges := rangesOf(t, "{type: Container, max: {memory: 1Gi}, defaultRequest: {memory: 1Mi}}")
	var lines []string
	for _, v := range limits.Trace(podOf("cpu=/1; pod cpu=/2"), ranges) {
		lines = append(lines, v.Field+" "+v.Amount.String()+" from "+v.Source.String())
	}
	assert.Equal(t, []string{
		"spec.containers[0].resources.requests[cpu] 1 from its own limit",
		"spec.containers[0].resources.limits[cpu] 1 from the author",
		"spec.containers[0].resources.requests[memory] 1Mi from the defaultRequest of LimitRange r0",
		"spec.containers[0].resources.limits[memory] 1Gi from the max of LimitRange r0",
		"spec.resources.requests[cpu] 1 from the containers' total",
		"spec.resources.limits[cpu] 2 from the author",
		"spec.resources.requests[memory] 1Mi from the containers' total",
	}, lines)
}

func TestPitfallDefaultsInTheWrongOrder(t *testing.T) {
	admitted, err := limits.Admit(podOf("cpu=/3"), rangesOf(t, "{type: Container, defaultRequest: {cpu: 1}}"))
	require.NoError(t, err)
	requireResources(t, "cpu=3/3", &admitted.Spec)
}

func TestPitfallDefaultThatActsAsAMaximum(t *testing.T) {
	_, err := limits.Admit(podOf("memory=1Gi"), rangesOf(t, "{type: Container, default: {memory: 512Mi}}"))
	assert.Equal(t, []string{
		"the memory request must not exceed the limit of 512Mi, but it is 1Gi (request from the author, limit from the default of LimitRange r0)",
	}, sentences(violationsOf(t, err)))
}

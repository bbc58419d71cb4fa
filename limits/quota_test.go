package limits_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

func TestCheckQuota(t *testing.T) {
	for _, c := range []struct {
		name, status, pod, message string
		code                       reason.Code
	}{
		{name: "exactly full", status: "{hard: {cpu: 2}, used: {cpu: 1}}", pod: "cpu=1"},
		{"no status", "{}", "cpu=9", "exceeded quota: q, requested: pods=1, used: pods=0, limited: pods=0", reason.QuotaExceeded},
		{name: "overdrawn, and nothing asked", status: "{hard: {cpu: 1}, used: {cpu: 2}}", pod: "cpu=0"},
		{name: "devices are charged as requests only", status: "{hard: {a.io/gpu: 0, limits.a.io/gpu: 0}}", pod: "a.io/gpu=1/1"},
		{name: "pod-level resources waive the need to state", status: "{hard: {limits.cpu: 1}, used: {limits.cpu: 0}}", pod: "; pod memory=1"},
		{"exceeded", "{hard: {requests.cpu: 2, pods: 5}, used: {requests.cpu: 1, pods: 0}}", "cpu=1; overhead cpu=1m",
			"exceeded quota: q, requested: requests.cpu=1001m, used: requests.cpu=1, limited: requests.cpu=2", reason.QuotaExceeded},
		{"unstated", "{hard: {limits.cpu: 1, requests.cpu: 1}}", "init; cpu=1",
			"failed quota: q: must specify limits.cpu for: a,b; requests.cpu for: a", reason.QuotaNeedsValue},
		{"uncounted", "{hard: {pods: 1, services: 1}}", "", "status unknown for quota: q, resources: pods", reason.QuotaUsageUnknown},
	} {
		t.Run(c.name, func(t *testing.T) {
			quota := fromYAML[corev1.ResourceQuota](t, "{metadata: {name: q}, spec: {hard: {pods: 0}}, status: "+c.status+"}")
			err := limits.CheckQuota(podOf(c.pod), []corev1.ResourceQuota{quota})
			if c.message == "" {
				require.NoError(t, err)
				return
			}
			require.EqualError(t, err, `pods "p" is forbidden: `+c.message)
			assert.True(t, apierrors.IsForbidden(err))
			assert.Equal(t, c.code, violationsOf(t, err)[0].Code)
		})
	}
}

func TestQuotaUsage(t *testing.T) {
	pod := podOf("cpu=1/2 hugepages-2Mi=2Mi/2Mi a.io/gpu=1/1")
	assert.Equal(t, "count/pods=1 cpu=1 hugepages-2Mi=2Mi limits.cpu=2 pods=1 requests.a.io/gpu=1 requests.cpu=1 requests.hugepages-2Mi=2Mi", show(limits.QuotaUsage(pod)))
	pod.Status.Phase = corev1.PodFailed
	assert.Equal(t, "count/pods=1", show(limits.QuotaUsage(pod)))
}

func TestInQuotaScope(t *testing.T) {
	class := func(test string) string {
		return "{scopeSelector: {matchExpressions: [{scopeName: PriorityClass, " + test + "}]}}"
	}
	shunning := func(term string) string {
		return "{affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {" + term + "}}]}}}"
	}
	const crossing = "{affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{namespaceSelector: {}}]}}}"
	for _, c := range []struct{ quota, in, out string }{
		{"{scopes: [Terminating]}", "{activeDeadlineSeconds: 0}", "{}"},
		{"{scopes: [NotTerminating]}", "{}", "{activeDeadlineSeconds: 9}"},
		{"{scopes: [BestEffort]}", "{}", "{resources: {requests: {cpu: 1}}}"},
		{"{scopes: [NotBestEffort, Terminating]}", "{activeDeadlineSeconds: 9, resources: {requests: {cpu: 1}}}", "{activeDeadlineSeconds: 9}"},
		{"{scopes: [PriorityClass]}", "{priorityClassName: low}", "{}"},
		{class("operator: In, values: [high]"), "{priorityClassName: high}", "{priorityClassName: low}"},
		{class("operator: NotIn, values: [high]"), "{}", "{priorityClassName: high}"},
		{class("operator: In, values: ['', high]"), "{priorityClassName: high}", "{}"},
		{class("operator: DoesNotExist"), "{}", "{priorityClassName: high}"},
		{"{scopes: [CrossNamespacePodAffinity]}", shunning("namespaces: [a]"), shunning("topologyKey: zone")},
		{"{scopes: [CrossNamespacePodAffinity]}", crossing, "{affinity: {}}"},
	} {
		quota := fromYAML[*corev1.ResourceQuota](t, "spec: "+c.quota)
		assert.True(t, limits.InQuotaScope(fromYAML[*corev1.Pod](t, "spec: "+c.in), quota), c)
		assert.False(t, limits.InQuotaScope(fromYAML[*corev1.Pod](t, "spec: "+c.out), quota), c)
	}
	assert.False(t, limits.InQuotaScope(podOf(""), fromYAML[*corev1.ResourceQuota](t, "spec: {scopes: [VolumeAttributesClass]}")))
	assert.False(t, limits.InQuotaScope(fromYAML[*corev1.Pod](t, "metadata: {namespace: a}"), fromYAML[*corev1.ResourceQuota](t, "metadata: {namespace: b}")))
	assert.False(t, limits.InQuotaScope(nil, &corev1.ResourceQuota{}))
	assert.False(t, limits.InQuotaScope(podOf(""), nil))
}

// The model creates one pod after another, until a quota refuses.
func TestQuotaCopiesAgreesWithCreatingThem(t *testing.T) {
	millicores := gen.Int64Range(0, 30)
	proptest.Check(t, 500, prop.ForAll(func(request, hard, used, slots int64) bool {
		pod := podOf(fmt.Sprintf("cpu=%dm", request))
		quotas := []corev1.ResourceQuota{
			{Status: corev1.ResourceQuotaStatus{Hard: listOf(millis{"requests.cpu": hard}), Used: listOf(millis{"requests.cpu": used})}},
			{Status: corev1.ResourceQuotaStatus{Hard: listOf(millis{"pods": slots * 1000}), Used: listOf(millis{"pods": 0})}},
		}
		n, limiting, err := limits.QuotaCopies(pod, quotas)

		var created int64
		for ; limits.CheckQuota(pod, quotas) == nil; created++ {
			for i := range quotas {
				quotas[i].Status.Used = limits.Add(quotas[i].Status.Used, limits.QuotaUsage(pod))
			}
		}
		first := violationsOf(t, limits.CheckQuota(pod, quotas))[0]
		return n == created && string(limiting) == first.Subject && (err != nil) == (created == 0)
	}, gen.Int64Range(0, 5), millicores, millicores, gen.Int64Range(0, 9)))
}

func TestQuotaCopies(t *testing.T) {
	for _, c := range []struct {
		name, quotas, pod string
		want              int64
		refused           bool
	}{
		{"no quota", "[]", "cpu=1", math.MaxInt64, false},
		{"a quota of other pods", "[{spec: {hard: {pods: 1}, scopes: [BestEffort]}}]", "cpu=1", math.MaxInt64, false},
		{"a quota as written", "[{spec: {hard: {cpu: 7}}}]", "cpu=2", 3, false},
		{"a value that is not stated", "[{spec: {hard: {limits.cpu: 7}}}]", "cpu=2", 0, true},
		{"the quotas of two tenants", "[{metadata: {namespace: a}}, {metadata: {namespace: b}}]", "", 0, true},
	} {
		n, _, err := limits.QuotaCopies(podOf(c.pod), fromYAML[[]corev1.ResourceQuota](t, c.quotas))
		assert.Equal(t, c.want, n, c.name)
		assert.Equal(t, c.refused, err != nil, c.name)
	}
}

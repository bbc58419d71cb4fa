package admission_test

import (
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
)

func TestFixes(t *testing.T) {
	const cpuQuota, cpuRange = "ResourceQuota q spec: {hard: {requests.cpu: 4}}, status: {used: {requests.cpu: 1}}", "LimitRange r spec: {limits: [{type: Container, max: {cpu: 2}}]}"
	for name, c := range map[string]struct {
		policies, resources, spec string
		copies                    int
		want                      []string
	}{
		"admitted as it is": {cpuQuota, "requests: {cpu: 1}", "", 3, nil},
		"more quota for all the copies, then less for each": {cpuQuota, "requests: {cpu: 1}", "", 4, []string{
			`in ResourceQuota "q", raise requests.cpu from 4 to 5`, "lower the cpu request of container app from 1 to 750m"}},
		"never less than half":   {cpuQuota, "requests: {cpu: 1}", "", 7, []string{`in ResourceQuota "q", raise requests.cpu from 4 to 8`}},
		"a unit, and no 500 cpu": {cpuQuota, "requests: {cpu: 500, memory: 1Gi}", "", 1, []string{"correct the cpu request of container app from 500 to 500m"}},
		"an init container gets what costs no quota": {"ResourceQuota q spec: {hard: {limits.cpu: 2}}", "requests: {cpu: 1}, limits: {cpu: 2}", "initContainers: [{name: prepare, image: app}]", 1, []string{
			"set the cpu request of init container prepare to 1, and set the cpu limit of init container prepare to 2, if that is enough"}},
		"a default is lowered by stating it": {cpuQuota + "\n" + cpuRange, "", "", 2, []string{
			`in ResourceQuota "q", raise requests.cpu from 4 to 5`, "lower the cpu request of container app from 2 to 1500m"}},
		"a wider range, then a smaller pod": {cpuRange, "limits: {cpu: 3}", "", 1, []string{
			`in LimitRange "r", raise the Container max of cpu from 2 to 3`, "in container app, lower the cpu limit from 3 to 2"}},
		"a range that would starve the pod": {cpuRange, "limits: {cpu: 8}", "", 1, []string{`in LimitRange "r", raise the Container max of cpu from 2 to 8`}},
		"a misspelt class":                  {"PriorityClass batch-low value: 1", "", "priorityClassName: bacth-low", 1, []string{"correct the class bacth-low to batch-low"}},
		"another class is no guess":         {"PriorityClass batch-low value: 1", "", "priorityClassName: high", 1, nil},
	} {
		var got []string
		for _, fix := range chainOf(t, admission.Config{Complete: admission.Kinds()}, c.policies).Fixes(podOf(c.resources, c.spec), c.copies) {
			got = append(got, fix.String())
		}
		assert.Equal(t, c.want, got, name)
	}
}

func patched[T any](t require.TestingT, object *T, edit reason.Edit) *T {
	patch, err := jsonpatch.DecodePatch([]byte(toJSON(t, edit.Patch)))
	require.NoError(t, err)
	text, err := patch.Apply([]byte(toJSON(t, object)))
	require.NoError(t, err)
	return decode[T](string(text))
}

func TestEveryFixAdmitsAllTheCopies(t *testing.T) {
	const copies = 3
	fixed := 0
	proptest.ForAll(t, 300, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		scales := sample.DrawScales(r)
		pod, limitRange, written := scales.Pod(r), &scales.Ranges(r, corev1.LimitTypeContainer, corev1.LimitTypePod)[0], scales.Quotas(r)[0]
		quota := &corev1.ResourceQuota{ObjectMeta: written.ObjectMeta, Spec: written.Spec}
		chain, err := admission.New(admission.Config{}, limitRange, quota)
		require.NoError(t, err)
		for _, fix := range chain.Fixes(pod, copies) {
			pod, limitRange, quota := pod, limitRange, quota
			for _, edit := range fix.Edits {
				switch edit.Kind {
				case reason.KindPod:
					pod = patched(t, pod, edit)
				case reason.KindLimitRange:
					limitRange = patched(t, limitRange, edit)
				case reason.KindResourceQuota:
					quota = patched(t, quota, edit)
				}
			}
			chain, err := admission.New(admission.Config{}, limitRange, quota)
			require.NoError(t, err)
			for range copies {
				stored, err := chain.Pod(pod)
				require.NoError(t, err, fix.String())
				chain = chain.Charge(stored)
			}
			fixed++
		}
	})
	assert.Greater(t, fixed, 100)
}

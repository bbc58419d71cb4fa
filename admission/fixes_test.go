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
		"a range that would starve the pod":    {cpuRange, "limits: {cpu: 8}", "", 1, []string{`in LimitRange "r", raise the Container max of cpu from 2 to 8`}},
		"no range is widened for a wrong unit": {cpuRange, "limits: {cpu: 500, memory: 1Gi}", "", 1, []string{"correct the cpu limit of container app from 500 to 500m"}},
		"a misspelt class":                     {"PriorityClass batch-low value: 1", "", "priorityClassName: bacth-low", 1, []string{"correct the class bacth-low to batch-low"}},
		"a misspelt runtime":                   {"RuntimeClass gvisor", "", "runtimeClassName: gvisro", 1, []string{"correct the class gvisro to gvisor"}},
		"a misspelt account":                   {"ServiceAccount builder", "", "serviceAccountName: biulder", 1, []string{"correct the ServiceAccount biulder to builder"}},
		"an account of another namespace":      {"ServiceAccount other/builder", "", "serviceAccountName: biulder", 1, nil},
		"a limit that a quota needs": {"ResourceQuota q spec: {hard: {limits.cpu: 9}}", "requests: {cpu: 1}", "", 1, []string{
			"set the cpu limit of container app to 1, if that is enough"}},
		"a request that a quota needs": {"ResourceQuota q spec: {hard: {requests.cpu: 9}}", "", "", 1, []string{
			"set the cpu request of container app to 100m, if that is enough"}},
		"a sidecar borrows nothing": {cpuQuota, "requests: {cpu: 1}", "initContainers: [{name: proxy, image: a, restartPolicy: Always}]", 1, []string{
			"set the cpu request of init container proxy to 100m, if that is enough"}},
		"a sidecar's limit is its own request": {"ResourceQuota q spec: {hard: {limits.cpu: 9}}", "requests: {cpu: 1}, limits: {cpu: 2}",
			"initContainers: [{name: proxy, image: a, restartPolicy: Always, resources: {requests: {cpu: 500m}}}]", 1, []string{
				"set the cpu limit of init container proxy to 500m, if that is enough"}},
		"an init container borrows from no sidecar": {cpuQuota, "requests: {cpu: 500m}",
			"initContainers: [{name: proxy, image: a, restartPolicy: Always, resources: {requests: {cpu: 2}}}, {name: prepare, image: a}]", 1, []string{
				"set the cpu request of init container prepare to 500m, if that is enough"}},
		"only the quota that is short": {cpuQuota + "\nResourceQuota wide spec: {hard: {requests.cpu: 5}}, status: {hard: {requests.cpu: 50}, used: {requests.cpu: 0}}", "requests: {cpu: 1}", "", 7, []string{
			`in ResourceQuota "q", raise requests.cpu from 4 to 8`}},
		"the share of the tighter quota": {cpuQuota + "\nResourceQuota tight spec: {hard: {requests.cpu: 2400m}}", "requests: {cpu: 1}", "", 4, []string{
			`in ResourceQuota "q", raise requests.cpu from 4 to 5, and in ResourceQuota "tight", raise requests.cpu from 2400m to 4`,
			"lower the cpu request of container app from 1 to 600m"}},
		"a limit is not lowered for a quota": {"ResourceQuota q spec: {hard: {limits.cpu: 3}}", "limits: {cpu: 1}", "", 4, []string{
			`in ResourceQuota "q", raise limits.cpu from 3 to 4`}},
		"another class is no guess": {"PriorityClass batch-low value: 1", "", "priorityClassName: high", 1, nil},
	} {
		fixes := chainOf(t, admission.Config{Complete: admission.Kinds()}, c.policies).Fixes(podOf(c.resources, c.spec), c.copies)
		assert.Equal(t, c.want, summaries(fixes), name)
	}
}

func TestAFixHasTheKindOfItsChange(t *testing.T) {
	for name, c := range map[string]struct {
		policies, resources, spec string
		want                      []reason.FixKind
	}{
		"a typo":       {"PriorityClass batch-low value: 1", "", "priorityClassName: bacth-low", []reason.FixKind{reason.Correction}},
		"a full quota": {"ResourceQuota q spec: {hard: {requests.cpu: 3}}", "requests: {cpu: 4}", "", []reason.FixKind{reason.MoreCapacity, reason.SmallerRequest}},
	} {
		var got []reason.FixKind
		for _, fix := range chainOf(t, admission.Config{Complete: admission.Kinds()}, c.policies).Fixes(podOf(c.resources, c.spec), 1) {
			got = append(got, fix.Kind)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestCorrections(t *testing.T) {
	service := specOf("v1", "Service", "ports: [{port: 80}], ")
	for name, c := range map[string]struct {
		table
		text string
		want []string
	}{
		"nothing is wrong":           {service, "", nil},
		"a value":                    {service, "type: Nodeport", []string{`set spec.type to "NodePort"`}},
		"a field":                    {service, "tpye: NodePort", []string{"rename spec.tpye to type"}},
		"a field like no other":      {service, "colour: blue", nil},
		"two values":                 {service, "type: Nodeport, sessionAffinity: none", []string{`set spec.type to "NodePort", and set spec.sessionAffinity to "None"`}},
		"three are too many":         {service, "type: Nodeport, sessionAffinity: none, internalTrafficPolicy: local", nil},
		"a fault would remain":       {service, "type: Nodeport, selector: {a/b/c: d}", nil},
		"an update":                  {service.over("type: ClusterIP"), "type: Nodeport", []string{`set spec.type to "NodePort"`}},
		"a pod's value":              {podSpec, "restartPolicy: never", []string{`set spec.restartPolicy to "Never"`}},
		"a pod's field":              {podSpec, "restartpolicy: Never", []string{"rename spec.restartpolicy to restartPolicy"}},
		"a pod's update gets no cut": {container.over("tty: false"), "resources: {requests: {cpu: 2}, limits: {cpu: 1}}", nil},
	} {
		assert.Equal(t, c.want, summaries(c.check(t, c.text).Fixes()), name)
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

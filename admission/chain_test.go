package admission_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/taint"
)

const policies = `
	LimitRange bounds spec: {limits: [{type: Container, max: {cpu: 2}, default: {cpu: 1}}, {type: PersistentVolumeClaim, max: {storage: 50Gi}}]}
	PriorityClass usual value: 7, globalDefault: true
	RuntimeClass sandbox overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {runtime: gvisor}, tolerations: [{key: sandbox}]}
	RuntimeClass plain handler: runc
	StorageClass fast metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
	Namespace leaving status: {phase: Terminating}
	ResourceQuota share spec: {hard: {cpu: 2, fast.storageclass.storage.k8s.io/requests.storage: 10Gi}}`

func TestPodTakesEveryStep(t *testing.T) {
	const term = "{topologyKey: zone, matchLabelKeys: [app], labelSelector: {%s}}"
	affinity := "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [" + term + "]}}"
	submitted := podOf("", "runtimeClassName: sandbox, nodeSelector: {disk: ssd}, "+fmt.Sprintf(affinity, ""))
	before := submitted.DeepCopy()
	stored, err := chainOf(t, admission.Config{}, policies).Pod(submitted)
	require.NoError(t, err)

	want := podOf("requests: {cpu: 1}, limits: {cpu: 1}", fmt.Sprintf(affinity, "matchExpressions: [{key: app, operator: In, values: [web]}]")+`,
		runtimeClassName: sandbox, overhead: {cpu: 250m}, nodeSelector: {disk: ssd, runtime: gvisor}, schedulerName: default-scheduler,
		priorityClassName: usual, priority: 7, preemptionPolicy: PreemptLowerPriority`)
	want.Spec.Tolerations = append(taint.WithDefaults(nil), corev1.Toleration{Key: "sandbox"})
	assert.JSONEq(t, toJSON(t, want.Spec), toJSON(t, stored.Spec))
	assert.Equal(t, "default", stored.Namespace)
	assert.Equal(t, corev1.PodStatus{Phase: corev1.PodPending, QOSClass: corev1.PodQOSBurstable}, stored.Status)
	assert.Equal(t, before, submitted)
	assert.Empty(t, fit.Validate(stored), "its label keys are not taken for repeats")
}

func TestPodIsRefusedAtTheFirstStepThatObjects(t *testing.T) {
	chain := chainOf(t, admission.Config{Complete: admission.Kinds()}, policies)
	for _, c := range []struct {
		namespace, resources, spec string
		code                       reason.Code
		message                    string
	}{
		{"gone", "", "priorityClassName: gone", reason.NamespaceMissing, `namespaces "gone" not found`},
		{"leaving", "", "", reason.NamespaceTerminating, "unable to create new content in namespace leaving because it is being terminated"},
		{"", "", "priorityClassName: gone, runtimeClassName: gone", reason.PriorityClassMissing, "no PriorityClass with name gone was found"},
		{"", "", "priority: 8", reason.PriorityConflict, "the integer value of priority (8) must not be provided in pod spec; priority admission controller computed 7"},
		{"", "requests: {cpu: -1}", "runtimeClassName: gone", reason.RuntimeClassMissing, `pod rejected: RuntimeClass "gone" not found`},
		{"", "", "runtimeClassName: sandbox, overhead: {cpu: 1}", reason.RuntimeClassConflict, "Pod's Overhead doesn't match"},
		{"", "", "runtimeClassName: sandbox, nodeSelector: {runtime: kata}", reason.RuntimeClassConflict, "nodeSelector[runtime] = gvisor; pod.spec.nodeSelector[runtime] = kata"},
		{"", "limits: {cpu: 3}", "nodeName: A", reason.InvalidField, `Pod "web" is invalid: spec.nodeName`},
		{"", "requests: {cpu: 3}", "nodeName: A", reason.InvalidField, "must be less than or equal to cpu limit of 1]"},
		{"", "", "initContainers: [{name: app}]", reason.InvalidField, `spec.initContainers[0].name: Duplicate value: "app"`},
		{"", "", "resourceClaims: [{name: gpu}]", reason.InvalidField, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"},
		{"", "claims: [{name: tpu}]", "resourceClaims: [{name: gpu, resourceClaimName: a}]", reason.InvalidField, "must be one of the names in pod.spec.resourceClaims: gpu"},
		{"", "limits: {cpu: 3}", "overhead: {cpu: 1}", reason.LimitAboveMaximum, "maximum cpu usage per Container is 2, but limit is 3"},
		{"", "limits: {cpu: 2}", "runtimeClassName: plain, overhead: {cpu: 1}", reason.RuntimeClassConflict, "Pod Overhead set without corresponding RuntimeClass"},
		{"", "limits: {cpu: 2}", "runtimeClassName: sandbox", reason.QuotaExceeded, "exceeded quota: share, requested: cpu=2250m, used: cpu=0, limited: cpu=2"},
	} {
		pod := podOf(c.resources, c.spec)
		pod.Namespace = c.namespace
		_, err := chain.Pod(pod)
		require.ErrorContains(t, err, c.message)
		require.ErrorAs(t, err, new(*limits.Refusal))
		assert.Equal(t, c.code, reason.Of(err)[0].Code, err)
		assert.EqualError(t, chain.Object(pod), err.Error())
	}
}

func TestAMissingClassIsUnknownUnlessItsKindIsComplete(t *testing.T) {
	chain, pod := new(admission.Chain), podOf("", "priorityClassName: high, runtimeClassName: kata, overhead: {cpu: 1}")
	_, err := chain.Pod(pod)
	require.NoError(t, err)
	assert.Equal(t, []string{"the PriorityClass high, which was not given", "the RuntimeClass kata, which was not given"}, subjects(chain.NotChecked(pod)))
	assert.Empty(t, chain.NotChecked(podOf("", "priorityClassName: system-node-critical")))
	assert.Len(t, chain.NotChecked(claimOf("1Gi", "")), 1)
	assert.Empty(t, chainOf(t, admission.Config{Complete: admission.Kinds()}, "").NotChecked(claimOf("1Gi", "")))
}

func TestTheChainFollowsItsRelease(t *testing.T) {
	const class = "deviceclass.resource.kubernetes.io/gpu"
	quota := "ResourceQuota devices spec: {hard: {requests." + class + ": 1}}"
	oldest, newest := chainOf(t, admission.Config{}, quota), chainOf(t, admission.Config{Release: release.Newest()}, quota)
	pod := podOf("limits: {"+class+": 2}", "")
	require.NoError(t, oldest.Object(pod))
	require.ErrorContains(t, newest.Object(pod), "exceeded quota: devices")

	pod = podOf("limits: {a/b/c: 1}", "nodeSelector: {d/e/f: g}")
	assert.NotContains(t, oldest.Object(pod).Error(), "label key")
	assert.NotContains(t, newest.Object(pod).Error()+fmt.Sprint(reason.Of(newest.Object(pod))), "qualified name")

	future, err := release.Parse("1.99", nil)
	require.NoError(t, err)
	assert.Contains(t, chainOf(t, admission.Config{Release: future}, "").NotChecked(pod)[0].Subject, "1.99")
}

func TestClaim(t *testing.T) {
	chain := chainOf(t, admission.Config{}, policies)
	for spec, class := range map[string]string{"": "fast", `storageClassName: ""`: "", "storageClassName: slow": "slow"} {
		stored, err := chain.Claim(claimOf("10Gi", spec))
		require.NoError(t, err)
		assert.Equal(t, class, *stored.Spec.StorageClassName)
	}
	for claim, message := range map[[2]string]string{
		{"11Gi", ""}:                "exceeded quota: share, requested: fast.storageclass.storage.k8s.io/requests.storage=11Gi",
		{"51Gi", ""}:                "maximum storage usage per PersistentVolumeClaim is 50Gi, but request is 51Gi",
		{"51Gi", "volumeMode: Raw"}: `PersistentVolumeClaim "data" is invalid: spec.volumeMode: Unsupported value`,
	} {
		_, err := chain.Claim(claimOf(claim[0], claim[1]))
		assert.ErrorContains(t, err, message)
	}
}

func TestNotCheckedNamesWhatCouldApply(t *testing.T) {
	const pods = `rules: [{operations: [CREATE], apiGroups: [""], resources: [pods]}]`
	chain := chainOf(t, admission.Config{}, `
		Namespace guarded metadata: {labels: {pod-security.kubernetes.io/enforce: baseline, mesh: "yes"}}
		Namespace open metadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}
		MutatingWebhookConfiguration mesh webhooks: [{name: inject, namespaceSelector: {matchLabels: {mesh: "yes"}}, `+pods+`}, {name: idle}]
		ValidatingWebhookConfiguration db webhooks: [{name: db, objectSelector: {matchLabels: {app: db}}, `+pods+`}]
		ValidatingWebhookConfiguration updates webhooks: [{name: updates, rules: [{operations: [UPDATE], apiGroups: ["*"], resources: ["*"]}]}]
		ValidatingAdmissionPolicy images spec: {matchConstraints: {resourceRules: [{operations: ["*"], apiGroups: ["*"], resources: ["*/*"]}]}}
		ValidatingAdmissionPolicy unbound spec: {matchConstraints: {resourceRules: [{operations: ["*"], apiGroups: ["*"], resources: ["*"]}]}}
		ValidatingAdmissionPolicyBinding warn spec: {policyName: unbound, validationActions: [Warn]}
		ValidatingAdmissionPolicyBinding deny spec: {policyName: images, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: unseen}}}}`)
	for namespace, want := range map[string][]string{
		"guarded": {"the admission webhook inject"},
		"open":    nil,
		"unseen":  {"the admission webhook inject", "the admission policy images"},
	} {
		pod := podOf("", "")
		pod.Namespace = namespace
		assert.Equal(t, want, subjects(chain.NotChecked(pod)), namespace)
	}
	assert.Equal(t, []string{"the admission policy images"}, subjects(chain.NotChecked(objectsOf("Deployment unseen/web")[0])))
}

func TestWithLeavesTheChainAsItWas(t *testing.T) {
	chain := chainOf(t, admission.Config{}, policies+"\nPod old spec: {containers: [{resources: {requests: {cpu: 2}}}]}")
	next := chain
	for _, policy := range objectsOf("LimitRange bounds spec: {}\nResourceQuota share spec: {hard: {cpu: 5}}") {
		var err error
		next, err = next.With(policy)
		require.NoError(t, err)
	}
	require.NoError(t, next.Object(podOf("limits: {cpu: 3}", "")))
	require.ErrorContains(t, next.Object(podOf("limits: {cpu: 4}", "")), "used: cpu=2, limited: cpu=5")
	require.ErrorContains(t, chain.Object(podOf("limits: {cpu: 3}", "")), "maximum cpu usage")
	_, err := chain.With(podOf("", ""))
	assert.EqualError(t, err, "admission does not read a Pod")
}

// Three quotas leave room for a fourth in the list that the chains share.
func TestAChainIsSafeToShareAmongThoseWhoAddToIt(t *testing.T) {
	chain := chainOf(t, admission.Config{}, "ResourceQuota a spec: {}\nResourceQuota b spec: {}\nResourceQuota c spec: {}")
	var group sync.WaitGroup
	for _, name := range []string{"d", "e", "f"} {
		group.Add(1)
		go func() {
			defer group.Done()
			next, err := chain.With(objectsOf("ResourceQuota " + name + " spec: {}")[0])
			if assert.NoError(t, err) && assert.Len(t, next.Quotas(""), 4) {
				assert.Equal(t, name, next.Quotas("")[3].Name)
			}
		}()
	}
	group.Wait()
}

func TestNothingIsSharedWithTheCaller(t *testing.T) {
	class := decode[nodev1.RuntimeClass]("{metadata: {name: kata}, overhead: {podFixed: {cpu: 1}}, scheduling: {nodeSelector: {a: b}}}")
	chain, err := admission.New(admission.Config{}, class)
	require.NoError(t, err)
	clear(class.Overhead.PodFixed)
	for range 2 {
		stored, err := chain.Pod(podOf("", "runtimeClassName: kata"))
		require.NoError(t, err)
		assert.Len(t, stored.Spec.Overhead, 1)
		assert.Len(t, stored.Spec.NodeSelector, 1)
		clear(stored.Spec.Overhead)
		clear(stored.Spec.NodeSelector)
	}
}

func TestBadInput(t *testing.T) {
	_, err := admission.New(admission.Config{}, podOf("", ""), nil)
	require.EqualError(t, err, "objects[1]: the object is nil")
	_, err = admission.New(admission.Config{}, objectsOf("LimitRange bounds spec: {limits: [{max: {cpu: much}}]}")...)
	require.ErrorContains(t, err, `objects[0]: LimitRange "bounds": spec.limits[0].max[cpu]: "much" is not a quantity`)

	for _, chain := range []*admission.Chain{nil, {}} {
		_, podErr := chain.Pod(nil)
		_, claimErr := chain.Claim(nil)
		for _, err := range []error{podErr, claimErr, chain.Object(nil), chain.CheckQuota(nil), chain.Object(objectsOf("Pod a spec: 1")[0])} {
			assert.True(t, apierrors.IsBadRequest(err), err)
		}
		assert.Len(t, chain.NotChecked(nil), 1)
		assert.Empty(t, chain.Charge(nil).Refund(podOf("", "")).Quotas(""))
		require.ErrorContains(t, chain.Object(&corev1.Pod{}), "spec.containers: Required value")
		assert.True(t, apierrors.IsInvalid(chain.Object(objectsOf("LimitRange a spec: {limits: [{type: Box}]}")[0])))
	}
}

package admission_test

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/reason"
)

// situation is a pod and a cluster, as the facts that decide whether it is admitted.
type situation struct {
	Request, Max, Left                        int
	HasImage, HostPID, Baseline               bool
	NamesAccount, AccountExists, AllAreGiven  bool
	HasRareField, Validated, Mutated, Trusted bool
}

func drawSituation(r *rand.Rand) situation {
	chance := func(p float64) bool { return proptest.Chance(r, p) }
	return situation{
		1 + r.Intn(2), 1 + r.Intn(4), r.Intn(6), chance(0.9), chance(0.3), chance(0.5),
		chance(0.4), chance(0.5), chance(0.5), chance(0.1), chance(0.2), chance(0.2), chance(0.3),
	}
}

func (s situation) verdict() reason.Verdict {
	lacksAccount := s.NamesAccount && !s.AccountExists
	switch mendable := !s.HasImage || s.Request > s.Max || s.HostPID && s.Baseline; {
	case lacksAccount && s.AllAreGiven:
		return reason.No
	case mendable && s.Mutated && !s.Trusted:
		return reason.Unknown
	case mendable || s.Request > s.Left:
		return reason.No
	case lacksAccount || s.HasRareField || (s.Validated || s.Mutated) && !s.Trusted:
		return reason.Unknown
	}
	return reason.Yes
}

func (s situation) check(t require.TestingT) admission.Result {
	only := func(wanted bool, text string) string { return map[bool]string{true: text}[wanted] }
	const hooks = "WebhookConfiguration hooks webhooks: [{name: a, rules: " + anyRule + "}]\n"
	cluster := wholeSpec.among(only(s.Baseline, enforcing("baseline", "latest")+"\n") + only(s.AccountExists, "ServiceAccount build\n") +
		only(s.Validated, "Validating"+hooks) + only(s.Mutated, "Mutating"+hooks) +
		fmt.Sprintf("LimitRange r spec: {limits: [{type: Container, max: {cpu: %d}}]}\nResourceQuota q spec: {hard: {cpu: %d}}", s.Max, s.Left))
	if s.AllAreGiven {
		cluster = cluster.complete()
	}
	cluster.config.Trusted = strings.Fields(only(s.Trusted, "hooks"))
	return cluster.check(t, only(s.NamesAccount, "serviceAccountName: build, ")+only(s.HasRareField, "hostnameOverride: a, ")+
		fmt.Sprintf("hostPID: %t, containers: [{name: a, image: %q, resources: {limits: {cpu: %d}}}]", s.HostPID, only(s.HasImage, "a"), s.Request))
}

func TestCheckAgreesWithAPlainModel(t *testing.T) {
	verdicts := map[reason.Verdict]int{}
	proptest.ForAll(t, 400, drawSituation, func(t require.TestingT, s situation) {
		result, want := s.check(t), s.verdict()
		require.Equal(t, want, result.Verdict(), result.String())
		require.True(t, strings.HasPrefix(result.String(), want.String()), result.String())
		require.Equal(t, result.Err() != nil, len(result.Reasons()) > 0)
		require.True(t, want != reason.Unknown || len(result.NotChecked()) > 0, "an Unknown names its cause")
		verdicts[want]++
	})
	assert.Greater(t, min(verdicts[reason.Yes], verdicts[reason.No], verdicts[reason.Unknown]), 40)
}

// Each of these changes the answer to one of the probes.
var (
	removable = strings.Split(`LimitRange a spec: {limits: [{type: Container, max: {cpu: 1}}]}
		LimitRange b spec: {limits: [{type: Container, max: {cpu: 2}}]}
		LimitRange other/a spec: {limits: [{type: Container, max: {cpu: 1}}]}
		ResourceQuota a status: {hard: {pods: 0}, used: {pods: 0}}
		ResourceQuota b status: {hard: {count/sandboxen.example.com: 0}, used: {count/sandboxen.example.com: 0}}
		Namespace default metadata: {labels: {pod-security.kubernetes.io/enforce: baseline}}
		Namespace other
		ServiceAccount a
		PriorityClass a value: 1
		RuntimeClass a handler: a
		StorageClass a metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
		Service a spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}
		Service a spec: {type: LoadBalancer, healthCheckNodePort: 30002}
		ValidatingWebhookConfiguration a webhooks: [{name: a, rules: `+anyRule+`}]
		MutatingWebhookConfiguration a webhooks: [{name: a, rules: `+anyRule+`}]
		CustomResourceDefinition widgets.example.com spec: {group: example.com, names: {kind: Widget, plural: widgets}}
		`+sandboxes, "\n")
	probes = append(objectsOf(`Pod p spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 3}}}]}
		Pod other/p spec: {containers: [{name: a, image: a, resources: {limits: {cpu: 3}}}]}
		Pod p spec: {`+app+`, hostPID: true}
		Pod p spec: {`+app+`, serviceAccountName: a, priorityClassName: a, runtimeClassName: a}
		PersistentVolumeClaim p spec: {`+oneGi+`}
		Service p spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}
		Service p spec: {type: NodePort, ports: [{port: 80, nodePort: 30002}]}`),
		anyObject.object("apiVersion: example.com/v1, kind: Sandbox, metadata: {name: a}"))
)

// The model is a map of the objects, from which a new chain is made.
func TestWithAndWithoutGiveTheChainOfWhatRemains(t *testing.T) {
	type step struct {
		Policy  string
		Removed bool
	}
	draw := func(r *rand.Rand) []step {
		few := proptest.Some(r, 1, 5, removable...)
		return proptest.List(r, 1, 10, func(r *rand.Rand) step { return step{proptest.Pick(r, few...), proptest.Chance(r, 0.4)} })
	}
	answers := func(chain *admission.Chain) (all []string) {
		for _, probe := range probes {
			result := chain.Check(probe)
			all = append(all, fmt.Sprint(result, result.Reasons(), result.NotChecked()))
		}
		return all
	}
	proptest.ForAll(t, 200, draw, func(t require.TestingT, steps []step) {
		chain, remaining := new(admission.Chain), map[[2]string]string{}
		for i, s := range steps {
			key, change := [2]string(strings.Fields(s.Policy)), chain.With
			remaining[key] = s.Policy
			if s.Removed {
				change = chain.Without
				delete(remaining, key)
			}
			var before []string
			if i == len(steps)-1 {
				before = answers(chain)
			}
			next, err := change(objectsOf(s.Policy)[0])
			require.NoError(t, err)
			if before != nil {
				require.Equal(t, before, answers(chain), "the earlier chain is as it was")
			}
			chain = next
		}
		require.Equal(t, answers(chainOf(t, admission.Config{}, strings.Join(slices.Sorted(maps.Values(remaining)), "\n"))), answers(chain))
	})
}

func TestWithoutRefusesWhatNoChainHas(t *testing.T) {
	_, err := new(admission.Chain).Without(podOf("", ""))
	require.EqualError(t, err, "admission does not read a Pod")
	_, err = new(admission.Chain).Without(nil)
	require.EqualError(t, err, "the object is nil")
}

func TestAnUpdateKeepsItsKind(t *testing.T) {
	chain := new(admission.Chain)
	require.EqualError(t, chain.CheckUpdate(claimOf("1Gi", ""), podOf("", "")).Err(), "a Pod cannot replace a stored PersistentVolumeClaim")
	require.EqualError(t, chain.CheckUpdate(nil, podOf("", "")).Err(), "the object is nil")
}

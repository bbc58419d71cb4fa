package nodepool_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
)

// These tests are about what makes a verdict Unknown, and what must not.

func TestOnlyARequiredAffinityNeedsItsNamespace(t *testing.T) {
	ofTeam := &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
	required, preferred := web(pt.Follows("db", pt.Zone)), web(pt.Preferably(1, pt.Follows("db", pt.Zone)))
	required.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = ofTeam
	preferred.Spec.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution[0].PodAffinityTerm.NamespaceSelector = ofTeam
	for name, c := range map[string]struct {
		pod     *corev1.Pod
		objects []runtime.Object
		doubted bool
	}{
		"required, with the namespace": {required, defaultNamespace("team: a"), false},
		"required, without it":         {required, nil, true},
		"preferred, without it":        {preferred, nil, false},
	} {
		plan := checkedPlan(t, nodepool.Config{Objects: c.objects}, nodepool.PackOptions{}, []*corev1.Pod{c.pod, pt.Pod("db", "")})
		assert.Equal(t, c.doubted, len(plan.NotChecked) > 0, name)
	}
}

func TestARefusalIsUnknownIfAMissingNamespaceCouldOverturnIt(t *testing.T) {
	for name, c := range map[string]struct {
		follows, key string
		objects      []runtime.Object
		want         reason.Verdict
	}{
		"affinity by zone":              {"db", pt.Zone, nil, reason.Unknown},
		"affinity by node":              {"db", pt.Hostname, nil, reason.Unknown},
		"the namespace lacks the label": {"db", pt.Zone, defaultNamespace("team: b"), reason.No},
		"no namespace has such a pod":   {"nobody", pt.Zone, nil, reason.No},
	} {
		t.Run(name, func(t *testing.T) {
			pod := web(pt.Follows(c.follows, c.key))
			term := &pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
			plan := checkedPlan(t, nodepool.Config{Objects: c.objects}, nodepool.PackOptions{}, []*corev1.Pod{pod, pt.Pod("db", "")})
			require.Len(t, plan.Refusals, 1)
			assert.Equal(t, c.want, plan.Verdict())

			var decoded nodepool.Refusal
			require.NoError(t, json.Unmarshal(orPanic(json.Marshal(plan.Refusals[0])), &decoded))
			assert.Equal(t, c.want, decoded.Verdict())
			if c.want == reason.Unknown {
				assert.ErrorContains(t, &decoded, "Namespaces that were not given")
			}
		})
	}
}

func TestSpreadThatCountsDaemonsIsInDoubtOnlyIfANodeIsBought(t *testing.T) {
	config := nodepool.Config{Daemons: []*corev1.Pod{web()}}
	for name, c := range map[string]struct {
		room string
		want reason.Verdict
	}{
		"the existing node has room": {"cpu=2", reason.Yes},
		"it has none":                {"cpu=0", reason.Unknown},
	} {
		cluster := pt.Cluster(t, fit.Config{}, plainNode("old", c.room, pt.Zone, "z1"))
		plan := checkedPlan(t, config, nodepool.PackOptions{Cluster: cluster}, replicas(1, "web", "cpu=1", pt.Spreads(pt.Zone, 1)))
		assert.Equal(t, c.want, plan.Verdict(), name)
	}
}

func TestPlaceDoubtsARunningPodsRuleWithoutTheNamespace(t *testing.T) {
	running := pt.Pod("db", "", pt.Avoids("web", pt.Zone), inNamespacesWith("team", "a"))
	running.Spec.NodeName = "old"
	verdict := func(zone string, more ...runtime.Object) reason.Verdict {
		cluster := pt.Cluster(t, fit.Config{}, append(more, plainNode("old", "cpu=1", pt.Zone, "z1"), running)...)
		return orPanic(pt.Planner(t, withPool(small())).WithCluster(cluster).Place(web(pt.Selects(pt.Zone, zone)))).Verdict()
	}
	assert.Equal(t, reason.Unknown, verdict("z1"))
	assert.Equal(t, reason.Yes, verdict("z1", defaultNamespace("team: b")...))
}

func TestPlaceNamesAMissingClaimOnce(t *testing.T) {
	planner, pod := pt.Planner(t, withPool(small())), web(pt.Mounts("data"))
	alone := orPanic(planner.Place(pod)).NotChecked
	assert.Len(t, alone, 1)
	beside := orPanic(planner.WithCluster(pt.Cluster(t, fit.Config{}, plainNode("old", "cpu=1"))).Place(pod)).NotChecked
	assert.Equal(t, alone, beside, "an existing node adds no doubt")
}

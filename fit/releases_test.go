package fit_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

func TestTheHostPortsOfSidecarsCountFrom134(t *testing.T) {
	const (
		sidecar   = "initContainers: [{name: s, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]"
		container = "containers: [{name: c, ports: [{containerPort: 80, hostPort: 80}]}]"
	)
	for name, test := range map[string]struct {
		release, running, pending string
		fits                      int
	}{
		"the pod's sidecar in 1.33":     {"1.33", container, sidecar, 1},
		"the pod's sidecar in 1.34":     {"1.34", container, sidecar, 0},
		"a bound pod's sidecar in 1.33": {"1.33", sidecar, container, 1},
		"a bound pod's sidecar in 1.34": {"1.34", sidecar, container, 0},
		"two containers in 1.32":        {"1.32", container, container, 0},
	} {
		w := world{Nodes: []*corev1.Node{nodeOf("a", "")}, Pods: []*corev1.Pod{podOf("running", "", "nodeName: a, "+test.running)}}
		c := w.buildWith(fit.Config{Release: version(test.release)})
		assert.Equal(t, test.fits, c.Clone().Check(podOf("p", "", test.pending)).Count(), name)
	}
}

func TestTheMessageNamesTheFirstUntoleratedTaintUpTo133(t *testing.T) {
	const gpu, spot, soft = "{key: gpu, value: a100, effect: NoSchedule}", "{key: spot, effect: NoExecute}", "{key: soft, effect: PreferNoSchedule}"
	const tolerated = "{key: ours, effect: NoSchedule}"
	tainted := func(name, taints string) *corev1.Node { return nodeOf(name, "", "taints: ["+taints+"]") }
	w := world{Nodes: []*corev1.Node{
		tainted("a", gpu), tainted("b", soft+", "+spot), tainted("c", gpu+", "+spot), tainted("d", spot+", "+gpu),
		tainted("e", tolerated+", "+gpu), tainted("f", "{key: gpu, value: a100, effect: NoExecute}"),
	}}
	const named = "0/6 nodes are available: 2 node(s) had untolerated taint {spot: }, 4 node(s) had untolerated taint {gpu: a100}."
	for release, want := range map[string]string{"1.32": named, "1.33": named, "1.34": "0/6 nodes are available: 6 node(s) had untolerated taint(s)."} {
		c := w.buildWith(fit.Config{Release: version(release)})
		assert.Equal(t, want, c.Check(podOf("p", "", "tolerations: [{key: ours, operator: Exists}]")).Message(), release)
	}
}

func TestBalancedAllocationScoresAPodWithoutRequestsIn132(t *testing.T) {
	w := world{Nodes: []*corev1.Node{nodeOf("a", "")}, Pods: []*corev1.Pod{podOf("load", "", "nodeName: a, "+requesting("cpu: 3, memory: 2Gi"))}}
	for release, want := range map[string]int64{"1.32": 75, "1.33": 0} {
		scores, err := w.buildWith(fit.Config{Release: version(release)}).Rank(podOf("p", "", requesting("")))
		require.NoError(t, err)
		assert.Equal(t, want, scores[0].BalancedAllocation, release)
	}
}

// The server drops the claims, unless the gate was turned on.
func TestResourceClaimsAreUnknownUpTo133(t *testing.T) {
	c := world{Nodes: []*corev1.Node{nodeOf("a", "")}}.buildWith(fit.Config{Release: version("1.33"), Complete: fit.Kinds()})
	result := c.Check(podOf("p", "", "resourceClaims: [{name: gpu, resourceClaimName: missing}]"))
	assert.Equal(t, reason.Unknown, result.Verdict())
	assert.Equal(t, 1, result.Count())
}

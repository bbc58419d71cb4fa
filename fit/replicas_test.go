package fit_test

import (
	"fmt"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// outcomes returns every number of copies at which some order of placement gets stuck.
func (w world) outcomes(pod *corev1.Pod) map[int]bool {
	totals, seen := map[int]bool{}, map[string]bool{}
	copies := map[string]int{}
	var place func(w world, placed int)
	place = func(w world, placed int) {
		if state := fmt.Sprint(copies); !seen[state] {
			seen[state] = true
			open := w.feasible(pod)
			totals[placed] = totals[placed] || len(open) == 0
			for _, name := range open {
				copies[name]++
				place(w.with(bound(pod, name)), placed+1)
				if copies[name]--; copies[name] == 0 {
					delete(copies, name)
				}
			}
		}
	}
	place(w, 0)
	return totals
}

func TestReplicasIsWhereSomeOrderOfPlacementEnds(t *testing.T) {
	small := func(r *rand.Rand) scene {
		s := drawScene(r)
		s.Nodes = s.Nodes[:min(len(s.Nodes), 4)]
		for _, n := range s.Nodes {
			n.Spec.Taints = nil
			n.Status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(int64(len(s.on(n))+r.Intn(4)), resource.DecimalSI)
		}
		return s
	}
	proptest.ForAll(t, 150, small, func(t require.TestingT, s scene) {
		c := s.build()
		for _, pod := range s.Probes {
			outcomes := s.outcomes(pod)
			require.True(t, outcomes[c.Replicas(pod)], "%s: %d is not among %v", pod.Name, c.Replicas(pod), outcomes)
		}
	})
}

func TestReplicas(t *testing.T) {
	c := clusterOf([]*corev1.Node{nodeOf("a1", "zone: a"), nodeOf("a2", "zone: a"), nodeOf("a3", "zone: a"), nodeOf("b1", "zone: b")})
	for rule, want := range map[string]int{
		"":                            16,
		spreading("app: web", "zone"): 9,
		spreading("app: web", corev1.LabelHostname):   16,
		spreading("app: other", "zone"):               16,
		relatingByZone("podAntiAffinity", "app: web"): 2,
		relatingByZone("podAffinity", "app: web"):     12,
		relatingByZone("podAffinity", "app: other"):   0,
	} {
		assert.Equal(t, want, c.Replicas(podOf("p", "app: web", requesting("cpu: 1")+", "+rule)), rule)
	}
	assert.Equal(t, 4, c.Replicas(podOf("p", "", "containers: [{ports: [{hostPort: 80}]}]")))
}

func TestReplicasStopsAtItsLimit(t *testing.T) {
	n := nodeOf("endless", "")
	n.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("1e18")
	assert.Equal(t, fit.MaxReplicas, clusterOf([]*corev1.Node{n}).Replicas(podOf("p", "", "")))
}

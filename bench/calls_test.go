//go:build unix

package bench_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/race"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/nodepool"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// The benchmarks of this file give figures of docs/performance.md, so they measure CPU time.

// BenchmarkCalls has 5,000 nodes and 150,000 pods.
func BenchmarkCalls(b *testing.B) {
	s := scene.New(5000)
	cluster, spread, urgent := s.Cluster(b), s.Pending(scene.ZoneSpread)[0], s.Urgent()
	race.Alone(b, "build", func(int) *fit.Cluster { return s.Cluster(b) })
	race.Alone(b, "Clone", func(int) *fit.Cluster { return cluster.Clone() })
	race.Alone(b, "Clone+100-changes", func(int) *fit.Cluster {
		clone := cluster.Clone()
		for i := range 25 {
			gone, added := s.Pods[i*7919%len(s.Pods)], *s.Pods[i*4999%len(s.Pods)]
			added.Name += "-copy"
			clone.DeletePod(gone.Namespace, gone.Name)
			clone.SetPod(&added)
			clone.DeleteNode(s.Nodes[i*199].Name)
			clone.SetNode(s.Nodes[i*199+100])
		}
		return clone
	})
	race.Alone(b, "Free", func(i int) corev1.ResourceList { return cluster.Free(s.Nodes[i%len(s.Nodes)].Name) })
	race.Alone(b, "CheckMove", func(i int) int { return cluster.CheckMove(s.Pods[i%64]).Count() })
	race.Alone(b, "CheckNode", func(i int) []fit.Impact { return cluster.CheckNode(s.Nodes[i%len(s.Nodes)]) })
	race.Alone(b, "Rank", func(int) []fit.NodeScore { ranked, _ := cluster.Rank(spread); return ranked })
	race.Alone(b, "Replicas", func(int) int { return cluster.Replicas(spread) })
	race.Alone(b, "ExplainNode", func(int) []reason.Reason { return cluster.ExplainNode(urgent, s.Nodes[0].Name) })
	race.Alone(b, "Explain", func(int) fit.Explanation { return cluster.Explain(urgent) })
	race.Alone(b, "Fixes", func(int) []reason.Fix { return cluster.Fixes(urgent) })
	raceGangs(b, s, cluster)
}

// raceGangs has a leader and 999 workers.
func raceGangs(b *testing.B, s *scene.Scene, cluster *fit.Cluster) {
	b.Helper()
	gang := func(requests string) []*corev1.Pod {
		return append(pt.Replicas(999, scene.Pod(s.Namespaces[0].Name, "worker", requests)), newPod("leader"))
	}
	pods := gang("cpu=2 memory=4Gi")
	race.Run(b, "CheckGang", 1, func(int) (nodes []string) {
		clone := cluster.Clone()
		for _, pod := range pods {
			node, _ := clone.Best(pod)
			clone.Bind(pod, node)
			nodes = append(nodes, node)
		}
		return nodes
	}, func(int) []string { return cluster.CheckGang(fit.Gang{Pods: pods}).Nodes() })

	answers := func(name string, want reason.Verdict, g fit.Gang) {
		race.Alone(b, name, func(int) fit.GangResult {
			result := cluster.CheckGang(g)
			require.Equal(b, want, result.Verdict(), result.NotChecked())
			return result
		})
	}
	answers("CheckGang-in-one-zone", reason.Yes, fit.Gang{Pods: pods, TopologyKey: pt.Zone})
	answers("CheckGang-refused", reason.No, fit.Gang{Pods: gang("cpu=40 memory=200Gi")})
}

// BenchmarkAdmission has a namespace with a LimitRange, a quota, and the baseline level of Pod Security.
func BenchmarkAdmission(b *testing.B) {
	pod, deployment := newPod("web"), scene.New(10).Apps[0].Deployment
	deployment.Namespace = pod.Namespace
	chain := newChain(b, "baseline")
	admits := func(name string, object runtime.Object) {
		require.Equal(b, reason.Yes, chain.Check(object).Verdict())
		race.Alone(b, name, func(int) admission.Result { return chain.Check(object) })
	}
	admits("Pod", pod)
	admits("Deployment", deployment)
}

// BenchmarkWorld has 1,000 nodes and 30,000 pods.
func BenchmarkWorld(b *testing.B) {
	s := scene.New(1000)
	s.Nodes, s.Pods = scene.Decoded(s.Nodes), scene.Decoded(s.Pods)
	objects, encoded := s.Objects(), make([][]byte, len(s.Pods))
	world, err := simulate.New(simulate.Config{}, objects...)
	require.NoError(b, err)
	for i, pod := range s.Pods {
		encoded[i], err = pod.Marshal()
		require.NoError(b, err)
	}
	// The peer is what an informer's first list costs: decoding the pods from protobuf.
	race.Run(b, "New", 1, func(int) error {
		pods := make([]corev1.Pod, len(encoded))
		for i, text := range encoded {
			require.NoError(b, pods[i].Unmarshal(text))
		}
		return nil
	}, func(int) error { _, err := simulate.New(simulate.Config{}, objects...); return err })

	completes := func(name string, change func() (simulate.Outcome, error)) {
		race.Alone(b, name, func(int) simulate.Outcome {
			outcome, err := change()
			require.NoError(b, err)
			require.Equal(b, reason.Yes, outcome.Completes)
			return outcome
		})
	}
	var nodes []string
	for _, node := range s.Nodes[:10] {
		nodes = append(nodes, node.Name)
	}
	updated := s.Apps[0].Deployment.DeepCopy()
	updated.Spec.Template.Spec.Containers[0].Image += "-next"
	completes("Apply", func() (simulate.Outcome, error) { return world.Apply(b.Context(), updated) })
	completes("Drain", func() (simulate.Outcome, error) { return world.Drain(b.Context(), nodes[0]) })
	completes("Lose", func() (simulate.Outcome, error) { return world.Lose(b.Context(), nodes[0]) })
	completes("Upgrade", func() (simulate.Outcome, error) { return world.Upgrade(b.Context(), 1, nodes...) })
	race.Alone(b, "Review", func(int) error { _, err := world.Review(b.Context(), simulate.ReviewOptions{}); return err })
	race.Alone(b, "Undrainable", func(int) error { _, err := world.Undrainable(b.Context()); return err })
}

// BenchmarkConsolidate has 500 nodes that are at most half full.
func BenchmarkConsolidate(b *testing.B) {
	planner := onePool(b, "")
	running := runningOn(b, planner, 500, 50, drawApps(1500))
	race.Alone(b, "half-empty", func(int) int {
		plan, err := planner.Consolidate(b.Context(), running, time.Time{}, nodepool.ConsolidateOptions{})
		require.NoError(b, err)
		require.NotEmpty(b, plan.Actions)
		return len(plan.Actions)
	})
}

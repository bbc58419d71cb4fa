package karpenter_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/kubematch/kubematch/bench/internal/shopping"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/nodepool"
)

// comparePack requires that both place every pod, and that our plan is valid. The plans differ, so
// each reports its hourly price. Only Karpenter's Solve is timed, not its preparations.
func comparePack(b *testing.B, pods []*corev1.Pod) {
	b.Helper()
	config := shopping.Config(shopping.Catalog(b))
	planner, p := pt.Planner(b, config), newPeer(b, config, peerTypes(config.Catalog))
	plan, err := planner.Pack(b.Context(), pods, nodepool.PackOptions{})
	require.NoError(b, err)
	require.Empty(b, plan.Refusals)
	pt.CheckPlan(b, config, pods, nodepool.PackOptions{}, plan)

	b.Run("peer", func(b *testing.B) {
		b.ReportAllocs()
		var results scheduler.Results
		for b.Loop() {
			b.StopTimer()
			solve := p.prepare(b, pods)
			b.StartTimer()
			results = solve()
		}
		require.Empty(b, results.PodErrors)
		b.ReportMetric(priceOf(results), "price")
	})
	b.Run("kubematch", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			_, _ = planner.Pack(b.Context(), pods, nodepool.PackOptions{})
		}
		b.ReportMetric(plan.Price, "price")
	})
}

func BenchmarkPack(b *testing.B)         { comparePack(b, shopping.Workloads(2000, false)) }
func BenchmarkPackRelated(b *testing.B)  { comparePack(b, shopping.Workloads(2000, true)) }
func BenchmarkPackDistinct(b *testing.B) { comparePack(b, shopping.Distinct(2000)) }

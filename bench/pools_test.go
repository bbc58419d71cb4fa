package bench_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/bench/internal/shopping"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/ec2"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/scene"
	"github.com/kubematch/kubematch/nodepool"
)

func BenchmarkCatalog(b *testing.B) {
	catalog := shopping.Catalog(b)
	expressions, requests := shopping.Query()
	s, err := affinity.FromRequirements(expressions)
	require.NoError(b, err)
	var file strings.Builder
	require.NoError(b, catalog.Write(&file))
	found := catalog.Filter(s, requests)
	require.NotZero(b, found.Len())

	timeCall(b, "Filter", func() { catalog.Filter(s, requests) })
	timeCall(b, "Cheapest", func() { found.Cheapest() })
	timeCall(b, "Names", func() { found.Names() })
	timeCall(b, "ByPrice", func() { _ = maps.Collect(found.ByPrice()) })
	types := catalog.Types()
	timeCall(b, "NewCatalog", func() { _, _ = instancetype.NewCatalog(types) })
	timeCall(b, "WithOfferings", func() {
		_, _ = catalog.WithOfferings(map[string][]instancetype.Offering{types[0].Name: types[0].Offerings})
	})
	timeCall(b, "Read", func() { _, err = instancetype.Read(strings.NewReader(file.String())) })
	require.NoError(b, err)
	class := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": map[string]any{"name": "default"},
		"spec": map[string]any{"amiSelectorTerms": []any{map[string]any{"alias": "al2023@latest"}}},
	}}
	timeCall(b, "ForNodeClass", func() { _, _, err = ec2.ForNodeClass(catalog, class) })
	require.NoError(b, err)
}

func BenchmarkPlanner(b *testing.B) {
	config := shopping.Config(shopping.Catalog(b))
	planner, pod, huge := pt.Planner(b, config), shopping.Pod(), scene.Pod("shop", "huge", "cpu=4000")
	_, err := planner.Place(pod)
	require.NoError(b, err)
	_, refusal := planner.Place(huge)
	require.Error(b, refusal)

	timeCall(b, "New", func() { _, _ = nodepool.New(config) })
	timeCall(b, "Place", func() { _, _ = planner.Place(pod) })
	timeCall(b, "PlaceRefused", func() { _, _ = planner.Place(huge) })
	timeCall(b, "RefusalText", func() { _ = refusal.Error() })
}

func poolPack(b *testing.B, name string, config nodepool.Config, pods []*corev1.Pod, options nodepool.PackOptions) {
	b.Helper()
	b.Run(fmt.Sprintf("%s/%d", name, len(pods)), func(b *testing.B) {
		b.ReportAllocs()
		planner := pt.Planner(b, config)
		var plan nodepool.Plan
		var err error
		for b.Loop() {
			plan, err = planner.Pack(b.Context(), pods, options)
		}
		require.NoError(b, err)
		require.Empty(b, plan.Unplaced)
		b.ReportMetric(plan.Price, "price")
		b.ReportMetric(float64(len(plan.Claims)), "claims")
	})
}

func BenchmarkPack(b *testing.B) {
	catalog := shopping.Catalog(b)
	config, diverse, limited := shopping.Config(catalog), shopping.Config(catalog), shopping.Config(catalog)
	five := 5
	for _, pool := range diverse.Pools {
		spec := &pool.Spec.Template.Spec
		spec.Requirements = append(spec.Requirements, nodepool.Requirement{Key: "karpenter.k8s.aws/instance-family", Operator: "Exists", MinValues: &five})
	}
	limited.Pools[1].Spec.Limits = nodepool.Limits(pt.Amounts("cpu=200"))

	for _, n := range []int{1000, 10_000} {
		plain, related := shopping.Workloads(n, false), shopping.Workloads(n, true)
		poolPack(b, "Workloads", config, plain, nodepool.PackOptions{})
		poolPack(b, "Distinct", config, shopping.Distinct(n), nodepool.PackOptions{})
		poolPack(b, "Related", config, related, nodepool.PackOptions{})
		poolPack(b, "MinValues", diverse, plain, nodepool.PackOptions{})
		poolPack(b, "Limits", limited, plain, nodepool.PackOptions{})
		poolPack(b, "Sidekicks", config, append(
			pt.Replicas(n/2, scene.Pod("shop", "cache", "cpu=500m", pt.Avoids("cache", pt.Hostname))),
			pt.Replicas(n/2, scene.Pod("shop", "web", "cpu=1", pt.Avoids("web", pt.Hostname), pt.Follows("cache", pt.Hostname)))...), nodepool.PackOptions{})
		poolPack(b, "HalfOnExisting", config, related, nodepool.PackOptions{Cluster: poolCluster(b, config, related)})
	}
}

// poolCluster has every other node of a plan for the pods, empty.
func poolCluster(b *testing.B, config nodepool.Config, pods []*corev1.Pod) *fit.Cluster {
	b.Helper()
	planner, cluster := pt.Planner(b, config), fit.NewCluster()
	plan, err := planner.Pack(b.Context(), pods, nodepool.PackOptions{})
	require.NoError(b, err)
	for i := 0; i < len(plan.Claims); i += 2 {
		node, err := planner.Node(plan.Claims[i])
		require.NoError(b, err)
		cluster.SetNode(node)
	}
	return cluster
}

// onePool has the pool "all", on demand, with no disruption budget to stop at. An empty limit is none.
func onePool(b *testing.B, limit string) *nodepool.Planner {
	b.Helper()
	pool := pt.Pool("all", pt.CapacityType+" In on-demand")
	pool.Spec.Limits = nodepool.Limits(pt.Amounts(limit))
	pool.Spec.Disruption = &nodepool.Disruption{Budgets: []nodepool.Budget{{Nodes: "100%"}}}
	return pt.Planner(b, nodepool.Config{Pools: []*nodepool.NodePool{pool}})
}

// BenchmarkPackGrowth should take about ten times as long at each step.
func BenchmarkPackGrowth(b *testing.B) {
	pack := func(name string, n int, planner *nodepool.Planner, pods []*corev1.Pod, cluster *fit.Cluster) {
		timeCall(b, fmt.Sprint(name, "/", n), func() {
			_, err := planner.Pack(b.Context(), pods, nodepool.PackOptions{Cluster: cluster})
			require.NoError(b, err)
		})
	}
	for _, n := range []int{100, 1000} {
		unlimited, apps, cluster := onePool(b, ""), drawApps(n), fit.NewCluster()
		running := runningOn(b, unlimited, n, 90, pt.Replicas(20*n, scene.Pod("shop", "old", "cpu=700m")))
		for _, node := range running.Nodes {
			cluster.SetNode(node)
		}
		for _, pod := range running.Pods {
			cluster.SetPod(pod)
		}
		var jobs []*corev1.Pod
		for i := range n {
			job := fmt.Sprint("job", i)
			jobs = append(jobs, pt.Replicas(3, scene.Pod("shop", job, "cpu=1", pt.Follows(job, pt.Hostname)))...)
		}
		limited := onePool(b, fmt.Sprint("cpu=", n))
		pack("workloads", n, unlimited, apps, nil)
		pack("beside-nodes", n, unlimited, apps, cluster)
		pack("under-a-limit", n, limited, apps, nil)
		pack("spread-under-a-limit", n, limited, pt.Replicas(20*n, scene.Pod("shop", "web", "cpu=100m", pt.Spreads(pt.Zone, 1))), nil)
		pack("jobs-that-share-nodes", n, unlimited, jobs, nil)
	}
}

// BenchmarkConsolidateGrowth is the same, by the number of nodes.
func BenchmarkConsolidateGrowth(b *testing.B) {
	planner := onePool(b, "")
	for _, nodes := range []int{50, 500} {
		consolidate := func(name string, percent int, pods func() []*corev1.Pod) {
			b.Run(fmt.Sprint(name, "/", nodes), func(b *testing.B) {
				b.ReportAllocs()
				running := runningOn(b, planner, nodes, percent, pods())
				for b.Loop() {
					plan, err := planner.Consolidate(b.Context(), running, time.Time{}, nodepool.ConsolidateOptions{})
					require.NoError(b, err)
					b.ReportMetric(float64(len(plan.Actions)), "actions")
				}
			})
		}
		consolidate("half-empty", 50, func() []*corev1.Pod { return drawApps(3 * nodes) })
		consolidate("full", 100, func() []*corev1.Pod { return drawApps(6 * nodes) })
		consolidate("one-on-each", 100, func() []*corev1.Pod {
			return pt.Replicas(nodes, scene.Pod("shop", "web", "cpu=500m", pt.Avoids("web", pt.Hostname)))
		})
		consolidate("one-spread", 100, func() []*corev1.Pod {
			return pt.Replicas(5*nodes, scene.Pod("shop", "web", "cpu=500m", pt.Spreads(pt.Zone, 1)))
		})
		consolidate("one-spread-by-host", 100, func() []*corev1.Pod {
			return pt.Replicas(5*nodes, scene.Pod("shop", "web", "cpu=500m", pt.Spreads(pt.Hostname, 9)))
		})
		consolidate("one-with-affinity", 100, func() []*corev1.Pod {
			return pt.Replicas(5*nodes, scene.Pod("shop", "web", "cpu=500m", pt.Follows("web", pt.Zone)))
		})
	}
}

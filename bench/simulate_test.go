package bench_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// BenchmarkRolloutGrowth replaces the pods one at a time. Ten times the pods should take about ten times as long.
func BenchmarkRolloutGrowth(b *testing.B) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		for _, pods := range []int32{500, 5000} {
			b.Run(fmt.Sprint(kind, "/", pods), func(b *testing.B) {
				nodes := apps.Nodes(50, "64")
				version := func(image string) runtime.Object {
					template := apps.Template("web", image, "100m")
					switch kind {
					case "StatefulSet":
						return apps.StatefulSet(pods, template)
					case "DaemonSet":
						nodes = apps.Nodes(int(pods), "64")
						return apps.DaemonSet(template)
					}
					d := apps.Deployment(pods, template)
					d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: apps.Amount("1"), MaxUnavailable: apps.Amount("0")}
					return d
				}
				before, after := version("web:1"), version("web:2")
				world, err := simulate.New(simulate.Config{}, append(nodes, before)...)
				require.NoError(b, err)
				_, err = world.Apply(b.Context())
				require.NoError(b, err)
				for b.Loop() {
					outcome, err := world.Apply(b.Context(), after)
					require.NoError(b, err)
					require.Equal(b, reason.Yes, outcome.Completes)
				}
			})
		}
	}
}

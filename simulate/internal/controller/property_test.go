package controller

import (
	"context"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/apps"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/store"
)

func load(t require.TestingT, r release.Release, objects ...runtime.Object) store.Loaded {
	items, err := manifest.Read(objects)
	require.NoError(t, err)
	loaded, err := store.Load(&store.Config{Release: r, Scheduler: fit.Config{Release: r}, Admission: admission.Config{Release: r}}, items)
	require.NoError(t, err)
	return loaded
}

func settled(t require.TestingT, r release.Release, scene apps.Scene) *store.Store {
	loaded := load(t, r, scene.With(scene.Before)...)
	_, err := loaded.Store.Apply(context.Background(), nil, loaded.Manifests...)
	require.NoError(t, err)
	require.NoError(t, New(context.Background(), loaded.Store, Options{}).Run())
	return loaded.Store
}

// orderOf varies the order with the scene.
func orderOf(scene apps.Scene) Options {
	return Options{Order: append([]Order{{}}, otherOrders...)[(scene.Nodes+len(scene.Objects))%(len(otherOrders)+1)]}
}

// census counts the pods afresh, from the nodes and the pending list.
type census struct {
	all, web, running, old int
	milliCPU               int64
	onNode                 map[string]int64
}

func takeCensus(s *store.Store) census {
	c, pods := census{onNode: map[string]int64{}}, s.Pods.Pending()
	for name := range s.Nodes.All() {
		pods = append(pods, s.PodsOn(name)...)
	}
	for _, p := range pods {
		container := p.Admitted.Spec.Containers[0]
		c.onNode[p.Node] += container.Resources.Requests.Cpu().MilliValue()
		if p.Terminating {
			continue
		}
		c.all, c.milliCPU = c.all+1, c.milliCPU+container.Resources.Requests.Cpu().MilliValue()
		if p.Admitted.Labels["app"] != "web" {
			continue
		}
		c.web++
		if p.Node != "" {
			c.running++
		}
		if container.Image == "app:1" {
			c.old++
		}
	}
	return c
}

func share(amount *intstr.IntOrString, total int, round func(float64) float64) int {
	if percent, ok := strings.CutSuffix(amount.StrVal, "%"); ok {
		n, _ := strconv.Atoi(percent)
		return int(round(float64(n*total) / 100))
	}
	return int(amount.IntVal)
}

// checkRoom holds a state to its quota and its nodes.
func checkRoom(t require.TestingT, scene apps.Scene, c census) {
	for _, o := range scene.Objects {
		switch o := o.(type) {
		case *corev1.Node:
			assert.LessOrEqual(t, c.onNode[o.Name], o.Status.Allocatable.Cpu().MilliValue(), o.Name)
		case *corev1.ResourceQuota:
			if hard, ok := o.Spec.Hard[corev1.ResourcePods]; ok {
				assert.LessOrEqual(t, int64(c.all), hard.Value(), "pods")
			}
			if hard, ok := o.Spec.Hard[corev1.ResourceRequestsCPU]; ok {
				assert.LessOrEqual(t, c.milliCPU, hard.MilliValue(), "cpu")
			}
		}
	}
}

// bounds returns how many pods a rollout may have at most, and must keep running.
func bounds(scene apps.Scene, r release.Release) (desired, most, least int) {
	surge, unavailable := 0, 1
	switch web := scene.After.(type) {
	case *appsv1.Deployment:
		if desired = int(*web.Spec.Replicas); web.Spec.Strategy.RollingUpdate == nil {
			return desired, desired, 0
		}
		rolling := web.Spec.Strategy.RollingUpdate
		surge, unavailable = share(rolling.MaxSurge, desired, math.Ceil), share(rolling.MaxUnavailable, desired, math.Floor)
	case *appsv1.DaemonSet:
		rolling := web.Spec.UpdateStrategy.RollingUpdate
		desired, surge, unavailable = scene.Nodes, share(rolling.MaxSurge, scene.Nodes, math.Ceil), share(rolling.MaxUnavailable, scene.Nodes, math.Ceil)
	case *appsv1.StatefulSet:
		if desired = int(*web.Spec.Replicas); r.AtLeast(37) {
			unavailable = 2
		}
	}
	if surge == 0 {
		unavailable = max(unavailable, 1)
	}
	return desired, desired + surge, desired - unavailable
}

func TestNoStepOfARolloutBreaksItsStrategyOrAQuota(t *testing.T) {
	for _, r := range []release.Release{{}, release.Newest()} {
		ends := map[bool]int{}
		proptest.ForAll(t, 300, apps.Draw, func(t require.TestingT, scene apps.Scene) {
			s := settled(t, r, scene)
			desired, most, least := bounds(scene, r)
			if takeCensus(s).running < desired {
				most, least = math.MaxInt, 0 // The bounds are promised from a healthy start.
			}
			applied, err := s.Apply(context.Background(), nil, load(t, r, scene.After).Manifests...)
			require.NoError(t, err)
			d, isDeployment := scene.After.(*appsv1.Deployment)
			m := New(context.Background(), s, orderOf(scene))
			m.afterChange = func() {
				c := takeCensus(s)
				checkRoom(t, scene, c)
				assert.LessOrEqual(t, c.web, most, "pods")
				assert.GreaterOrEqual(t, c.running, least, "running pods")
				if isDeployment && d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
					assert.Contains(t, []int{0, c.web}, c.old, "old pods beside new ones")
				}
			}
			require.NoError(t, m.Run())

			c, set := takeCensus(s), s.Workloads.Get(applied.Workloads[0])
			assert.Equal(t, []int{c.web, c.running, c.old}, []int{set.Len(), set.Running, set.Outdated})
			assert.Equal(t, c.old == 0 && c.running == desired, set.IsRolledOut())
			ends[set.IsRolledOut()]++
		})
		assert.Greater(t, min(ends[true], ends[false]), 30, "both endings must be drawn")
	}
}

// mustStay is how many pods of web its budget keeps running.
func mustStay(scene apps.Scene) int {
	desired, _, _ := bounds(scene, release.Release{})
	for _, o := range scene.Objects {
		if pdb, ok := o.(*policyv1.PodDisruptionBudget); ok && pdb.Spec.MinAvailable != nil {
			return share(pdb.Spec.MinAvailable, desired, math.Ceil)
		} else if ok {
			return desired - share(pdb.Spec.MaxUnavailable, desired, math.Ceil)
		}
	}
	return 0
}

func TestNoStepOfADrainBreaksABudgetOrAQuota(t *testing.T) {
	ends := map[bool]int{}
	proptest.ForAll(t, 400, apps.Draw, func(t require.TestingT, scene apps.Scene) {
		s := settled(t, release.Release{}, scene)
		least, nodes := min(mustStay(scene), takeCensus(s).running), []string{"n0", "n1", "n2"}[:scene.Nodes/2]
		m := New(context.Background(), s, orderOf(scene))
		m.afterChange = func() {
			c := takeCensus(s)
			checkRoom(t, scene, c)
			assert.GreaterOrEqual(t, c.running, least)
		}
		require.NoError(t, m.Drain(nodes...))

		var left []*store.Pod
		for _, node := range nodes {
			left = append(left, ToEvict(s, node)...)
		}
		assert.ElementsMatch(t, left, m.Drained.Blocked)
		if len(left) > 0 {
			assert.LessOrEqual(t, takeCensus(s).running, mustStay(scene), "it stopped though the budget has a pod to spare")
		}
		ends[len(left) == 0]++
	})
	assert.Greater(t, min(ends[true], ends[false]), 30, "both endings must be drawn")
}

package fit_test

import (
	"fmt"
	"math/rand"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// The model is a cluster that gets the same changes, and counts anew in each cycle.
func TestKeptCountsChangeNoAnswer(t *testing.T) {
	const nodes, pods = 260, 400
	proptest.ForAll(t, 30, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r, kept, model := rand.New(rand.NewSource(seed)), fit.NewCluster(), fit.NewCluster()
		both := func(change func(*fit.Cluster)) { change(kept); change(model) }
		key := func() string { return proptest.Pick(r, pooltest.Hostname, pooltest.Zone, "rack") }
		friend, minDomains := proptest.Pick(r, "web", "cache"), proptest.Pick[int32](r, 3, 4, 100, 250)
		templates := []*corev1.Pod{
			pooltest.Pod("web", "", pooltest.Spreads(key(), 1+r.Int31n(3)), proptest.Pick(r, pooltest.Tolerates("a"), pooltest.Requires("rack NotIn r1 r2"))),
			pooltest.Pod("db", "", pooltest.Avoids("db", key()), pooltest.Avoids(proptest.Pick(r, "web", "none"), key())),
			pooltest.Pod("cache", "", pooltest.Follows(friend, key()), pooltest.Follows(proptest.Pick(r, friend, friend, "none"), proptest.Pick(r, key(), key(), "unknown"))),
		}
		templates[0].Spec.TopologySpreadConstraints[0].MinDomains = proptest.Pick(r, nil, nil, &minDomains)
		setNode := func(name string) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
				pooltest.Hostname: name, pooltest.Zone: fmt.Sprint("z", r.Intn(3)), "rack": fmt.Sprint("r", r.Intn(120)),
			}}}
			delete(node.Labels, proptest.Pick(r, "rack", "", "", ""))
			node.Status.Allocatable = pooltest.Amounts("pods=110")
			both(func(c *fit.Cluster) { c.SetNode(node) })
		}
		setPod := func(name string) {
			pod := *proptest.Pick(r, templates...)
			pod.Name, pod.Spec.NodeName = name, fmt.Sprint("n", r.Intn(nodes))
			if proptest.Chance(r, 0.05) {
				pod.DeletionTimestamp = new(metav1.Time)
			} else if proptest.Chance(r, 0.05) {
				pod.Spec.NodeName, pod.Status.NominatedNodeName = "", pod.Spec.NodeName
			}
			both(func(c *fit.Cluster) { c.SetPod(&pod) })
		}
		for i := range pods {
			setNode(fmt.Sprint("n", i%nodes))
			setPod(fmt.Sprint("p", i))
		}
		framework.Open(kept).Write(nil, (*framework.State).KeepCounts)
		for range 40 {
			for range proptest.Pick(r, 1, 1, 3, 10, 10, 10, 10, 500) {
				node, pod := fmt.Sprint("n", r.Intn(nodes)), fmt.Sprint("p", r.Intn(pods))
				switch r.Intn(12) {
				case 0:
					both(func(c *fit.Cluster) { c.DeleteNode(node) })
				case 1, 2, 3, 4, 5:
					setNode(node)
				case 6:
					both(func(c *fit.Cluster) { c.DeletePod("default", pod) })
				default:
					setPod(pod)
				}
			}
			for _, pod := range templates {
				require.Equal(t, model.Check(pod).Feasible(), kept.Check(pod).Feasible(), pod.Name)
			}
		}
		framework.Open(kept).Read(func(s *framework.State) { require.True(t, s.KeepsCounts()) })
	})
}

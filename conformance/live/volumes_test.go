package live

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
)

// volumes compares the filters and scores for pods that mount claims, and preemption for a third of them.
func (r *round) volumes(t *testing.T) {
	for i, size := range r.inGroups(podsPerScene) {
		t.Run(numbered("scene", i), func(t *testing.T) {
			drawn := sample.Storage(r.rand)
			dropSecondUsers(&drawn)
			r.Store(t, drawn.Scene)
			objects, scheduler := r.StoreStorage(t, &drawn), r.Observe(t)
			for j := range size {
				pod := drawn.Mounting(r.rand, numbered("probe", j))
				pod.Spec.PriorityClassName = proptest.Pick(r.rand, "", "", "high")
				drawn.Scene = r.Scene(t)
				r.try(t, []any{drawn, pod}, func(t *testing.T) string {
					cluster, err := fit.New(fit.Config{Release: r.Release, Complete: fit.Kinds()})
					require.NoError(t, err)
					for _, o := range objects {
						require.NoError(t, cluster.Set(o))
					}
					for _, node := range drawn.Nodes {
						cluster.SetNode(node)
					}
					for _, running := range drawn.Pods {
						cluster.SetPod(running)
					}
					theirs := scheduler.Decide(t, pod)
					result := cluster.Check(theirs.Pod)
					require.ElementsMatch(t, theirs.Feasible, result.Feasible(), "the scheduler: %s; ours: %v", theirs.Message, result)
					require.Equal(t, theirs.Message, result.Message())
					ours, preempts := cluster.Preempt(theirs.Pod)
					require.Equal(t, theirs.Nominated != "", preempts, "the scheduler's victims: %v; ours: %v", theirs.Victims, ours.Victims)
					if preempts {
						// No pod has started, so the scheduler breaks ties among nodes and victims arbitrarily.
						require.Len(t, ours.Victims, len(theirs.Victims))
						return "preempts"
					}
					return compareScores(t, cluster, theirs)
				})
			}
		})
	}
}

// dropSecondUsers leaves each ReadWriteOncePod claim one pod, as the scheduler would have.
func dropSecondUsers(s *sample.StorageScene) {
	for _, claim := range s.Claims {
		users := 0
		s.Pods = slices.DeleteFunc(s.Pods, func(pod *corev1.Pod) bool {
			uses := slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
				return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim.Name
			})
			if !uses || claim.Spec.AccessModes[0] != corev1.ReadWriteOncePod {
				return false
			}
			users++
			return users > 1
		})
	}
}

package main

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/selector"
)

// reader is a structure that an informer feeds, and the question that a reconciler puts to it.
type reader struct {
	follow func(wake toolscache.ResourceEventHandler) toolscache.ResourceEventHandler
	// has reports whether it holds the pod as of that version.
	has func(version string) bool
}

func readers() map[string]reader {
	index, join, cluster := selector.NewIndex[types.NamespacedName](), selector.NewJoin[string, types.NamespacedName](), fit.NewCluster()
	of := func(version string) selector.Selector { return selector.FromMap(map[string]string{"version": version}) }
	join.SetNamespace("default", nil)
	return map[string]reader{
		"Index": {
			func(wake toolscache.ResourceEventHandler) toolscache.ResourceEventHandler {
				return selector.FollowIndex(index, wake)
			},
			func(version string) bool { return index.Count("default", of(version)) == 1 },
		},
		"Join": {
			func(wake toolscache.ResourceEventHandler) toolscache.ResourceEventHandler {
				set := func(key types.NamespacedName, pod metav1.Object) { join.SetObject(key, key.Namespace, pod.GetLabels()) }
				return selector.Follow(set, func(key types.NamespacedName) { join.DeleteObject(key) }, wake)
			},
			func(version string) bool {
				join.SetSelector("s", selector.Everything(), of(version))
				return len(join.AppendObjects(nil, "s")) == 1
			},
		},
		"Cluster": {
			func(wake toolscache.ResourceEventHandler) toolscache.ResourceEventHandler {
				return cluster.Follow(podKind.GroupKind(), wake, nil)
			},
			func(version string) bool { return len(cluster.PodsOn(version)) == 1 },
		},
	}
}

// The test is the reconciler: it changes a pod, waits to be woken, and reads at once.
func TestAReconcilerNeverReadsAStateOlderThanItsEvent(t *testing.T) {
	const changes = 5000
	for name, r := range readers() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, woken := watch.NewFakeWithChanSize(1, false), make(chan struct{}, 1)
			var watches atomic.Int32
			informer := toolscache.NewSharedInformer(&toolscache.ListWatch{
				ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) { return &corev1.PodList{}, nil },
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) {
					if watches.Add(1) > 1 {
						return watch.NewFake(), nil
					}
					return server, nil
				},
			}, &corev1.Pod{}, 0)
			wake := func(any) { woken <- struct{}{} }
			_, err := informer.AddEventHandler(r.follow(toolscache.ResourceEventHandlerFuncs{AddFunc: wake, UpdateFunc: func(_, pod any) { wake(pod) }, DeleteFunc: wake}))
			require.NoError(t, err)
			go informer.RunWithContext(t.Context())
			await := func() {
				select {
				case <-woken:
				case <-time.After(time.Minute):
					require.FailNow(t, "the reconciler was not woken")
				}
			}

			var version string
			for i := range changes {
				version = strconv.Itoa(i)
				pod, event := newPod("p", "1", version, nil), [...]watch.EventType{watch.Added, watch.Modified, watch.Deleted}[i%3]
				pod.Labels, pod.ResourceVersion = map[string]string{"version": version}, version
				server.Action(event, pod)
				await()
				require.Equal(t, event != watch.Deleted, r.has(version), "%s %s", event, version)
				require.False(t, r.has(strconv.Itoa(i-1)))
			}

			// The watch expires, and the next list lacks the pod: its deletion comes as a tombstone.
			require.True(t, r.has(version))
			server.Error(&apierrors.NewResourceExpired("too old").ErrStatus)
			await()
			assert.False(t, r.has(version))
		})
	}
}

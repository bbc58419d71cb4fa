package main

import (
	"context"
	"errors"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubematch/kubematch/fit"
)

var (
	podKind  = schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
	nodeKind = schema.GroupVersionKind{Version: "v1", Kind: "Node"}
)

// feed is a source that keeps a Cluster up to date. It queues a pod only after the Cluster has the
// change, so that no report rests on an older state than the one that caused it.
//
// It watches Unstructured objects, which keep the fields of a server that is newer than our Go types.
type feed struct {
	informers cache.Informers
	kinds     []schema.GroupVersionKind
	cluster   *fit.Cluster

	queue  workqueue.TypedRateLimitingInterface[ctrl.Request]
	synced []toolscache.InformerSynced
}

func emptyObject(kind schema.GroupVersionKind) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	return object
}

// Start registers the handlers. It must not block.
func (f *feed) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	f.queue = queue
	for _, kind := range f.kinds {
		informer, err := f.informers.GetInformer(ctx, emptyObject(kind), cache.BlockUntilSynced(false))
		if err != nil {
			return err
		}
		registration, err := informer.AddEventHandler(f.handler(kind))
		if err != nil {
			return err
		}
		f.synced = append(f.synced, registration.HasSynced)
	}
	return nil
}

// WaitForSync holds the workers back until the Cluster has all that the informers listed. A
// half-filled one would call every pod unschedulable.
func (f *feed) WaitForSync(ctx context.Context) error {
	if !toolscache.WaitForCacheSync(ctx.Done(), f.synced...) && !errors.Is(ctx.Err(), context.Canceled) {
		return errors.New("the informers did not sync; see that the rights in rbac.yaml are granted")
	}
	return nil
}

func (f *feed) handler(kind schema.GroupVersionKind) toolscache.ResourceEventHandler {
	var wake toolscache.ResourceEventHandlerFuncs
	switch kind {
	case podKind:
		wake.AddFunc, wake.DeleteFunc = f.queuePod, f.queuePod
		wake.UpdateFunc = func(_, pod any) { f.queuePod(pod) }
	case nodeKind:
		wake.AddFunc = f.queuePodsOn
		wake.UpdateFunc = func(old, node any) {
			if !maps.Equal(old.(client.Object).GetLabels(), node.(client.Object).GetLabels()) {
				f.queuePodsOn(node)
			}
		}
	}
	return f.cluster.Follow(kind.GroupKind(), wake, func(err error) { ctrl.Log.Error(err, "an object was left out") })
}

func (f *feed) queuePod(pod any) {
	if name, err := toolscache.DeletionHandlingObjectToName(pod); err == nil {
		f.queue.Add(ctrl.Request{NamespacedName: name.AsNamespacedName()})
	}
}

func (f *feed) queuePodsOn(node any) {
	for _, pod := range f.cluster.PodsOn(node.(client.Object).GetName()) {
		f.queue.Add(ctrl.Request{NamespacedName: pod})
	}
}

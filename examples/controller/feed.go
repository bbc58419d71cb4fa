package main

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubematch/kubematch/fit"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// feed keeps a Cluster up to date. It queues a pod only after the Cluster has the change, so that
// no report rests on an older state than the one that caused it.
type feed struct {
	cluster *fit.Cluster
	queue   queue
}

// feedFrom returns a source that has started once the Cluster holds all that the informers listed.
// The workers wait for that: a half-filled Cluster would call every pod unschedulable.
func feedFrom(informers cache.Informers, cluster *fit.Cluster) func(context.Context, queue) error {
	return func(ctx context.Context, q queue) error {
		for object, handler := range (feed{cluster, q}).handlers() {
			informer, err := informers.GetInformer(ctx, object)
			if err != nil {
				return err
			}
			registration, err := informer.AddEventHandler(handler)
			if err != nil {
				return err
			}
			if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
				return errors.New("stopped before the informers had synced")
			}
		}
		return nil
	}
}

func (f feed) handlers() map[client.Object]toolscache.ResourceEventHandler {
	return map[client.Object]toolscache.ResourceEventHandler{
		&corev1.Pod{}:       handle(f.setPod, f.deletePod),
		&corev1.Node{}:      handle(f.setNode, f.deleteNode),
		&corev1.Namespace{}: handle(f.setNamespace, f.deleteNamespace),
	}
}

// handle adapts typed functions to an informer. The old object is nil when one is added.
func handle[T any](set func(old, object *T), remove func(toolscache.ObjectName)) toolscache.ResourceEventHandler {
	update := func(before, after any) {
		old, _ := before.(*T)
		if object, ok := after.(*T); ok {
			set(old, object)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { update(nil, object) },
		UpdateFunc: update,
		DeleteFunc: func(object any) {
			// A deletion that the watch missed arrives as a tombstone, whose key is all that is sure.
			if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
				remove(name)
			}
		},
	}
}

func (f feed) setPod(_, pod *corev1.Pod) {
	f.cluster.SetPod(pod)
	f.queue.Add(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(pod)})
}

func (f feed) deletePod(pod toolscache.ObjectName) {
	f.cluster.DeletePod(pod.Namespace, pod.Name)
	f.queue.Add(ctrl.Request{NamespacedName: pod.AsNamespacedName()})
}

func (f feed) setNode(old, node *corev1.Node) {
	f.cluster.SetNode(node)
	if old == nil || !maps.Equal(old.Labels, node.Labels) {
		for _, pod := range f.cluster.PodsOn(node.Name) {
			f.queue.Add(ctrl.Request{NamespacedName: pod})
		}
	}
}

func (f feed) deleteNode(node toolscache.ObjectName) { f.cluster.DeleteNode(node.Name) }

func (f feed) setNamespace(_, namespace *corev1.Namespace) { f.cluster.SetNamespace(namespace) }

func (f feed) deleteNamespace(namespace toolscache.ObjectName) {
	f.cluster.DeleteNamespace(namespace.Name)
}

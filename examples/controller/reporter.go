package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

// The reasons of the Events.
const (
	noNodeFits         = "NoNodeFits"
	nodeAffinityBroken = "NodeAffinityBroken"
)

// reporter writes an Event when what it has to say about a pod changes. It runs on one worker.
type reporter struct {
	cache    client.Reader
	events   record.EventRecorder
	cluster  *fit.Cluster
	recheck  time.Duration
	reported map[ctrl.Request]report
}

// report is empty when all is well.
type report struct {
	pod                  types.UID
	reason, message, fix string
}

func (r *reporter) Reconcile(ctx context.Context, request ctrl.Request) (result ctrl.Result, err error) {
	pod := &corev1.Pod{}
	if err := r.get(ctx, podKind, request.NamespacedName, pod); apierrors.IsNotFound(err) {
		delete(r.reported, request)
		return result, nil
	} else if err != nil {
		return result, err
	}

	var now report
	switch {
	case pod.DeletionTimestamp != nil, pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
	case pod.Spec.NodeName == "":
		// Any change to any pod or node may alter the answer, so a timer is cheaper than a watch.
		now, result.RequeueAfter = r.whyPending(pod), r.recheck
	default:
		if now, err = r.brokenAffinity(ctx, pod); err != nil {
			return result, err
		}
	}

	if now == (report{}) {
		delete(r.reported, request)
		return result, nil
	}
	before := r.reported[request]
	if now.pod != before.pod || now.message != before.message {
		r.events.Event(pod, corev1.EventTypeWarning, now.reason, now.message)
	}
	if now.fix != "" && now != before {
		ctrl.LoggerFrom(ctx).Info("a change would let the pod fit", "fix", now.fix)
	}
	r.reported[request] = now
	return result, nil
}

// get reads from the feed's informers. To ask the cache for a typed object would start a second set.
func (r *reporter) get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey, into client.Object) error {
	object := emptyObject(kind)
	if err := r.cache.Get(ctx, key, object); err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into)
}

func (r *reporter) whyPending(pod *corev1.Pod) report {
	result := r.cluster.Check(pod)
	if !result.Tried() || result.Verdict() != reason.No {
		return report{}
	}
	// Whoever may read the pod's Events need not be allowed to read the nodes. The scheduler's errors and the
	// fixes name them, so only the log gets a fix.
	why := report{pod: pod.UID, reason: noNodeFits, message: result.Message()}
	if result.Err() != nil {
		why.message = result.Reasons()[0].Redacted().String()
	}
	if fixes := r.cluster.Fixes(pod); len(fixes) > 0 {
		why.fix = fixes[0].String()
	}
	return why
}

func (r *reporter) brokenAffinity(ctx context.Context, pod *corev1.Pod) (report, error) {
	node := &corev1.Node{}
	if err := r.get(ctx, nodeKind, client.ObjectKey{Name: pod.Spec.NodeName}, node); err != nil {
		return report{}, client.IgnoreNotFound(err)
	}
	var broken []string
	for _, why := range affinity.CompileNode(&pod.Spec).Explain(node) {
		// Whoever may read the pod's Events need not be allowed to read the node's labels.
		broken = append(broken, why.Redacted().String())
	}
	if len(broken) == 0 {
		return report{}, nil
	}
	return report{pod: pod.UID, reason: nodeAffinityBroken, message: fmt.Sprintf("Node %s no longer suits the pod, which %s.", node.Name, strings.Join(broken, "; "))}, nil
}

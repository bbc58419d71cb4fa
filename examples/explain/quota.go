package main

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/limits"
)

// addQuotas does the quota controller's work for those that have no status yet.
func (w *world) addQuotas(quotas []*corev1.ResourceQuota) {
	w.quotas = map[string][]corev1.ResourceQuota{}
	uncounted := map[string][]*corev1.ResourceQuota{}
	for _, q := range quotas {
		if len(q.Status.Hard) == 0 {
			q.Status.Hard = q.Spec.Hard
		}
		if len(q.Status.Used) == 0 {
			q.Status.Used = corev1.ResourceList{}
			for name := range q.Status.Hard {
				q.Status.Used[name] = resource.Quantity{}
			}
			uncounted[q.Namespace] = append(uncounted[q.Namespace], q)
		}
	}
	for _, pod := range w.pods {
		for _, q := range uncounted[pod.Namespace] {
			charge(q, pod)
		}
	}
	for _, q := range quotas {
		w.quotas[q.Namespace] = append(w.quotas[q.Namespace], *q)
	}
}

func charge(q *corev1.ResourceQuota, pod *corev1.Pod) {
	if !limits.InQuotaScope(pod, q) {
		return
	}
	for name, amount := range limits.QuotaUsage(pod) {
		if used, counted := q.Status.Used[name]; counted {
			used.Add(amount)
			q.Status.Used[name] = used
		}
	}
}

// ledger is a copy of the quotas that new pods use up.
type ledger map[string][]corev1.ResourceQuota

func (w *world) newLedger() ledger {
	l := ledger{}
	for namespace, quotas := range w.quotas {
		for _, q := range quotas {
			l[namespace] = append(l[namespace], *q.DeepCopy())
		}
	}
	return l
}

func (l ledger) admit(pod *corev1.Pod) error {
	quotas := l[pod.Namespace]
	if err := limits.CheckQuota(pod, quotas); err != nil {
		return err
	}
	for i := range quotas {
		charge(&quotas[i], pod)
	}
	return nil
}

package fit

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/label/constraint"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/selector"
)

// Check returns the nodes that pass all the scheduler's filters for the pod. A nil pod fits nowhere.
//
// A pod with a spec.nodeName bypasses the scheduler, so it gets the checks of that node's kubelet, which
// minds no cordon, NoSchedule taint, spread or inter-pod rule. To ask where else a bound pod could run, use
// [Cluster.CheckMove].
func (c *Cluster) Check(pod *corev1.Pod) (r Result) {
	c.check(&r, pod, (*framework.Config).ProfileOrKubelet, nil)
	return r
}

// CheckWithin is [Cluster.Check] for only the nodes that the selector matches. Pods on the other
// nodes still count for affinity and spread. Like Check, it takes a pod with a spec.nodeName to that node's
// kubelet. To name the nodes, or to ask the scheduler about such a pod, use [Cluster.CheckOn].
func (c *Cluster) CheckWithin(pod *corev1.Pod, nodes selector.Selector) (r Result) {
	c.check(&r, pod, (*framework.Config).ProfileOrKubelet, func(cycle *framework.Cycle) { cycle.KeepMatching(cycle.Feasible, constraint.Of(nodes)) })
	return r
}

// CheckMove returns the nodes on which a bound pod could be scheduled again if it were evicted. It
// ignores spec.nodeName, so the pod's present node may be among them.
func (c *Cluster) CheckMove(pod *corev1.Pod) (r Result) {
	c.check(&r, pod, (*framework.Config).ProfileFor, nil)
	return r
}

// CheckOn is [Cluster.CheckMove] for only the named nodes, and for any pod, bound or not: it ignores
// spec.nodeName. To pick the nodes by label, use [Cluster.CheckWithin]. To ask about a node that would
// change, and the pods on it, use [Cluster.CheckNode].
func (c *Cluster) CheckOn(pod *corev1.Pod, nodes ...string) (r Result) {
	c.check(&r, pod, (*framework.Config).ProfileFor, func(cycle *framework.Cycle) { cycle.KeepNamed(cycle.Feasible, nodes...) })
	return r
}

// check fills in a result, which is too large to pass up cheaply. restrict may be nil.
func (c *Cluster) check(r *Result, pod *corev1.Pod, profile func(*framework.Config, *corev1.Pod) *framework.Profile, restrict func(*framework.Cycle)) {
	if pod == nil {
		*r = noPod()
		return
	}
	c.borrow(func(s *framework.State) bool { return s.Reserves(pod) }, func(s *framework.State) {
		cycle := s.StartToRun(pod, profile(s.Config, pod))
		defer cycle.Done()
		if restrict != nil {
			restrict(cycle)
			cycle.Restrict()
		}
		cycle.Run()
		r.take(cycle)
	})
}

// ask is for the questions that visit every node. It runs the filters, then calls more,
// unless the pod is nil. The result is that of the filters, with whatever more found unchecked.
func (c *Cluster) ask(pod *corev1.Pod, more func(*framework.Cycle)) (r Result) {
	if pod == nil {
		return noPod()
	}
	c.borrow(always, func(s *framework.State) {
		cycle := s.Start(pod)
		defer cycle.Done()
		cycle.Run()
		r.take(cycle)
		more(cycle)
		r.diagnosis.Unchecked, r.diagnosis.Doubtful = cycle.SortedUnchecked(), cycle.Doubtful
	})
	return r
}

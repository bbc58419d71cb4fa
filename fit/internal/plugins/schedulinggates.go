package plugins

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

var statusGated = &framework.Status{Code: reason.SchedulingGated, Text: "Scheduling is blocked due to non-empty scheduling gates"}

// schedulingGates keeps a pod out of the queue while it has gates.
type schedulingGates struct{}

func (*schedulingGates) AppendKey(key []byte, pod *corev1.Pod) []byte {
	return framework.AppendMessages(key, pod.Spec.SchedulingGates)
}

func (*schedulingGates) PreFilter(c *framework.Cycle) framework.Filter {
	var reasons []reason.Reason
	for i, gate := range c.Pod.Spec.SchedulingGates {
		reasons = append(reasons, reason.Reason{Code: reason.SchedulingGated, Field: "spec.schedulingGates[" + strconv.Itoa(i) + "]", Subject: gate.Name})
	}
	if reasons != nil {
		c.Hold(statusGated, reasons...)
	}
	return nil
}

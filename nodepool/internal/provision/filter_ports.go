package provision

import (
	"github.com/kubematch/kubematch/internal/pod/hostport"
	"github.com/kubematch/kubematch/reason"
)

const containersField = "spec.containers"

// hostPorts removes the types on which a daemon holds one of the pod's ports.
func (f filter) hostPorts() bool {
	if f.Pod == nil {
		return true
	}
	for i, port := range f.Pod.Ports {
		for _, o := range f.pool.overheads {
			if hostport.Clash(f.Pod.Ports[i:i+1], o.ports) {
				f.option.Types.Types().AndNot(o.types)
			}
		}
		if d := f.diagnosis; d != nil && d.step("host port "+port.String(), containersField) {
			return d.fail(reason.Reason{Code: reason.HostPortTaken, Field: containersField, Subject: port.String(), Source: "a daemon holds it on every type that matches"})
		}
	}
	return true
}

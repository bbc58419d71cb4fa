package plugins

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

// idle is a plugin that a profile may name, and that bears on no node. Others embed it for the methods
// that they have no use for.
type idle struct{}

func (p *idle) Fork() framework.Plugin                    { return p }
func (*idle) AppendKey(key []byte, _ *corev1.Pod) []byte  { return key }
func (*idle) PreFilter(*framework.Cycle) framework.Filter { return nil }

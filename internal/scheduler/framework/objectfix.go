package framework

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/reason"
)

// An ObjectFixer is a [Plugin] that proposes changes to the objects that it reads, for a pod that is
// refused as a whole. It need not be sure: each is checked.
type ObjectFixer interface {
	FixObjects(c *Cycle) []ObjectFix
}

// ObjectFix is some edits, and the objects as they are afterwards.
type ObjectFix struct {
	Edits   []reason.Edit
	Objects []runtime.Object
	Risk    advice.Risk
}

// ObjectFixes returns the proposals of all plugins.
func (c *Cycle) ObjectFixes() (fixes []ObjectFix) {
	for _, plugin := range c.plugins {
		if fixer, ok := plugin.(ObjectFixer); ok && c.Rejection != nil {
			fixes = append(fixes, fixer.FixObjects(c)...)
		}
	}
	return fixes
}

package admission

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/pod/priority"
	"github.com/kubematch/kubematch/reason"
)

// classesFor yields the classes among which a pod that has this priorityClassName finds its own.
func (c *Chain) classesFor(name string) iter.Seq[*schedulingv1.PriorityClass] {
	var classes []*schedulingv1.PriorityClass
	for _, class := range c.priorityClasses.All() {
		if class.Name == name || name == "" && class.GlobalDefault {
			classes = append(classes, class)
		}
	}
	slices.SortFunc(classes, func(a, b *schedulingv1.PriorityClass) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Values(classes)
}

// resolvePriority is the plugin Priority, for a pod.
func (c *Chain) resolvePriority(pod *corev1.Pod) error {
	why, err := priority.Resolve(&pod.Spec, c.classesFor(pod.Spec.PriorityClassName))
	if err == nil || why.Code == reason.PriorityClassMissing && !c.complete(kinds.PriorityClass) {
		return nil
	}
	return forbid(kinds.Pod, pod, err, why)
}

// checkDefaultPriority is the plugin Priority, for a class.
func (c *Chain) checkDefaultPriority(s *submission) error {
	class, isClass := s.object.(*schedulingv1.PriorityClass)
	if !isClass || !class.GlobalDefault {
		return nil
	}
	other := priority.Find("", c.classesFor(""))
	if !other.GlobalDefault || other.Name == class.Name {
		return nil
	}
	words := fmt.Errorf("the PriorityClass %s is the default already", other.Name)
	return forbid(kinds.PriorityClass, class, words, reason.Reason{Code: reason.InvalidField, Field: "globalDefault", Want: words.Error()})
}

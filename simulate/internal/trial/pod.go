package trial

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// editPod tries on the whole workload the fixes that admission, the scheduler and the pools have for
// one of its pods.
func (a *adviser) editPod() {
	for _, fix := range a.podFixes() {
		a.tryPodFix(fix)
	}
}

func (a *adviser) tryPodFix(fix reason.Fix) {
	s, f := a.base.Fork(), Fix{Fix: fix}
	f.Edits = slices.Clone(f.Edits)
	if a.apply(s, &f) != nil || slices.ContainsFunc(a.tried, func(earlier []reason.Edit) bool { return slices.EqualFunc(f.Edits, earlier, sameEdit) }) {
		return
	}
	a.tried = append(a.tried, f.Edits)
	t := a.run(s)
	if t.manager == nil {
		return
	}
	editsPool := f.Edits[0].Kind == reason.KindNodePool // The edit of a pool comes before that of the pod.
	// No machine is bought for a pod that the edit lets onto a node, so what it changes for the pool's sake is needless.
	if f.Outcome.Pool != "" && len(t.manager.NewNodes) == 0 && s.Catalog != nil {
		if editsPool || slices.ContainsFunc(a.found, func(c candidate) bool { return c.isWhole() && len(c.Edits) > 0 }) {
			return
		}
		f.Outcome = reason.Outcome{Nodes: nodesUsed(t.manager.Workloads.Get(a.ID))}
	}
	if !t.done && editsPool && len(f.Edits) == 1 && touches(f.Edits[0], "/spec/limits") {
		a.raiseLimits(f.Edits[0].Name)
	}
	a.offer(f, t)
}

func (a *adviser) podFixes() []reason.Fix {
	switch w := a.workload; {
	case a.stuck != nil:
		return append(a.forNodes(), a.forPools()...)
	case w.Refusal != nil && !w.IsImplied():
		// raiseQuota covers claims and rollouts too.
		return slices.DeleteFunc(a.End.Chain.Fixes(w.Injection.Apply(w.NewPod(w.Template, w.Current)), w.Unplaced()), func(f reason.Fix) bool {
			return len(f.Edits) == 1 && f.Edits[0].Kind == reason.KindResourceQuota
		})
	case w.Daemon != nil && w.Desired == 0:
		return a.forIdleDaemon()
	}
	return nil
}

func (a *adviser) forNodes() []reason.Fix {
	pod, cluster := a.stuck.Object(), a.End.Pools.WithoutLaunched(a.stuck).Cluster
	// A new template ends the anti-affinity of the other replicas too.
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, p := range a.workload.Pods() {
			if replica := *p.Object(); p.Node != "" {
				replica.Spec.Affinity = nil
				cluster.SetPod(&replica)
			}
		}
	}
	return cluster.Fixes(pod)
}

// forPools has none where the pools might take the pod as it is, for all that is known.
func (a *adviser) forPools() []reason.Fix {
	refusal := a.workload.NoNewNode
	if !controller.MayBuyFor(a.stuck) || refusal != nil && refusal.Verdict() == reason.Unknown {
		return nil
	}
	return a.End.Pools.Planner().Fixes(a.stuck.Object())
}

// forIdleDaemon is for a DaemonSet that has no node. A looser selector would run it where it is not wanted.
func (a *adviser) forIdleDaemon() []reason.Fix {
	p, refusal := controller.New(a.ctx, a.End.Fork(), controller.Options{Focused: true}).NextPod(a.ID)
	if refusal != nil {
		return nil
	}
	return slices.DeleteFunc(a.End.Cluster.Fixes(p.Admitted), func(f reason.Fix) bool {
		return f.Kind != reason.Correction && (len(f.Edits) > 1 || !onlyTolerates(f.Edits[0]))
	})
}

func onlyTolerates(e reason.Edit) bool {
	return !slices.ContainsFunc(e.Patch, func(op reason.Operation) bool {
		return op.Op != "add" || !strings.HasPrefix(op.Path, "/spec/tolerations")
	})
}

func sameEdit(a, b reason.Edit) bool {
	return a.Kind == b.Kind && a.Name == b.Name && reflect.DeepEqual(a.Patch, b.Patch)
}

func nodesUsed(w *store.Workload) int {
	nodes := map[string]bool{}
	for _, p := range w.Pods() {
		nodes[p.Node] = true
	}
	delete(nodes, "")
	return len(nodes)
}

// apply makes a fix's edits in the store, and turns that of the pod into one of its workload.
func (a *adviser) apply(s *store.Store, f *Fix) (err error) {
	for i := 0; i < len(f.Edits) && err == nil; i++ {
		switch e := &f.Edits[i]; {
		case e.Kind == reason.KindPersistentVolumeClaim && a.claimTemplate(e.Name) >= 0:
			err = a.editClaimTemplate(s, e, f)
		case e.Kind == reason.KindNode && slices.Contains(a.Gone, e.Name):
			err = errNoFix // To uncordon it would undo the drain.
		case e.Kind != reason.KindPod:
			err = a.editObject(s, *e)
		case a.stuck != nil && a.stuck.Pin != "" && touches(*e, "/spec/affinity/nodeAffinity"):
			err = errNoFix // The pod would leave the node that it is for.
		case a.workload.IsImplied() || a.ID.GroupKind == kinds.Pod && a.workload.Dumped:
			err = a.editStoredPods(s, e, f)
		default:
			err = a.editTemplate(s, e, f)
		}
	}
	return err
}

func touches(e reason.Edit, path string) bool {
	return slices.ContainsFunc(e.Patch, func(op reason.Operation) bool {
		return strings.HasPrefix(op.Path, path) || strings.HasPrefix(path, op.Path)
	})
}

func (a *adviser) editTemplate(s *store.Store, e *reason.Edit, f *Fix) (err error) {
	spec := *s.Workloads.Get(a.ID).Spec
	spec.Template = &corev1.PodTemplateSpec{}
	if err := patch.Replay(a.workload.Template, e.Patch, spec.Template); err != nil {
		return err
	}
	e.Patch, err = patch.Diff(a.workload.Template, spec.Template)
	own, _ := selector.FromLabelSelectorOr(spec.Selector, selector.Everything()) // An invalid one matches nothing.
	if len(e.Patch) == 0 || !own.Matches(spec.Template.Labels) {
		return errors.Join(err, errNoFix)
	}
	for i := range e.Patch {
		e.Patch[i].Path = spec.TemplatePath + e.Patch[i].Path
	}
	e.Kind, e.Namespace, e.Name = spec.Kind, spec.Namespace, spec.Name
	if spec.GroupKind == kinds.Job && a.workload.Dumped {
		f.Note = "A live Job's template is fixed; change its manifest and create it again."
	}
	// Only a Deployment and a DaemonSet replace a pod that is not ready.
	if spec.Strategy.Type == workload.OnDelete || spec.GroupKind == kinds.StatefulSet {
		for _, p := range s.Workloads.Get(a.ID).Pods() {
			if p.Node != "" && (p.Fault == nil || p.Fault.Code != reason.ContainerFails) {
				continue
			}
			s.Delete(p)
			if p.Dumped && spec.GroupKind != kinds.Job {
				f.Delete = append(f.Delete, p.Name)
			}
		}
	}
	s.Workloads.Update(&spec)
	return nil
}

// editStoredPods is for pods whose template was not given. Each that waits gets the edit.
func (a *adviser) editStoredPods(s *store.Store, e *reason.Edit, f *Fix) error {
	for _, p := range s.Workloads.Get(a.ID).Pods() {
		if p.Node != "" {
			continue
		}
		edited := *p
		edited.Admitted = &corev1.Pod{}
		if err := patch.Replay(p.Admitted, e.Patch, edited.Admitted); err != nil {
			return err
		}
		s.Delete(p)
		// What the chain has against the pod as it is stored, the real server did not.
		_, before := s.Chain.Pod(p.Admitted)
		if _, err := s.Chain.Pod(edited.Admitted); err != nil && (before == nil || store.IsOverQuota(err)) {
			return err
		}
		s.Restore(&edited)
	}
	switch w := a.workload; {
	case w.IsImplied():
		f.Note = "Make this change in the template behind " + w.Controller.Kind + " " + w.Controller.Name + "."
	case !onlyTolerates(*e):
		f.Note = "A live pod takes only new tolerations; change its manifest and create it again."
	}
	return nil
}

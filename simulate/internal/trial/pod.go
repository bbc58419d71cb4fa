package trial

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/internal/fix/patch"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/api"
	"github.com/kubematch/kubematch/simulate/internal/controller"
	"github.com/kubematch/kubematch/simulate/internal/store"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

var errNoFix = errors.New("the edit does not apply to the workload")

// editPod tries on the whole workload the fixes that admission, the scheduler and the pools have for
// one of its pods.
func (a *adviser) editPod() {
	for _, candidate := range a.candidates() {
		s, f := a.base.Fork(), Fix{Fix: candidate, Live: true}
		f.Edits = slices.Clone(f.Edits)
		if a.apply(s, &f) != nil || slices.ContainsFunc(a.fixes, func(earlier Fix) bool { return slices.EqualFunc(f.Edits, earlier.Edits, sameEdit) }) {
			continue
		}
		launched := s.NodeCount()
		x, ok := a.run(s)
		// No machine is bought for a pod that the edit lets onto a node.
		if f.Outcome.Pool != "" && s.NodeCount() == launched && s.Catalog != nil {
			f.Outcome, ok = reason.Outcome{Nodes: a.nodesUsed(s)}, ok && len(f.Edits) == 1 && f.Edits[0].Kind != reason.KindNodePool
		}
		if !ok {
			continue
		}
		if e := f.Edits[0]; !x.done && len(f.Edits) == 1 && e.Kind == reason.KindNodePool && touches(e, "/spec/limits") {
			a.raiseLimits(e.Name)
		}
		a.offer(f, x)
	}
}

func (a *adviser) candidates() []reason.Fix {
	switch {
	case a.set.Rejected != nil:
	case a.stuck != nil:
		return append(a.forNodes(), a.forPools()...)
	case a.set.Refusal != nil && !a.set.IsImplied():
		// raiseQuota covers claims and rollouts too.
		return slices.DeleteFunc(a.End.Chain.Fixes(a.set.NewPod(a.set.Template, a.set.Current), a.set.Unplaced()), func(f reason.Fix) bool {
			return len(f.Edits) == 1 && f.Edits[0].Kind == reason.KindResourceQuota
		})
	case a.set.Daemon != nil && a.set.Desired == 0:
		return a.forIdleDaemon()
	}
	return nil
}

func (a *adviser) forNodes() []reason.Fix {
	pod, cluster := a.stuck.Object(), a.End.WithoutLaunched(a.stuck).Cluster
	// A new template ends the anti-affinity of the other replicas too.
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, p := range a.set.Pods() {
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
	planner := a.End.Planner()
	if planner == nil || !controller.MayBuyFor(a.stuck) || a.set.NoNewNode != nil && a.set.NoNewNode.Verdict() == reason.Unknown {
		return nil
	}
	return planner.Fixes(a.stuck.Object())
}

// forIdleDaemon is for a DaemonSet that has no node. A looser selector would run it where it is not wanted.
func (a *adviser) forIdleDaemon() []reason.Fix {
	pod, err := controller.NextPod(a.End.Fork(), a.ID)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(a.End.Cluster.Fixes(pod), func(f reason.Fix) bool {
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

func (a *adviser) nodesUsed(s *store.Store) int {
	nodes := map[string]bool{}
	for _, p := range s.Set(a.ID).Pods() {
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
		case e.Kind != reason.KindPod:
			err = editObject(s, *e, f)
		case a.stuck != nil && a.stuck.Pin != "" && touches(*e, "/spec/affinity/nodeAffinity"):
			err = errNoFix // The pod would leave the node that it is for.
		case a.set.IsImplied() || a.ID.GroupKind == workload.Pod && a.set.Live:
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

func editObject(s *store.Store, e reason.Edit, f *Fix) error {
	var o api.Object
	for _, kind := range store.Kinds(nil) {
		if kind.Kind == e.Kind {
			o = s.Object(api.Key{GroupKind: kind, Namespace: e.Namespace, Name: e.Name})
		}
	}
	if o == nil || e.Kind == reason.KindNode && s.IsLaunched(e.Name) {
		return errNoFix
	}
	edited := &unstructured.Unstructured{}
	if err := patch.Replay(o, e.Patch, edited); err != nil {
		return err
	}
	f.Live = f.Live && s.IsLive(o)
	return s.Replace(edited)
}

func (a *adviser) editTemplate(s *store.Store, e *reason.Edit, f *Fix) (err error) {
	w := *s.Set(a.ID).Workload
	w.Template = &corev1.PodTemplateSpec{}
	if err := patch.Replay(a.set.Template, e.Patch, w.Template); err != nil {
		return err
	}
	// The template is judged as a new one: that a stored one cannot change goes in the note.
	if e.Patch, err = patch.Diff(a.set.Template, w.Template); err != nil || len(e.Patch) == 0 || len(w.Validate(nil)) > 0 {
		return errors.Join(err, errNoFix)
	}
	for i := range e.Patch {
		e.Patch[i].Path = w.TemplatePath + e.Patch[i].Path
	}
	e.Kind, e.Namespace, e.Name = w.Kind, w.Namespace, w.Name
	if f.Live = f.Live && a.isLive(); w.GroupKind == workload.Job && a.set.Live {
		f.Live, f.Note = false, "A live Job's template is fixed; change its manifest and create it again."
	}
	// Only a Deployment and a DaemonSet replace a pod that waits.
	if w.Strategy.Type == workload.OnDelete || w.GroupKind == workload.StatefulSet {
		for _, p := range s.Set(a.ID).Pods() {
			if p.Node != "" {
				continue
			}
			if s.Delete(p); p.Dumped && w.GroupKind != workload.Job {
				f.Delete = append(f.Delete, p.Name)
			}
		}
	}
	s.Update(&w)
	return nil
}

// editStoredPods is for pods whose template was not given. Each that waits gets the edit.
func (a *adviser) editStoredPods(s *store.Store, e *reason.Edit, f *Fix) error {
	for _, p := range s.Set(a.ID).Pods() {
		if p.Node != "" {
			continue
		}
		edited := *p
		edited.Admitted = &corev1.Pod{}
		if err := patch.Replay(p.Admitted, e.Patch, edited.Admitted); err != nil {
			return err
		}
		s.Delete(p)
		if _, err := s.Chain.Ranges(p.Namespace).Admit(edited.Admitted); err != nil {
			return err
		}
		if err := s.Chain.CheckQuota(edited.Admitted); err != nil {
			return err
		}
		s.Restore(&edited)
	}
	switch {
	case a.set.IsImplied():
		f.Live, f.Note = false, "Make this change in the template behind "+a.set.Controller.Kind+" "+a.set.Controller.Name+"."
	case !onlyTolerates(*e):
		f.Live, f.Note = false, "A live pod takes only new tolerations; change its manifest and create it again."
	}
	return nil
}

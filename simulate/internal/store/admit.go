package store

import (
	"cmp"
	"context"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/server/fields"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate/internal/dryrun"
	"github.com/kubematch/kubematch/simulate/internal/manifest"
	"github.com/kubematch/kubematch/simulate/internal/workload"
)

// request is one manifest on its way to the API server.
type request struct {
	manifest object.Object
	// live is what it updates, if anything, and Merged what the server is sent.
	live Entry
	manifest.Merged
	// generated says that it has no name of its own, and replaces that a live object was deleted to make way for it.
	generated, replaces bool
}

// answer is what the server makes of a request.
type answer struct {
	stored     object.Object
	rejection  *Rejection
	notChecked []reason.Reason
	// exists says that the quotas have counted the object, though the store lacks it.
	exists bool
}

// admit takes the real server's word, where that can be had and still holds, and else goes by the chain.
func (a *applier) admit(ctx context.Context, r request) answer {
	s, key := a.store, manifest.KeyOf(r.manifest)
	// A new pod only has to be readable. It is admitted when its turn comes, as others may have gone by then.
	if r.live.Object == nil && r.Object.GetObjectKind().GroupVersionKind() == kinds.Preferred(kinds.Pod) {
		if found := s.checkFields(r.Object); len(found.Unknown) == 0 {
			return answer{stored: r.Object, notChecked: found.NotChecked}
		}
	}
	own := s.admitByChain(r)
	switch reply := a.ask(ctx, r); {
	case reply.Stored != nil:
		return s.asStored(r, reply.Stored)
	case reply.Refusal == nil, s.mayMislead(key, reply.Refusal):
		own.notChecked = append(own.notChecked, reply.NotChecked...)
		return own
	default:
		refused := cmp.Or(own.rejection, &Rejection{Refusal: Refusal{Objects: []runtime.Object{r.Object}}})
		refused.Err, refused.NotChecked = ServerRefusal(reply.Refusal, refused.Err), nil
		return answer{rejection: refused}
	}
}

func (s *Store) admitByChain(r request) answer {
	key := manifest.KeyOf(r.manifest)
	a := answer{stored: r.Object}
	var result admission.Result
	switch w := s.Workloads.Get(workload.ID{Key: key}); {
	case r.live.Object != nil:
		result = s.Chain.CheckUpdate(r.live.Object, r.Object)
	case w != nil && w.IsImplied():
		result, a.exists = s.Chain.CheckUpdate(r.Object, r.Object), true // Its pods show that it exists.
	default:
		result = s.Chain.Check(r.Object)
	}
	isRead := s.reads(key.GroupKind)
	// Of a kind that it reads, the store checks the fields itself.
	a.notChecked = slices.DeleteFunc(result.NotChecked(), func(why reason.Reason) bool { return isRead && why.Field == "kind" })
	a.notChecked = append(a.notChecked, s.NotListed(key.Namespace, append(slices.Clip(PolicyKinds), kinds.ResourceQuota)...)...)
	if result.Err() == nil {
		return a
	}
	a.rejection = &Rejection{Refusal: Refusal{Err: result.Err(), Objects: []runtime.Object{r.Object}}, Fixes: result.Fixes}
	switch {
	case result.Verdict() != reason.No:
		a.rejection.NotChecked = a.notChecked
	case !isRead && !s.IsComplete(key.GroupKind) && IsOverQuota(result.Err()) && s.hasDumpedQuota(key.Namespace):
		a.rejection.NotChecked = []reason.Reason{workload.ID{Key: key}.Doubt("", "whether "+key.String()+" exists, and so is counted already")}
	}
	return a
}

func (s *Store) reads(kind schema.GroupKind) bool {
	return s.Table.Reads(kind) || kind.Kind == kinds.PodGroup.Kind || kind == kinds.PodDisruptionBudget || kind == kinds.HorizontalPodAutoscaler ||
		slices.Contains(admissionKinds, kind) || slices.Contains(schedulerKinds, kind) || slices.Contains(karpenterKinds, kind)
}

func (s *Store) hasDumpedQuota(namespace string) bool {
	return len(s.DumpedChain.Quotas(namespace)) > 0
}

// ask leaves out the server where this change has altered what it would go by.
func (a *applier) ask(ctx context.Context, r request) dryrun.Reply {
	key := manifest.KeyOf(r.manifest)
	info, _ := kinds.Lookup(key.GroupKind)
	switch changes := &a.store.Changes; {
	case r.replaces, changes.Has(key.Namespace, PolicyKinds...), !info.BuiltIn && changes.Has("", kinds.CustomResourceDefinition):
		return dryrun.Reply{}
	case r.ByHelm, object.Stored(r.manifest):
		return a.server.Ask(ctx, dryrun.Update, r.Object)
	case r.generated:
		return a.server.Ask(ctx, dryrun.Create, r.manifest)
	}
	return a.server.Ask(ctx, dryrun.Apply, r.manifest)
}

// mayMislead reports whether a refusal may be for want of something that the same change brings.
func (s *Store) mayMislead(key object.Key, refusal *apierrors.StatusError) bool {
	if dryrun.IsOverQuota(refusal.Error()) {
		return s.Changes.Has(key.Namespace, kinds.ResourceQuota)
	}
	// A binding's role may come with it.
	return key.Group == rbacv1.GroupName && apierrors.IsNotFound(refusal) && s.Objects.Get(object.Key{GroupKind: kinds.Namespace, Name: key.Namespace}) != nil
}

// asStored is the answer for an object that the server has accepted alone. The others of the change may
// use up its quota.
func (s *Store) asStored(r request, stored *unstructured.Unstructured) answer {
	key := manifest.KeyOf(r.manifest)
	a := answer{stored: r.Object, exists: stored.GetResourceVersion() != ""}
	// Of any other kind the reply is not kept, as it may hold a stored Secret's data.
	if s.reads(key.GroupKind) && manifest.KeyOf(stored) == key {
		a.stored = stored
	}
	if s.Table.Reads(key.GroupKind) {
		a.notChecked = s.UnreadFields(a.stored)
	}
	if a.exists || r.live.Object != nil {
		return a
	}
	if err := s.Chain.CheckQuota(a.stored); err != nil {
		a.rejection = &Rejection{Refusal: Refusal{Err: err, Objects: []runtime.Object{a.stored}}}
	}
	return a
}

// checkFields looks at the fields of an object of a built-in kind.
func (c *Config) checkFields(o object.Object) fields.Findings {
	like := fields.New(o.GetObjectKind().GroupVersionKind())
	content, err := object.Content(o)
	if like == nil || err != nil {
		return fields.Findings{}
	}
	return fields.Check(content, like, nil, c.Release)
}

// UnreadFields names the fields of an object that the server has accepted, and that no rule of ours has looked at.
func (c *Config) UnreadFields(stored object.Object) []reason.Reason {
	found := c.checkFields(stored)
	for _, u := range found.Unknown {
		found.NotChecked = append(found.NotChecked, reason.Reason{Code: reason.NotChecked, Field: u.Path, Subject: "the field " + u.Path})
	}
	return found.NotChecked
}

// IsOverQuota reports whether the chain's refusal is that of a full quota.
func IsOverQuota(refusal error) bool {
	return slices.ContainsFunc(reason.Of(refusal), func(r reason.Reason) bool { return r.Code == reason.QuotaExceeded })
}

// Explains reports whether the chain's refusal, which may be nil, is of the same sort as the real server's.
func Explains(own error, reply *apierrors.StatusError) bool {
	return own != nil && IsOverQuota(own) == dryrun.IsOverQuota(reply.Error())
}

// ServerRefusal returns the real server's refusal, with the typed reasons of the chain's if that explains it.
func ServerRefusal(reply *apierrors.StatusError, own error) error {
	if Explains(own, reply) {
		return limits.NewRefusal(reply, reason.Of(own)...)
	}
	return limits.NewRefusal(reply, reason.Reason{Code: reason.ServerRefused, Want: reply.Error()})
}

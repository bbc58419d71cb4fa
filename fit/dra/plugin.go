package dra

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubematch/kubematch/device"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer/taintrule"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

var (
	_ framework.PodReader        = (*plugin)(nil)
	_ framework.ObjectIndexer    = (*plugin)(nil)
	_ framework.Selective        = (*plugin)(nil)
	_ framework.Reserver         = (*plugin)(nil)
	_ framework.ResourceProvider = (*plugin)(nil)
	_ framework.Scorer           = (*plugin)(nil)
	_ framework.SetFilter        = (*filter)(nil)
	_ framework.Limiter          = localFilter{}
)

// plugin holds the objects of one cluster. Each is compiled when a question first needs it, since
// most claims are allocated, and most slices are replaced, before any does.
type plugin struct {
	classes   cow.Map[string, *class]
	claims    cow.Map[types.NamespacedName, *claim]
	templates cow.Map[types.NamespacedName, *claim]
	pools     pools

	// These are by claim: see reserve.go.
	uses   cow.Map[types.NamespacedName, use]
	unseen cow.Map[types.NamespacedName, struct{}]
}

type class struct {
	name     string
	created  time.Time
	resource corev1.ResourceName // the extended resource that it serves, if any
	compiled func() device.Class
}

func (p *plugin) Fork() framework.Plugin {
	return &plugin{
		classes: p.classes.Fork(), claims: p.claims.Fork(), templates: p.templates.Fork(), pools: p.pools.fork(),
		uses: p.uses.Fork(), unseen: p.unseen.Fork(),
	}
}

func (*plugin) Kinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.DeviceClass, kinds.ResourceSlice, kinds.ResourceClaim, kinds.ResourceClaimTemplate, kinds.DeviceTaintRule}
}

func (p *plugin) Set(kind schema.GroupKind, given runtime.Object) error {
	if version := given.GetObjectKind().GroupVersionKind().Version; version == "v1beta1" && kind != kinds.DeviceClass {
		return fmt.Errorf("%s/v1beta1 lays a %s out differently: give it as v1", kind.Group, kind.Kind)
	}
	switch kind {
	case kinds.DeviceClass:
		return object.With(given, func(c *resourcev1.DeviceClass) { p.setClass(c.DeepCopy()) })
	case kinds.ResourceSlice:
		return object.With(given, func(s *resourcev1.ResourceSlice) { p.pools.setSlice(s.DeepCopy()) })
	case kinds.ResourceClaim:
		return object.With(given, func(c *resourcev1.ResourceClaim) {
			p.setClaim(object.Name(c.Namespace, c.Name), newClaim(c.DeepCopy()))
		})
	case kinds.ResourceClaimTemplate:
		return object.With(given, func(t *resourcev1.ResourceClaimTemplate) {
			t = t.DeepCopy()
			p.templates.Set(object.Name(t.Namespace, t.Name), newClaim(&resourcev1.ResourceClaim{ObjectMeta: t.ObjectMeta, Spec: t.Spec.Spec}))
		})
	default:
		rule, err := taintrule.Of(given)
		if err == nil {
			p.pools.setRule(rule.Name, &rule)
		}
		return err
	}
}

func (p *plugin) Delete(kind schema.GroupKind, namespace, name string) {
	switch kind {
	case kinds.DeviceClass:
		p.classes.Delete(name)
	case kinds.ResourceSlice:
		p.pools.deleteSlice(name)
	case kinds.ResourceClaim:
		p.setClaim(object.Name(namespace, name), nil)
	case kinds.ResourceClaimTemplate:
		p.templates.Delete(object.Name(namespace, name))
	default:
		p.pools.setRule(name, nil)
	}
}

func (p *plugin) setClass(c *resourcev1.DeviceClass) {
	stored := &class{name: c.Name, created: c.CreationTimestamp.Time, compiled: sync.OnceValue(func() device.Class { return device.CompileClass(c) })}
	if name := c.Spec.ExtendedResourceName; name != nil {
		stored.resource = corev1.ResourceName(*name)
	}
	p.classes.Set(c.Name, stored)
}

func (p *plugin) AppendKey(key []byte, pod *corev1.Pod) []byte {
	key = framework.AppendMessages(key, pod.Spec.ResourceClaims)
	key = framework.AppendMessages(key, pod.Status.ResourceClaimStatuses)
	key = framework.AppendMessage(key, pod.Status.ExtendedResourceClaimStatus)
	for _, entry := range pod.Spec.ResourceClaims {
		// Only to its owner, or to a pod that it is reserved for, may a claim look different.
		name, generated := claimName(pod, entry)
		if c := p.claims.Get(object.Name(pod.Namespace, name)); c != nil && (generated || c.isReservedFor(pod)) {
			key = framework.AppendText(key, string(pod.UID))
		}
	}
	return key
}

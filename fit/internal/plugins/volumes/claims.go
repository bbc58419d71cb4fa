package volumes

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/podspec"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
	"github.com/kubematch/kubematch/volume"
)

// storageKeeper keeps the store that the four volume plugins read. It is a part of volumeBinding.
type storageKeeper struct{ store storage.Store }

func mountsOf(p *framework.PodInfo) *storage.Mounts { return framework.PodData[*storage.Mounts](p) }

func (k *storageKeeper) Storage() *storage.Store { return &k.store }

func (*storageKeeper) Kinds() []schema.GroupKind { return storage.Kinds() }

func (k *storageKeeper) Set(kind schema.GroupKind, object runtime.Object) error {
	return k.store.Set(kind, object)
}

func (k *storageKeeper) Delete(kind schema.GroupKind, namespace, name string) {
	k.store.Delete(kind, namespace, name)
}

func (*storageKeeper) ReadPod(pod *corev1.Pod) any {
	if mounts := storage.MountsOf(pod); mounts != nil {
		return mounts
	}
	return nil
}

func (k *storageKeeper) IndexNode(n *framework.NodeInfo, present bool) {
	k.store.PutNode(n.Name, n.Slot, present)
}

func (k *storageKeeper) IndexPod(p *framework.PodInfo, _ *framework.NodeInfo, present bool) {
	if mounts := mountsOf(p); mounts != nil && !p.Nominated {
		k.store.PutMounts(mounts, present)
	}
}

// AppendKey serves all four plugins.
func (*storageKeeper) AppendKey(key []byte, pod *corev1.Pod) []byte {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if storage.Matters(v) {
			key = framework.AppendMessage(key, &v.VolumeSource)
		}
		if v.Ephemeral != nil {
			key = framework.AppendText(key, pod.Name, string(pod.UID), v.Name)
		}
	}
	return key
}

// podVolumes is the claims of a cycle's pod, looked up once for the four plugins.
type podVolumes struct {
	store  *storage.Store
	claims []podClaim // in the order of spec.volumes
	inline bool       // whether it also has a disk that is no claim
	room   [4]podClaim
}

// podClaim is one volume of the pod that uses a claim. Claim is nil if that was not set.
type podClaim struct {
	*storage.Claim
	name      string
	index     int
	ephemeral bool
}

// volumesOf returns nil for a pod with no volume that matters.
func volumesOf(c *framework.Cycle) *podVolumes {
	volumes, first := c.Pod.Spec.Volumes, 0
	for first < len(volumes) && !storage.Matters(&volumes[first]) {
		first++
	}
	if first == len(volumes) {
		return nil
	}
	p := framework.NewCycleState[podVolumes](c)
	if p.store != nil {
		return p
	}
	p.store, p.claims = &framework.PluginOf[*volumeBinding](c.State).store, p.room[:0]
	for i := first; i < len(volumes); i++ {
		v := &volumes[i]
		name, ok := volume.ClaimName(c.Pod, v)
		if !ok {
			p.inline = p.inline || storage.Matters(v)
			continue
		}
		p.claims = append(p.claims, podClaim{p.store.ClaimOf(c.Pod, v, podspec.Admitted(c.Pod)), name, i, v.PersistentVolumeClaim == nil})
	}
	return p
}

// notSet says that the answer leaves out what some objects would decide.
func (p *podVolumes) notSet(what string) reason.Reason {
	r := reason.Reason{Code: reason.NotChecked, Field: "spec.volumes", Subject: what}
	if p.store.Unused() {
		r.Subject = "the zones, binding and attach limits of volumes"
	}
	return r
}

func volumeField(index int) string { return fmt.Sprintf("spec.volumes[%d]", index) }

// because returns a reason that is about the claim.
func (p *podClaim) because(code reason.Code, want, found string) reason.Reason {
	return reason.Reason{Code: code, Field: volumeField(p.index), Subject: p.name, Want: want, Found: found}
}

// rejectFor refuses the whole pod, with the scheduler's text.
func rejectFor(c *framework.Cycle, why reason.Reason, format string, names ...any) {
	c.Reject(&framework.Status{Code: why.Code, Text: fmt.Sprintf(format, names...)}, why)
}

// rejectMissing refuses the pod for a claim that does not exist.
func (p *podClaim) rejectMissing(c *framework.Cycle) {
	format := "persistentvolumeclaim %q not found"
	if p.ephemeral {
		format = "waiting for ephemeral volume controller to create the persistentvolumeclaim %q"
	}
	rejectFor(c, p.because(reason.ClaimMissing, "", ""), format, p.name)
}

// keepAllowed removes from b the nodes that a volume or a class does not allow.
func keepAllowed(c *framework.Cycle, b postings.Bits, allowed storage.Nodes) {
	switch len(allowed) {
	case 0:
	case 1:
		c.KeepMatching(b, allowed[0])
	default:
		c.KeepMatchingAny(b, allowed)
	}
}

// labelsOn prints those of a node's labels that have one of the keys.
func labelsOn(labels map[string]string, keys []string) string {
	compared := map[string]string{}
	for key, value := range labels {
		if slices.Contains(keys, key) {
			compared[key] = value
		}
	}
	return selector.FromMap(compared).String()
}

package volumes

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/selector"
)

// storageKeeper keeps the store that the four volume plugins read. It is a part of volumeBinding.
type storageKeeper struct{ storage.Store }

func mountsOf(p *framework.PodInfo) *storage.Mounts { return framework.PodData[*storage.Mounts](p) }

func (k *storageKeeper) Storage() *storage.Store { return &k.Store }

func (*storageKeeper) ReadPod(pod *corev1.Pod) any {
	if mounts := storage.MountsOf(pod); mounts != nil {
		return mounts
	}
	return nil
}

func (k *storageKeeper) IndexNode(n *framework.NodeInfo, present bool) {
	k.PutNode(n.Name, n.Slot, present)
}

func (k *storageKeeper) IndexPod(p *framework.PodInfo, _ *framework.NodeInfo, present bool) {
	if mounts := mountsOf(p); mounts != nil && !p.Nominated {
		k.PutMounts(mounts, present)
	}
	for _, claim := range framework.Reserved[[]*storage.Claim](p) {
		k.PutAssumed(claim, present)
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
	claims []storage.PodClaim // in the order of spec.volumes
	inline bool               // whether it also has a disk that is no claim
	room   [4]storage.PodClaim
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
	p.store, p.claims = &framework.PluginOf[*volumeBinding](c).Store, p.room[:0]
	for i := first; i < len(volumes); i++ {
		if claim, ok := p.store.Judge(c.Pod, i); ok {
			p.claims = append(p.claims, claim)
		} else {
			p.inline = p.inline || storage.Matters(&volumes[i])
		}
	}
	return p
}

// rejectFor refuses the whole pod, with the scheduler's text.
func rejectFor(c *framework.Cycle, why reason.Reason, format string, names ...any) {
	c.Reject(&framework.Status{Code: why.Code, Text: fmt.Sprintf(format, names...)}, why)
}

// rejectFlawed refuses the pod for a claim that is missing, lost, going or not its own.
func (p *podVolumes) rejectFlawed(c *framework.Cycle, claim *storage.PodClaim) {
	switch why := p.store.Why(claim); {
	case claim.Flaw == storage.Missing && claim.Ephemeral:
		rejectFor(c, why, "waiting for ephemeral volume controller to create the persistentvolumeclaim %q", claim.Name)
	case claim.Flaw == storage.Missing:
		rejectFor(c, why, "persistentvolumeclaim %q not found", claim.Name)
	case claim.Flaw == storage.Lost:
		rejectFor(c, why, "persistentvolumeclaim %q bound to non-existent persistentvolume %q", claim.Name, claim.Object.Spec.VolumeName)
	case claim.Flaw == storage.Terminating:
		rejectFor(c, why, "persistentvolumeclaim %q is being deleted", claim.Name)
	case claim.Flaw == storage.NotOwned:
		rejectFor(c, why, "PVC %[1]s/%[2]s was not created for pod %[1]s/%[3]s (pod is not owner)", c.Namespace, claim.Name, c.Pod.Name)
	}
}

// keepAllowed removes from b the nodes that a volume or a class does not allow.
func keepAllowed(c *framework.Cycle, b postings.Bits, allowed storage.Nodes) {
	if len(allowed) > 0 {
		c.KeepAny(b, len(allowed), func(b postings.Bits, i int) { c.KeepMatching(b, allowed[i]) })
	}
}

// labelsOn prints those of a node's labels that have one of the keys.
func labelsOn(labels map[string]string, keys []string) string {
	compared := map[string]string{}
	for _, key := range keys {
		if value, has := labels[key]; has {
			compared[key] = value
		}
	}
	return selector.FromMap(compared).String()
}

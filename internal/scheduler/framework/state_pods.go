package framework

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/demand"
	"github.com/kubematch/kubematch/internal/pod/podspec"
)

// SetPod adds or replaces a pod, or removes it if it takes up nothing.
func (s *State) SetPod(pod *corev1.Pod, level newer.PodLevelStatus) {
	if pod.GenerateName != "" {
		pod = s.named(pod)
	}
	s.putPod(pod, level, nil)
}

// putPod lets a pod keep what it had reserved on its node, if taken is nil.
func (s *State) putPod(pod *corev1.Pod, level newer.PodLevelStatus, taken reservations) {
	if pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" || podspec.Finished(pod) {
		s.DeletePod(pod.Namespace, pod.Name)
		return
	}
	old := s.pods.Get(object.Name(pod.Namespace, pod.Name))
	if taken == nil && old != nil && old.NodeName == pod.Spec.NodeName {
		taken = PodData[reservations](old)
	}
	read := s.readPod(pod, level, cmp.Or(old, &noPod))
	if len(taken) > 0 {
		read.data = append(read.data, taken)
	}
	if old != nil && old != s.lifted && read.equal(old) {
		return
	}
	p := read
	p.slot = s.SlotOf(&p)
	// The very same strings compare faster, and are kept once.
	if p.slot != NoSlot {
		p.NodeName = s.Names.At(p.slot)
	}
	if p.Name.Namespace != "" {
		p.Name.Namespace = p.Labels.Namespace()
	}
	s.groups.Edit(p.Group).members++
	s.pods.Set(object.Name(p.Name.Namespace, p.Name.Name), &p)
	s.replace(old, &p)
	if old != nil {
		s.leaveGroup(old)
	}
}

var noPod = PodInfo{slot: NoSlot}

// readPod takes over from the stored pod what has not changed, which is quicker than looking it up.
func (s *State) readPod(pod *corev1.Pod, level newer.PodLevelStatus, stored *PodInfo) PodInfo {
	p := PodInfo{podFields: fieldsOf(pod), Demand: demand.Running(pod, s.releaseOf(level), level), slot: stored.slot}
	p.rules = s.encoder.encode(&podspec.WithFinalSelectors(pod).Spec, stored.rules)
	if p.Terminating == stored.Terminating && stored.Labels.Equal(p.Namespace(), pod.Labels) {
		p.Labels, p.Group = stored.Labels, stored.Group
	} else {
		s.findGroup(&p, pod.Labels)
	}
	for _, i := range s.podReaders {
		if data := s.plugins[i].(PodReader).ReadPod(pod); data != nil {
			p.data = append(p.data, data)
		}
	}
	return p
}

// named returns a pod that has no name with one of its own, as the API server would. No real name has a #.
func (s *State) named(pod *corev1.Pod) *corev1.Pod {
	if pod.Name != "" {
		return pod
	}
	s.generated++
	named := *pod
	named.Name = pod.GenerateName + "#" + strconv.Itoa(s.generated)
	return &named
}

// DeletePod removes a pod, if it is there.
func (s *State) DeletePod(namespace, name string) {
	at, found := s.pods.Index(object.Name(namespace, name))
	if !found {
		return
	}
	old := *s.pods.RefAt(at)
	s.pods.DeleteAt(at)
	s.replace(old, nil)
	s.leaveGroup(old)
}

// Lift takes one pod off its node, and puts back the one that was lifted before. p may be nil.
func (s *State) Lift(p *PodInfo) {
	back := s.lifted
	s.lifted = nil
	s.replace(p, back)
	s.lifted = p
}

// replace takes one pod off its node and puts another on its own. Either may be nil. The plugins are
// told afterwards, so that an update which leaves the load as it was moves nothing in their indexes.
func (s *State) replace(old, p *PodInfo) {
	if old == s.lifted {
		old, s.lifted = nil, nil
	}
	if old != nil {
		s.editHost(old).change(old, -1)
	}
	if p != nil {
		s.editHost(p).change(p, 1)
	}
	if old != nil {
		s.indexPod(old, false)
	}
	if p != nil {
		s.indexPod(p, true)
	}
}

func (s *State) editHost(p *PodInfo) *NodeInfo {
	if slot := s.SlotOf(p); slot != NoSlot {
		return s.nodes.Edit(slot).unshare()
	}
	n := s.absent.Edit(p.NodeName)
	n.Name, n.Slot = p.NodeName, NoSlot
	return n.unshare()
}

func (s *State) indexPod(p *PodInfo, present bool) {
	n := s.editHost(p)
	if !p.Nominated {
		s.countBound(p, n.Slot, present)
	}
	for _, i := range s.podIndexers {
		s.plugins[i].(PodIndexer).IndexPod(p, n, present)
	}
	switch {
	case n.Slot == NoSlot && len(n.Pods)+len(n.Nominees) == 0:
		s.absent.Delete(n.Name)
	case n.Slot != NoSlot && p.Nominated:
		s.withNominees.Put(n.Slot, len(n.Nominees) > 0)
	}
}

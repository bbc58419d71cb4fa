package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/reason"
)

// NotChecked returns the reason for something that an answer leaves out.
func NotChecked(field, subject string) reason.Reason {
	return reason.Reason{Code: reason.NotChecked, Field: field, Subject: subject}
}

// UncheckedTopology lists the rules about other pods, which need a cluster.
func UncheckedTopology(spec *corev1.PodSpec) (reasons []reason.Reason) {
	if slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }) {
		reasons = append(reasons, NotChecked(spreadField, "topology spread"))
	}
	a := spec.Affinity
	if a != nil && a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		reasons = append(reasons, NotChecked(PodAffinityField, "pod affinity"))
	}
	if a != nil && a.PodAntiAffinity != nil && len(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		reasons = append(reasons, NotChecked(podAntiAffinityField, "pod anti-affinity"))
	}
	return reasons
}

// Unchecked lists what the pool's answer to a pod's requirements leaves out, such as a label that
// every node has, but the catalog does not know.
func (p *Pool) Unchecked(requirements []Requirement) []reason.Reason {
	reasons := p.uncheckedTypes(requirements)
	for i := range requirements {
		if r := &requirements[i]; slices.Contains(CommonLabels, r.Key) && p.own[r.Key].Complement && !p.NoCatalog {
			reasons = append(reasons, labelNotChecked(r))
		}
	}
	return reasons
}

// uncheckedTypes lists the ways in which the pool's real types may differ from those of its catalog.
func (p *Pool) uncheckedTypes(requirements []Requirement) []reason.Reason {
	reasons := slices.Clone(p.NotChecked)
	if p.NoCatalog && len(reasons) == 0 {
		reasons = append(reasons, NotChecked("", "whether any instance type suits the pod, as there is no catalog"))
	}
	for _, list := range [][]Requirement{p.Written(), requirements} {
		for i := range list {
			if r := &list[i]; p.Index.Unknown(&r.Clause) {
				reasons = append(reasons, labelNotChecked(r))
			}
		}
	}
	return reasons
}

func labelNotChecked(r *Requirement) reason.Reason {
	return NotChecked(r.Field(), "the label "+r.Key+", which the catalog lacks")
}

// podENI is what a pod with security groups requests. AWS publishes in no reply how much a type has.
const podENI corev1.ResourceName = "vpc.amazonaws.com/pod-eni"

// uncheckedSize doubts a refusal for want of a resource that the catalog may have wrong.
func (p *Pool) uncheckedSize(d *Diagnosis) []reason.Reason {
	switch {
	case d.NearMiss == nil:
	case d.NearMiss.Resource == corev1.ResourceEphemeralStorage && p.ClassMissing:
		return []reason.Reason{NotChecked(ClassField, "the size of the nodes' disks, as the "+p.NodeClass.Kind+" "+p.NodeClass.Name+" is not given")}
	case d.NearMiss.Resource == podENI && p.Index.Provider() == machines.AWS && p.Index.Column(podENI) == nil:
		return []reason.Reason{NotChecked(containersField, "which types have "+string(podENI)+", as the catalog does not say")}
	}
	return nil
}

// UncheckedPods says so if the cluster's pods would keep a pod off the option's cheapest node, by their
// anti-affinity or their hold on a claim. Only a plan looks for another.
func (p *Provisioner) UncheckedPods(pod *corev1.Pod, o *Option) []reason.Reason {
	if p.State.Names.Len() == 0 || o.Pool.NoCatalog {
		return nil
	}
	cluster := p.Cluster()
	cluster.SetNode(o.Node(newNodeName, o.Types.Cheapest()))
	result := cluster.CheckOn(pod, newNodeName)
	if result.Count() == 0 {
		return []reason.Reason{NotChecked("", "the cluster's pods, which keep this one off the cheapest new node")}
	}
	return slices.DeleteFunc(result.NotChecked(), func(r reason.Reason) bool { return r.Field == volumesField })
}

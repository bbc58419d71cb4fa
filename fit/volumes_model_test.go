package fit_test

import (
	"maps"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/affinity"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/internal/api/intree"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

// storageModel runs the four volume rules node by node on lists, with the functions of package volume.
type storageModel struct{ sample.StorageScene }

func named[T metav1.Object](objects []T, name string) (found T) {
	if at := slices.IndexFunc(objects, func(o T) bool { return o.GetName() == name }); at >= 0 {
		return objects[at]
	}
	return found
}

func claimNames(pod *corev1.Pod) (names []string) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			names = append(names, v.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

func (m storageModel) feasible(pod *corev1.Pod) (nodes []string) {
	var bound, waiting []*corev1.PersistentVolumeClaim
	for _, name := range claimNames(pod) {
		switch claim := named(m.Claims, name); {
		case claim == nil, claim.Status.Phase == corev1.ClaimLost, m.isTaken(claim):
			return nil
		case volume.IsBound(claim) && named(m.Volumes, claim.Spec.VolumeName) != nil:
			bound = append(bound, claim)
		case claim.Spec.VolumeName == "" && volume.WaitsForConsumer(named(m.Classes, volume.ClassName(claim))):
			waiting = append(waiting, claim)
		default:
			return nil
		}
	}
	for _, node := range m.Nodes {
		unreachable := func(claim *corev1.PersistentVolumeClaim) bool {
			return !m.reaches(node, named(m.Volumes, claim.Spec.VolumeName))
		}
		if !slices.ContainsFunc(bound, unreachable) && m.binds(waiting, node) && m.withinLimits(pod, node) && !m.clashes(pod, node) {
			nodes = append(nodes, node.Name)
		}
	}
	return nodes
}

func (m storageModel) isTaken(claim *corev1.PersistentVolumeClaim) bool {
	return slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod) &&
		slices.ContainsFunc(m.Pods, func(p *corev1.Pod) bool { return slices.Contains(claimNames(p), claim.Name) })
}

func (m storageModel) reaches(node *corev1.Node, pv *corev1.PersistentVolume) bool {
	rules := volume.NodeRules(pv)
	if required, differs := intree.NodeAffinity(pv); differs {
		if csi := named(m.CSINodes, node.Name); csi != nil && len(csi.Annotations) > 0 {
			rules = affinity.CompileNodeSelector(required, nil)
		}
	}
	return rules.MatchesLabels(node.Labels) && volume.ZoneRules(pv).MatchesLabels(node.Labels)
}

func (m storageModel) binds(claims []*corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	free := slices.SortedFunc(slices.Values(m.Volumes), func(a, b *corev1.PersistentVolume) int { return strings.Compare(a.Name, b.Name) })
	slices.SortStableFunc(claims, func(a, b *corev1.PersistentVolumeClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	for _, claim := range claims {
		class := named(m.Classes, volume.ClassName(claim))
		ofClass := slices.DeleteFunc(slices.Clone(free), func(pv *corev1.PersistentVolume) bool { return volume.ClassOf(pv) != class.Name })
		if pv, ok := volume.Match(claim, ofClass, node); ok && claim.Annotations[volume.SelectedNode] == "" {
			free = slices.DeleteFunc(free, func(other *corev1.PersistentVolume) bool { return other == pv })
		} else if !volume.CanProvision(claim, volume.Provisioner{Class: class, Driver: named(m.Drivers, class.Provisioner), Capacities: m.Capacities}, node) {
			return false
		}
	}
	return true
}

func (m storageModel) disksOf(pod *corev1.Pod) map[volume.Attachment]bool {
	disks := map[volume.Attachment]bool{}
	for _, v := range pod.Spec.Volumes {
		disk, _ := volume.InlineAttachment(&v)
		disks[disk] = true
	}
	for _, name := range claimNames(pod) {
		claim := named(m.Claims, name)
		if claim == nil {
			continue
		}
		disk := volume.Attachment{Driver: volume.DriverName(named(m.Classes, volume.ClassName(claim))), Handle: "of " + name}
		if pv := named(m.Volumes, claim.Spec.VolumeName); pv != nil {
			disk, _ = volume.AttachmentOf(pv)
		}
		disks[disk] = true
	}
	return disks
}

func (m storageModel) withinLimits(pod *corev1.Pod, node *corev1.Node) bool {
	mounted := map[volume.Attachment]bool{}
	for _, p := range m.Pods {
		if p.Spec.NodeName == node.Name {
			maps.Copy(mounted, m.disksOf(p))
		}
	}
	inUse := maps.Clone(mounted)
	for _, a := range m.Attachments {
		if pv := named(m.Volumes, *a.Spec.Source.PersistentVolumeName); a.Spec.NodeName == node.Name && pv != nil && pv.Spec.CSI != nil {
			inUse[volume.Attachment{Driver: a.Spec.Attacher, Handle: pv.Spec.CSI.VolumeHandle}] = true
		}
	}
	counts := map[string]int{}
	for disk := range inUse {
		counts[disk.Driver]++
	}
	for disk := range m.disksOf(pod) {
		if mounted[disk] {
			continue
		}
		counts[disk.Driver]++
		if limit, limited := volume.AttachLimit(named(m.CSINodes, node.Name), disk.Driver); limited && counts[disk.Driver] > limit {
			return false
		}
	}
	return true
}

func (m storageModel) clashes(pod *corev1.Pod, node *corev1.Node) bool {
	return slices.ContainsFunc(m.Pods, func(p *corev1.Pod) bool {
		// A drawn pod's one inline disk is its last volume.
		a, b := pod.Spec.Volumes[len(pod.Spec.Volumes)-1], p.Spec.Volumes[len(p.Spec.Volumes)-1]
		switch {
		case p.Spec.NodeName != node.Name:
			return false
		case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
			return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
		case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
			return !a.GCEPersistentDisk.ReadOnly || !b.GCEPersistentDisk.ReadOnly
		case a.ISCSI != nil && b.ISCSI != nil:
			return !a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly
		case a.RBD != nil && b.RBD != nil:
			return (!a.RBD.ReadOnly || !b.RBD.ReadOnly) && slices.ContainsFunc(a.RBD.CephMonitors, func(m string) bool { return slices.Contains(b.RBD.CephMonitors, m) })
		}
		return false
	})
}

func everyObject(s *sample.StorageScene) []runtime.Object {
	all := s.StorageObjects()
	for _, node := range s.Nodes {
		all = append(all, node)
	}
	for _, pod := range s.Pods {
		all = append(all, pod)
	}
	return all
}

// smallProbe leaves cpu out of the question.
func smallProbe(r *rand.Rand, s *sample.StorageScene) *corev1.Pod {
	pod := s.Mounting(r, "probe")
	pod.Spec.Containers[0].Resources.Requests = nil
	return pod
}

// turnInto changes a cluster from one scene to another, in a drawn order.
func turnInto(t require.TestingT, r *rand.Rand, c *fit.Cluster, from, to *sample.StorageScene) {
	type id struct {
		kind            schema.GroupKind
		namespace, name string
	}
	identify := func(o runtime.Object) id {
		kind, meta, err := object.Identify(o)
		require.NoError(t, err)
		return id{kind, meta.GetNamespace(), meta.GetName()}
	}
	var steps []func()
	stays := map[id]bool{}
	for _, o := range everyObject(to) {
		stays[identify(o)] = true
		steps = append(steps, func() {
			given := o.DeepCopyObject()
			require.NoError(t, c.Set(given))
			proptest.Scramble(given)
		})
	}
	for _, o := range everyObject(from) {
		if gone := identify(o); !stays[gone] {
			steps = append(steps, func() { c.Delete(gone.kind, gone.namespace, gone.name) })
		}
	}
	for _, i := range r.Perm(len(steps)) {
		steps[i]()
	}
}

func TestVolumeRulesAgainstTheModel(t *testing.T) {
	proptest.ForAll(t, 60, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		cluster, before := world{}.buildWith(fit.Config{Complete: fit.Kinds()}), &sample.StorageScene{}
		clones := map[*fit.Cluster]*sample.StorageScene{}
		for range 3 {
			s := sample.Storage(r)
			if proptest.Chance(r, 0.3) {
				s.Doubt(r)
				s.Classes = proptest.Some(r, 5, 6, s.Classes...)
			}
			turnInto(t, r, cluster, before, &s)
			clones[cluster.Clone()], before = &s, &s
		}
		for c, s := range clones {
			r := rand.New(rand.NewSource(seed))
			for range 12 {
				pod := smallProbe(r, s)
				result := c.Check(pod)
				require.ElementsMatch(t, storageModel{*s}.feasible(pod), result.Feasible(), "%v: %v", claimNames(pod), result)
				require.Empty(t, result.NotChecked())
				for _, n := range c.Explain(pod).Nodes {
					require.Equal(t, result.Has(n.Node), n.Reasons == nil, "%s: %v", n.Node, n.Reasons)
				}
			}
		}
	})
}

// Whichever kinds the caller leaves out, a verdict that is not Unknown is that of the whole cluster.
func TestMissingStorageNeverGivesAWrongVerdict(t *testing.T) {
	decided := 0
	proptest.ForAll(t, 250, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		s := sample.Storage(r)
		missing := proptest.Some(r, 1, 2, "PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode", "CSIDriver", "CSIStorageCapacity", "VolumeAttachment")
		isMissing := func(kind schema.GroupKind) bool { return slices.Contains(missing, kind.Kind) }
		c := world{}.buildWith(fit.Config{Release: version(proptest.Pick(r, "1.34", "1.37")), Complete: slices.DeleteFunc(fit.Kinds(), isMissing)})
		for _, o := range everyObject(&s) {
			if kind, _, _ := object.Identify(o); !isMissing(kind) {
				require.NoError(t, c.Set(o))
			}
		}
		for range 10 {
			pod := smallProbe(r, &s)
			if result := c.Check(pod); result.Verdict() != reason.Unknown {
				decided++
				require.ElementsMatch(t, storageModel{s}.feasible(pod), result.Feasible(), "without %v, %v: %v", missing, claimNames(pod), result)
			}
		}
	})
	require.Greater(t, decided, 500)
}

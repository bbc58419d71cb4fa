package volumes

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/fix/advice"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/internal/scheduler/storage"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/volume"
)

// Fix lets the scheduler see a pod that names its node, and keeps the pod on that node.
func (f *waitingClaimsFilter) Fix(c *framework.Cycle, n *framework.NodeInfo, _ []framework.Failure, d *framework.FixDraft) {
	claim, status := f.bind(c, n)
	if status != statusNeedsScheduler {
		return
	}
	spec := &d.Pod.Spec
	spec.NodeName = ""
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	if nodeterm.Required(spec) == nil {
		spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	terms := nodeterm.Required(spec).NodeSelectorTerms
	for i := range terms {
		terms[i].MatchFields = append(terms[i].MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{n.Name},
		})
	}
	d.EditPod(advice.Step{Text: "ask for the node " + n.Name + " by node affinity in place of nodeName, so that the scheduler binds the claim " + claim.Name})
}

// FixObjects gives a class to the claims that name none, or one that does not exist.
func (p *volumeBinding) FixObjects(c *framework.Cycle) (fixes []framework.ObjectFix) {
	const mostClasses = 8
	claims := classlessClaims(c)
	if claims == nil {
		return nil
	}
	classes := slices.DeleteFunc(p.AllClasses(), func(class *storagev1.StorageClass) bool { return !volume.WaitsForConsumer(class) })
	var names []string
	for _, class := range classes {
		names = append(names, class.Name)
	}
	if meant, ok := spelling.Nearest(claims[0].Class, names); ok && claims[0].Class != "" {
		return []framework.ObjectFix{giveClass(claims, meant, advice.Risk{})}
	}
	if class := volume.DefaultClass(classes); class != nil {
		names = []string{class.Name}
	}
	for _, name := range names[:min(len(names), mostClasses)] {
		fixes = append(fixes, giveClass(claims, name, advice.Assuming("the storage class "+name+" suits the data")))
	}
	return fixes
}

// classlessClaims returns those that need a class and may be given one. The server lets a stored claim
// get a class, but not change it.
func classlessClaims(c *framework.Cycle) (claims []*storage.PodClaim) {
	v := volumesOf(c)
	for i := 0; v != nil && i < len(v.claims); i++ {
		claim := &v.claims[i]
		if claim.State != storage.Immediate || claim.Assumed || slices.ContainsFunc(claims, func(other *storage.PodClaim) bool { return other.Name == claim.Name }) {
			continue
		}
		if code := v.store.Why(claim).Code; code == reason.NoDefaultStorageClass || code == reason.StorageClassMissing && claim.Object.UID == "" {
			claims = append(claims, claim)
		}
	}
	return claims
}

func giveClass(claims []*storage.PodClaim, class string, risk advice.Risk) framework.ObjectFix {
	fix := framework.ObjectFix{Kind: kinds.PersistentVolumeClaim, Risk: risk}
	value, _ := json.Marshal(class) // a string always marshals
	for _, claim := range claims {
		changed := claim.Object.DeepCopy()
		changed.Spec.StorageClassName = &class
		fix.Objects = append(fix.Objects, changed)
		fix.Edits = append(fix.Edits, reason.Edit{
			Kind: reason.KindPersistentVolumeClaim, Namespace: changed.Namespace, Name: changed.Name,
			Summary: "set the storageClassName of the claim " + changed.Name + " to " + class,
			Patch:   []reason.Operation{{Op: "add", Path: "/spec/storageClassName", Value: value}},
		})
	}
	return fix
}

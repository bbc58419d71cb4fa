package volume_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/volume"
)

func storage(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

func claimOf(size string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec:       corev1.PersistentVolumeClaimSpec{Resources: corev1.VolumeResourceRequirements{Requests: storage(size)}},
	}
}

func diskIn(zone, name, size string) *corev1.PersistentVolume {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: "In", Values: []string{zone}}}}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: storage(size), NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
}

func nodeIn(zone string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"zone": zone}}}
}

func ExampleMatch() {
	volumes := []*corev1.PersistentVolume{diskIn("a", "large", "100Gi"), diskIn("a", "medium", "20Gi"), diskIn("b", "exact", "10Gi")}
	best, ok := volume.Match(claimOf("10Gi"), volumes, nodeIn("a"))
	fmt.Println(best.Name, ok)
	// Output: medium true
}

func ExampleExplain() {
	for _, why := range volume.Explain(claimOf("10Gi"), diskIn("b", "small", "5Gi"), nodeIn("a")) {
		fmt.Println(why)
	}
	// Output:
	// PersistentVolume/small lacks the size 10Gi: it has 5Gi
	// the claim data needs a node with zone in (b), but found zone=a (PersistentVolume/small)
}

func ExampleNodeRules() {
	for _, term := range volume.NodeRules(diskIn("b", "disk", "5Gi")).Required() {
		fmt.Println(term.Labels().Values("zone").List())
	}
	// Output: [b] true
}

func ExampleCanProvision() {
	class := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: "ssd"}, Provisioner: "disk.example.com",
		AllowedTopologies: []corev1.TopologySelectorTerm{{MatchLabelExpressions: []corev1.TopologySelectorLabelRequirement{{Key: "zone", Values: []string{"a"}}}}},
	}
	p := volume.Provisioner{Class: class}
	fmt.Println(volume.CanProvision(claimOf("10Gi"), p, nodeIn("a")))
	fmt.Println(volume.ExplainProvision(claimOf("10Gi"), p, nodeIn("b")))
	// Output:
	// true
	// [the claim data can be provisioned only for zone in (a), but found zone=b (StorageClass/ssd)]
}

package objects

import (
	"fmt"
	"math/rand"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const aws = "karpenter.k8s.aws/instance-"

// Nodes returns n nodes with the labels that Karpenter gives to EC2 instances.
func Nodes(n int) []*corev1.Node {
	r := rand.New(rand.NewSource(3))
	pick := func(choices ...string) string { return choices[r.Intn(len(choices))] }
	all := make([]*corev1.Node, n)
	for i := range all {
		name := fmt.Sprintf("ip-10-0-%d-%d.ec2.internal", i/256, i%256)
		category, generation, cores := pick("c", "m", "r", "t"), pick("4", "5", "6", "7"), 8<<r.Intn(4)
		size := strconv.Itoa(cores/4) + "xlarge"
		all[i] = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:           name,
			corev1.LabelOSStable:           "linux",
			corev1.LabelArchStable:         pick("amd64", "amd64", "amd64", "arm64"),
			corev1.LabelTopologyRegion:     "us-east-1",
			corev1.LabelTopologyZone:       "us-east-1" + pick("a", "b", "c"),
			corev1.LabelInstanceTypeStable: category + generation + "." + size,
			"karpenter.sh/capacity-type":   pick("spot", "on-demand"),
			"karpenter.sh/nodepool":        "general",
			aws + "category":               category,
			aws + "generation":             generation,
			aws + "family":                 category + generation,
			aws + "size":                   size,
			aws + "cpu":                    strconv.Itoa(cores),
			aws + "memory":                 strconv.Itoa(cores * 4096),
			aws + "hypervisor":             "nitro",
		}}}
	}
	return all
}

// Choosy returns a pod with a nodeSelector and a term of three expressions, which about a quarter of
// the nodes meet.
func Choosy() *corev1.Pod {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"us-east-1a", "us-east-1b"}},
		{Key: aws + "category", Operator: corev1.NodeSelectorOpNotIn, Values: []string{"t"}},
		{Key: aws + "generation", Operator: corev1.NodeSelectorOpGt, Values: []string{"4"}},
	}}
	return &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: map[string]string{corev1.LabelArchStable: "amd64"},
		Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}},
	}}
}

package taint_test

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/taint"
)

func ExampleUntolerated() {
	taints := []corev1.Taint{
		{Key: "team", Value: "db", Effect: corev1.TaintEffectNoSchedule},
		{Key: "gpu", Effect: corev1.TaintEffectNoSchedule},
	}
	tolerations := []corev1.Toleration{{Key: "team", Value: "db"}}

	if first, found := taint.Untolerated(tolerations, taints); found {
		fmt.Println("kept off by", first.ToString())
	}
	// Output: kept off by gpu:NoSchedule
}

func ExampleEvictAfter() {
	down := []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute}}

	fmt.Println(taint.EvictAfter(taint.WithDefaults(nil), down))
	fmt.Println(taint.EvictAfter(taint.ForDaemon(nil), down))
	// Output:
	// 5m0s true
	// 0s false
}

func ExampleParseEdit() {
	edit, err := taint.ParseEdit("team=db:NoSchedule", "maintenance-")
	if err != nil {
		fmt.Println(err)
		return
	}
	taints, err := edit.Apply([]corev1.Taint{{Key: "maintenance", Effect: corev1.TaintEffectNoExecute}})
	fmt.Println(len(taints), taints[0].ToString(), err)
	// Output: 1 team=db:NoSchedule <nil>
}

func ExampleTolerates() {
	sla := corev1.Taint{Key: "sla", Value: "950", Effect: corev1.TaintEffectNoSchedule}
	tolerations := []corev1.Toleration{{Key: "sla", Operator: "Gt", Value: "900"}}

	fmt.Println(taint.Tolerates(tolerations, sla), taint.Tolerates(tolerations, sla, taint.Numeric))
	// Output: false true
}

func ExampleAllUntolerated() {
	taints := []corev1.Taint{
		{Key: "spot", Effect: corev1.TaintEffectPreferNoSchedule},
		{Key: "gpu", Effect: corev1.TaintEffectNoSchedule},
		{Key: "draining", Effect: corev1.TaintEffectNoExecute},
	}
	for t := range taint.AllUntolerated([]corev1.Toleration{{Key: "gpu"}}, taints) {
		fmt.Println(t.ToString())
	}
	// Output:
	// spot:PreferNoSchedule
	// draining:NoExecute
}

func ExampleMatching() {
	tolerations := []corev1.Toleration{{Key: "spot"}, {Key: "gpu"}, {Operator: corev1.TolerationOpExists}}

	fmt.Println(taint.Matching(tolerations, corev1.Taint{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}))
	// Output: 1 true
}

func ExampleEvictAt() {
	noon := metav1.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	down := []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute, TimeAdded: &noon}}

	at, evicted := taint.EvictAt(taint.WithDefaults(nil), down)
	fmt.Println(at.Format(time.Kitchen), evicted)
	// Output: 12:05PM true
}

func ExampleSameToleration() {
	written := corev1.Toleration{Key: "team", Value: "db"}
	spelt := corev1.Toleration{Key: "team", Operator: corev1.TolerationOpEqual, Value: "db"}

	fmt.Println(written == spelt, taint.SameToleration(written, spelt))
	// Output: false true
}

func ExampleSameTolerations() {
	gpu, spot := corev1.Toleration{Key: "gpu"}, corev1.Toleration{Key: "spot"}

	fmt.Println(taint.SameTolerations([]corev1.Toleration{gpu, spot}, []corev1.Toleration{spot, gpu, spot}))
	// Output: true
}

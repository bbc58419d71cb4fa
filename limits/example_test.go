package limits_test

import (
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/limits"
)

func memory(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
}

func webPod(resources corev1.ResourceRequirements) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: resources}}},
	}
}

func containerRange(name string, item corev1.LimitRangeItem) corev1.LimitRange {
	item.Type = corev1.LimitTypeContainer
	return corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}}
}

func ExampleAdmit() {
	ranges := []corev1.LimitRange{containerRange("defaults", corev1.LimitRangeItem{DefaultRequest: memory("128Mi"), Default: memory("256Mi")})}

	admitted, err := limits.Admit(webPod(corev1.ResourceRequirements{}), ranges)
	if err != nil {
		fmt.Println(err)
		return
	}
	requests := limits.PodRequests(admitted)
	fmt.Println(requests.Memory(), limits.QOS(admitted))
	// Output: 128Mi Burstable
}

// A default limit refuses a larger request, though the range has no maximum.
func ExampleRefusal() {
	ranges := []corev1.LimitRange{containerRange("defaults", corev1.LimitRangeItem{Default: memory("512Mi")})}

	_, err := limits.Admit(webPod(corev1.ResourceRequirements{Requests: memory("1Gi")}), ranges)
	var refusal *limits.Refusal
	if errors.As(err, &refusal) {
		fmt.Println(refusal)
		fmt.Println(refusal.Violations[0].Code)
		fmt.Println(refusal.Violations[0].Source)
	}
	// Output:
	// Pod "web" is invalid: spec.containers[0].resources.requests: Invalid value: "1Gi": must be less than or equal to memory limit of 512Mi
	// RequestAboveLimit
	// request from the author, limit from the default of LimitRange defaults
}

func ExampleTrace() {
	ranges := []corev1.LimitRange{containerRange("bounds", corev1.LimitRangeItem{Min: memory("64Mi"), Max: memory("4Gi")})}

	for _, v := range limits.Trace(webPod(corev1.ResourceRequirements{}), ranges) {
		fmt.Println(v.Resource, v.Side, v.Amount.String(), "from", v.Source)
	}
	// Output:
	// memory request 4Gi from the max of LimitRange bounds
	// memory limit 4Gi from the max of LimitRange bounds
}

func ExampleRepair() {
	ranges := []corev1.LimitRange{containerRange("bounds", corev1.LimitRangeItem{Min: memory("200Mi"), Max: memory("500Mi"), MaxLimitRequestRatio: memory("2")})}

	repaired, err := limits.Repair(webPod(corev1.ResourceRequirements{Requests: memory("100Mi"), Limits: memory("600Mi")}), ranges)
	if err != nil {
		fmt.Println(err)
		return
	}
	resources := repaired.Spec.Containers[0].Resources
	fmt.Println(resources.Requests.Memory(), resources.Limits.Memory())
	// Output: 250Mi 500Mi
}

func ExampleFix() {
	ranges := []corev1.LimitRange{containerRange("bounds", corev1.LimitRangeItem{Max: memory("500Mi")})}

	fix, err := limits.Fix(webPod(corev1.ResourceRequirements{Limits: memory("1Gi")}), ranges)
	if err != nil {
		fmt.Println(err)
		return
	}
	patch, _ := json.Marshal(fix.Edits[0].Patch)
	fmt.Printf("%s\n%s\n", fix, patch)
	// Output:
	// in container app, lower the memory limit from 1Gi to 500Mi
	// [{"op":"replace","path":"/spec/containers/0/resources/limits/memory","value":"500Mi"}]
}

func ExampleLint() {
	for _, warning := range limits.Lint([]corev1.LimitRange{
		containerRange("large", corev1.LimitRangeItem{Min: memory("2Gi")}),
		containerRange("small", corev1.LimitRangeItem{Max: memory("1Gi")}),
	}) {
		fmt.Println(warning)
	}
	// Output:
	// no amount of memory can meet the Container min of 2Gi in LimitRange/large together with the Container max of 1Gi in LimitRange/small
	// the memory default is ambiguous: the server may pick a request of 1Gi from the max of LimitRange small or a request of 2Gi from the min of LimitRange large
}

func ExampleCheckQuota() {
	quotas := []corev1.ResourceQuota{{
		ObjectMeta: metav1.ObjectMeta{Name: "team"},
		Status:     corev1.ResourceQuotaStatus{Hard: memory("4Gi"), Used: memory("3Gi")},
	}}

	fmt.Println(limits.CheckQuota(webPod(corev1.ResourceRequirements{Requests: memory("2Gi")}), quotas))
	// Output: pods "web" is forbidden: exceeded quota: team, requested: memory=2Gi, used: memory=3Gi, limited: memory=4Gi
}

func ExampleQuotaCopies() {
	quota := corev1.ResourceQuota{Status: corev1.ResourceQuotaStatus{Hard: amounts("8", "8Gi"), Used: amounts("1", "3Gi")}}
	replica := webPod(corev1.ResourceRequirements{Requests: amounts("500m", "2Gi")})
	fmt.Println(limits.QuotaCopies(replica, []corev1.ResourceQuota{quota}))
	// Output: 2 memory <nil>
}

func ExampleDescribeRange() {
	bounds := containerRange("bounds", corev1.LimitRangeItem{Min: memory("64Mi"), Max: memory("4Gi")})

	fmt.Print(limits.DescribeRange(&bounds))
	// Output:
	// Type       Resource  Min   Max  Default Request  Default Limit  Max Limit/Request Ratio
	// ----       --------  ---   ---  ---------------  -------------  -----------------------
	// Container  memory    64Mi  4Gi  4Gi              4Gi            -
}

// A vertical autoscaler caps its recommendation to what the namespace allows.
func ExampleRanges_Resize() {
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	capped := containerRange("capped", corev1.LimitRangeItem{Min: cpu("50m"), Max: cpu("1")})
	pod := webPod(corev1.ResourceRequirements{Requests: cpu("100m"), Limits: cpu("200m")})

	ranges := limits.Compile(&capped) // or all that a lister returns, once for each namespace
	bounds, _ := ranges.Bounds(corev1.LimitTypeContainer)
	fmt.Println("allowed:", bounds.Min.Cpu(), "to", bounds.Max.Cpu())

	for _, recommended := range []string{"10m", "300m", "800m"} {
		resized, err := ranges.Resize(pod, map[string]corev1.ResourceList{"app": cpu(recommended)})
		if err != nil {
			fmt.Println(err)
			continue
		}
		now := resized.Spec.Containers[0].Resources
		fmt.Printf("%s becomes %s/%s, %s\n", recommended, now.Requests.Cpu(), now.Limits.Cpu(), limits.QOS(resized))
	}
	// Output:
	// allowed: 50m to 1
	// 10m becomes 50m/100m, Burstable
	// 300m becomes 300m/600m, Burstable
	// 800m becomes 500m/1, Burstable
}

func ExampleTotals() {
	pod := webPod(corev1.ResourceRequirements{Requests: memory("1Gi")})
	pod.Spec.Overhead = memory("120Mi")

	all, own := limits.Totals{}.Requests(pod), limits.Totals{SkipOverhead: true}.Requests(pod)
	fmt.Println(all.Memory(), own.Memory())
	// Output: 1144Mi 1Gi
}

func amounts(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
}

func ExampleAdd() {
	sum := limits.Add(amounts("250m", "1Gi"), amounts("1", "512Mi"))
	fmt.Println(sum.Cpu(), sum.Memory())
	// Output: 1250m 1536Mi
}

func ExampleSub() {
	free := limits.Sub(amounts("2", "4Gi"), amounts("2500m", "1Gi"))
	fmt.Println(free.Cpu(), free.Memory())
	// Output: -500m 3Gi
}

func ExampleMax() {
	peak := limits.Max(amounts("2", "1Gi"), amounts("1", "4Gi"))
	fmt.Println(peak.Cpu(), peak.Memory())
	// Output: 2 4Gi
}

func ExampleMin() {
	capped := limits.Min(amounts("8", "4Gi"), corev1.ResourceList{"cpu": resource.MustParse("2")})
	fmt.Println(capped.Cpu(), capped.Memory())
	// Output: 2 4Gi
}

func ExampleExceeds() {
	need := amounts("1", "8Gi")
	need["example.com/gpu"] = resource.MustParse("1")
	fmt.Println(limits.Exceeds(need, amounts("4", "4Gi")))
	// Output: [example.com/gpu memory]
}

func ExampleCopies() {
	written := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "app", Resources: corev1.ResourceRequirements{Limits: amounts("500m", "3Gi")}},
	}}}
	stored, err := limits.Admit(written, nil) // which makes each missing request its limit
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(limits.Copies(limits.PodRequests(stored), amounts("4", "16Gi")))
	// Output: 5 memory
}

func ExampleRanges_CheckBounds() {
	item := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Max: amounts("2", "1Gi")}
	ranges := limits.Compile(&corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{item}}})
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: corev1.PodSpec{Containers: []corev1.Container{
		{Name: "app", Resources: corev1.ResourceRequirements{Requests: amounts("3", "1Gi")}},
	}}}
	fmt.Println(ranges.CheckBounds(pod))
	// Output: pods "job" is forbidden: maximum cpu usage per Container is 2, but request is 3
}

package kubematch_test

import (
	"errors"
	"fmt"
	"log"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
)

func Example_webhook() {
	var shop corev1.Namespace
	shop.Name, shop.Labels = "shop", map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}
	chain, err := admission.New(admission.Config{Complete: admission.Kinds()}, &shop)
	if err != nil {
		log.Fatal(err)
	}

	// The handler calls this with the namespace and the template of the workload under review.
	review := func(namespace string, template corev1.PodTemplateSpec) admissionv1.AdmissionResponse {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace, pod.Name = namespace, "template"
		result := chain.Check(pod)

		var refusal *limits.Refusal
		if result.Verdict() == reason.No && errors.As(result.Err(), &refusal) {
			status := refusal.Status()
			return admissionv1.AdmissionResponse{Result: &status}
		}
		response := admissionv1.AdmissionResponse{Allowed: true}
		for _, unchecked := range result.NotChecked() {
			response.Warnings = append(response.Warnings, unchecked.String())
		}
		return response
	}

	var template corev1.PodTemplateSpec
	template.Spec.Containers = []corev1.Container{{Name: "app", Image: "web:1"}}
	fmt.Println(review("shop", template).Allowed)

	template.Spec.HostNetwork = true
	response := review("shop", template)
	fmt.Println(response.Allowed, response.Result.Code, response.Result.Message)
	// Output:
	// true
	// false 403 pods "template" is forbidden: violates PodSecurity "baseline:latest": spec.hostNetwork must be false
}

package admission_test

import (
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/limits"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

func ExampleChain_Pod() {
	chain, err := admission.New(admission.Config{Release: release.Newest()},
		decode[corev1.LimitRange]("{metadata: {name: defaults}, spec: {limits: [{type: Container, default: {memory: 512Mi}}]}}"),
		decode[nodev1.RuntimeClass]("{metadata: {name: sandbox}, overhead: {podFixed: {memory: 120Mi}}}"),
		decode[corev1.Namespace]("{metadata: {name: default, labels: {pod-security.kubernetes.io/enforce: baseline}}}"))
	if err != nil {
		panic(err)
	}
	submitted := decode[corev1.Pod]("{metadata: {name: web}, spec: {runtimeClassName: sandbox, containers: [{name: app, image: app}]}}")

	stored, err := chain.Pod(submitted)
	requests := limits.PodRequests(stored)
	fmt.Println(requests.Memory(), err)
	// Output:
	// 632Mi <nil>
}

// Each replica uses up quota for the next.
func ExampleChain_Charge() {
	chain, err := admission.New(admission.Config{}, decode[corev1.ResourceQuota]("{metadata: {name: share}, spec: {hard: {cpu: 2}}}"))
	if err != nil {
		panic(err)
	}
	replica := decode[corev1.Pod]("{metadata: {name: web}, spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 900m}}}]}}")
	for created := 0; ; created++ {
		stored, err := chain.Pod(replica)
		if err != nil {
			fmt.Println(created, reason.Of(err))
			return
		}
		chain = chain.Charge(stored)
	}
	// Output: 2 [ResourceQuota/default/share has too little cpu left: needs 900m, 200m left]
}

func ExampleChain_Claim() {
	chain, err := admission.New(admission.Config{},
		decode[storagev1.StorageClass](`{metadata: {name: gp3, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`))
	if err != nil {
		panic(err)
	}
	stored, err := chain.Claim(decode[corev1.PersistentVolumeClaim]("spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"))
	fmt.Println(*stored.Spec.StorageClassName, err)
	// Output: gp3 <nil>
}

func ExampleChain_Check() {
	chain, err := admission.New(admission.Config{})
	if err != nil {
		panic(err)
	}
	for _, spec := range []string{
		"{containers: [{name: app, image: app}]}",
		"{containers: [{name: app, image: app, imagePullPolicy: always}]}",
		"{containers: [{name: app, image: app}], serviceAccountName: build}",
	} {
		result := chain.Check(decode[corev1.Pod]("{metadata: {name: web}, spec: " + spec + "}"))
		fmt.Println(result.Verdict(), result.Fixes(), result.NotChecked())
	}
	// Output:
	// yes [] []
	// no [set spec.containers[0].imagePullPolicy to "Always"] []
	// unknown [] [not checked: the ServiceAccount build, which was not given]
}

// A controller follows an informer's events with With and Without.
func ExampleChain_Without() {
	bounds := decode[corev1.LimitRange]("{metadata: {name: small}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}")
	before, err := admission.New(admission.Config{}, bounds)
	if err != nil {
		panic(err)
	}
	after, err := before.Without(bounds)
	if err != nil {
		panic(err)
	}
	pod := decode[corev1.Pod]("{metadata: {name: web}, spec: {containers: [{name: app, image: app, resources: {limits: {cpu: 2}}}]}}")
	fmt.Println(before.Check(pod).Verdict(), after.Check(pod).Verdict())
	// Output: no yes
}

func ExampleMatch() {
	match, err := admission.CompileMatch(decode[admissionregistrationv1.MatchResources](`
resourceRules: [{operations: [CREATE, UPDATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}]}`))
	if err != nil {
		panic(err)
	}
	for _, namespace := range []string{"shop", "kube-system"} {
		fmt.Println(namespace, match.Matches(admission.Request{
			Operation: admissionregistrationv1.Create, Resource: corev1.SchemeGroupVersion.WithResource("pods"), Namespace: namespace,
		}))
	}
	// Output:
	// shop true
	// kube-system false
}

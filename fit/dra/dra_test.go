package dra_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/fit/dra"
	"github.com/kubematch/kubematch/internal/testing/devicetest"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

const extendedGPU = "example.com/gpu"

func kind(name string) schema.GroupKind {
	return schema.GroupKind{Group: resourcev1.GroupName, Kind: name}
}

func complete() fit.Config { return fit.Config{Release: release.Newest(), Complete: fit.Kinds()} }

func newCluster(t require.TestingT, config fit.Config, objects ...runtime.Object) *fit.Cluster {
	config.Extensions = []fit.Extension{dra.Extension()}
	c, err := fit.New(config)
	require.NoError(t, err)
	for _, object := range objects {
		require.NoError(t, c.Set(object))
	}
	return c
}

var large = devicetest.Cards("large", 4, "h100", "80Gi")

// fleet has a node without devices, one with two L4s, and one with four H100s.
func fleet(t *testing.T, config fit.Config, more ...runtime.Object) *fit.Cluster {
	t.Helper()
	class := devicetest.Class("gpu", devicetest.GPU)
	class.Spec.ExtendedResourceName = devicetest.Ptr(extendedGPU)
	return newCluster(t, config, append([]runtime.Object{
		devicetest.Node("plain"), devicetest.Node("small"), devicetest.Node("large"), class, devicetest.Cards("small", 2, "l4", "24Gi"), large,
	}, more...)...)
}

func gpus(count int64, expressions ...string) *resourcev1.ResourceClaim {
	return devicetest.Claim("gpus", devicetest.Request("gpu", "gpu", count, expressions...))
}

func templateOf(claim *resourcev1.ResourceClaim) *resourcev1.ResourceClaimTemplate {
	return &resourcev1.ResourceClaimTemplate{ObjectMeta: claim.ObjectMeta, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}}
}

func fromTemplates(name string, templates ...string) *corev1.Pod {
	pod := devicetest.Pod(name, templates...)
	for i := range pod.Spec.ResourceClaims {
		entry := &pod.Spec.ResourceClaims[i]
		entry.ResourceClaimName, entry.ResourceClaimTemplateName = nil, entry.ResourceClaimName
	}
	return pod
}

func requesting(name corev1.ResourceName, count int64) corev1.Container {
	return corev1.Container{Name: "main", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{name: *resource.NewQuantity(count, resource.DecimalSI)}}}
}

func asking(name corev1.ResourceName, count int64) *corev1.Pod {
	pod := devicetest.Pod("p")
	pod.Spec.Containers[0] = requesting(name, count)
	return pod
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	var object unstructured.Unstructured
	require.NoError(t, yaml.Unmarshal([]byte(text), &object))
	return &object
}

func TestAClaimFromATemplate(t *testing.T) {
	c, pod := fleet(t, complete(), templateOf(gpus(3))), fromTemplates("p", "gpus")
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict())
	assert.Equal(t, []string{"large"}, c.Check(pod).Feasible())
	assert.Equal(t, []reason.Reason{{
		Code: reason.NoDeviceMatches, Object: "ResourceClaimTemplate/default/gpus", Field: "spec.spec.devices.requests[0].exactly.deviceClassName",
		Subject: "gpu", Want: "3 devices", Found: "2 on the node, 2 of class gpu",
	}}, c.ExplainNode(pod, "small"))

	// Once the claim is generated, it counts and the template does not.
	generated := devicetest.Holding("p-gpus", devicetest.Cards("small", 2, "l4", "24Gi"), "gpu-0")
	require.NoError(t, c.Set(generated))
	pod.UID, pod.Status.ResourceClaimStatuses = "uid", []corev1.PodResourceClaimStatus{{Name: "gpus", ResourceClaimName: &generated.Name}}
	assert.Contains(t, c.Check(pod).Message(), "ResourceClaim p-gpus is not this pod's own")
	generated.OwnerReferences = []metav1.OwnerReference{{Name: "p", UID: "uid", Controller: devicetest.Ptr(true)}}
	require.NoError(t, c.Set(generated))
	assert.Equal(t, []string{"small"}, c.Check(pod).Feasible())
	assert.Equal(t, 2, c.Replicas(pod), "itself, and a copy with three devices of its own")

	pod.Status.ResourceClaimStatuses[0].ResourceClaimName = nil
	assert.Equal(t, 3, c.Check(pod).Count(), "no claim is needed")
}

func TestWhatWasNotSetIsUnknownUnlessComplete(t *testing.T) {
	partial, running := devicetest.Cards("plain", 8, "h100", "80Gi"), devicetest.Pod("running", "unseen")
	partial.Spec.Pool.ResourceSliceCount, running.Spec.NodeName = 2, "large"
	for name, c := range map[string]struct {
		pod      *corev1.Pod
		objects  []runtime.Object
		complete reason.Verdict
	}{
		"claim":           {devicetest.Pod("p", "gpus"), nil, reason.No},
		"template":        {fromTemplates("p", "gpus"), nil, reason.No},
		"class":           {devicetest.Pod("p", "c"), []runtime.Object{devicetest.Claim("c", devicetest.Request("r", "tpu", 1))}, reason.No},
		"implicit class":  {asking("deviceclass.resource.kubernetes.io/tpu", 1), nil, reason.No},
		"a node's slices": {devicetest.Pod("p", "gpus"), []runtime.Object{gpus(5)}, reason.No},
		"part of a pool":  {devicetest.Pod("p", "gpus"), []runtime.Object{gpus(5), partial}, reason.No},
		"another's claim": {devicetest.Pod("p", "gpus"), []runtime.Object{gpus(4), running}, reason.Yes},
	} {
		assert.Equal(t, c.complete, fleet(t, complete(), c.objects...).Check(c.pod).Verdict(), name)
		assert.Equal(t, reason.Unknown, fleet(t, fit.Config{Release: release.Newest()}, c.objects...).Check(c.pod).Verdict(), name)
	}

	pod := devicetest.Pod("p", "gpus")
	c := fleet(t, fit.Config{}, gpus(4), running)
	c.DeletePod("default", "running")
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict(), "nothing that is missing could change this")
	c.Delete(kind("ResourceSlice"), "", "small-"+devicetest.GPU)
	c.Delete(kind("ResourceSlice"), "", large.Name)
	assert.Equal(t, reason.Unknown, c.Check(pod).Verdict())
	assert.Equal(t, 3, c.Check(pod).Count())
}

func TestClaimsThatNoNodeCanUse(t *testing.T) {
	for want, edit := range map[string]func(*resourcev1.ResourceClaim){
		"ResourceClaim held is being deleted": func(c *resourcev1.ResourceClaim) { c.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)} },
		"resourceclaim in use": func(c *resourcev1.ResourceClaim) {
			for i := range resourcev1.ResourceClaimReservedForMaxSize {
				c.Status.ReservedFor = append(c.Status.ReservedFor, resourcev1.ResourceClaimConsumerReference{UID: types.UID(fmt.Sprint(i))})
			}
		},
		"3 resourceclaim not available on the node": func(c *resourcev1.ResourceClaim) {
			c.Status.Allocation.Devices.Results[0].BindingFailureConditions = []string{"Failed"}
			c.Status.Devices = []resourcev1.AllocatedDeviceStatus{{
				Driver: devicetest.GPU, Pool: "large", Device: "gpu-0", Conditions: []metav1.Condition{{Type: "Failed", Status: metav1.ConditionTrue}},
			}}
		},
	} {
		claim := devicetest.Holding("held", large, "gpu-0")
		edit(claim)
		result := fleet(t, complete(), claim).Check(devicetest.Pod("p", "held"))
		assert.Equal(t, reason.No, result.Verdict())
		assert.Contains(t, result.Message(), want)
	}
}

func TestAnErrorCountsOnlyOnANodeThatIsTried(t *testing.T) {
	odd := devicetest.Cards("plain", 1, "t4", "16Gi")
	delete(odd.Spec.Devices[0].Attributes, "index")
	c, pod := fleet(t, complete(), odd, gpus(1, devicetest.Attributes+".index == 0")), devicetest.Pod("p", "gpus")
	result := c.Check(pod)
	require.ErrorContains(t, result.Err(), "gpu.example.com/plain/gpu-0: no such key: index")
	assert.Equal(t, reason.No, result.Verdict())
	assert.Empty(t, result.Feasible())
	assert.Zero(t, c.Replicas(pod))

	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "small"}
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict())
	assert.Empty(t, c.Explain(pod).Nodes[2].Reasons)
}

func TestAMisspeltAttributeIsExplained(t *testing.T) {
	c, pod := fleet(t, complete(), gpus(1, devicetest.Attributes+".modell == 'l4'")), devicetest.Pod("p", "gpus")
	assert.Contains(t, fmt.Sprint(c.Check(pod).Reasons()), "did you mean model?")
	assert.Contains(t, fmt.Sprint(c.Explain(pod).Summary()), "did you mean model?")
	assert.NotContains(t, fmt.Sprint(c.Explain(pod).Summary()), "gpu-0", "a summary names no node's device")
}

func TestAFunctionThatWeLackIsUnknown(t *testing.T) {
	result := fleet(t, complete(), gpus(1, "isURL(device.driver)")).Check(devicetest.Pod("p", "gpus"))
	assert.Equal(t, reason.Unknown, result.Verdict())
	require.NoError(t, result.Err())
	require.Len(t, result.NotChecked(), 1)
	assert.Contains(t, result.NotChecked()[0].String(), "isURL")
}

func TestEarlierAlternativesScoreHigherFrom135(t *testing.T) {
	claim := devicetest.Claim("c", devicetest.FirstOf("r", devicetest.Request("four", "gpu", 4), devicetest.Request("one", "gpu", 1)))
	for version, want := range map[string][2]int64{"1.34": {0, 0}, "1.35": {100, 87}} {
		config := complete()
		require.NoError(t, config.Release.UnmarshalText([]byte(version)))
		ranked, err := fleet(t, config, claim).Rank(devicetest.Pod("p", "c"))
		require.NoError(t, err)
		assert.Equal(t, want, [2]int64{ranked[0].DynamicResources, ranked[1].DynamicResources})
	}
}

func TestExtendedResources(t *testing.T) {
	withPlugin := devicetest.Node("plain")
	withPlugin.Status.Allocatable[extendedGPU] = resource.MustParse("3")
	c := fleet(t, complete(), withPlugin)
	assert.Equal(t, []string{"large", "plain"}, c.Check(asking(extendedGPU, 3)).Feasible())
	assert.Equal(t, []string{"large"}, c.Check(asking("deviceclass.resource.kubernetes.io/gpu", 3)).Feasible())
	assert.Equal(t, "0/3 nodes are available: 1 Insufficient example.com/gpu, 2 cannot allocate all claims.", c.Check(asking(extendedGPU, 5)).Message())
	assert.Equal(t, 9, c.Replicas(asking(extendedGPU, 1)))
	assert.Equal(t, "request example.com/gpu of container main needs 3 devices, and too few match: 2 on the node, 2 of class gpu",
		c.ExplainNode(asking(extendedGPU, 3), "small")[0].String())

	// An init container borrows the devices of those that start after it, but not a running sidecar's.
	pod, sidecar := asking(extendedGPU, 1), requesting(extendedGPU, 1)
	sidecar.RestartPolicy = devicetest.Ptr(corev1.ContainerRestartPolicyAlways)
	pod.Spec.InitContainers = []corev1.Container{requesting(extendedGPU, 2), sidecar}
	assert.True(t, c.Check(pod).Has("small"))
	pod.Spec.InitContainers = []corev1.Container{sidecar, requesting(extendedGPU, 2)}
	assert.False(t, c.Check(pod).Has("small"))

	newer := devicetest.Class("h100", devicetest.GPU, devicetest.Attributes+".model == 'h100'")
	newer.Spec.ExtendedResourceName, newer.CreationTimestamp = devicetest.Ptr(extendedGPU), metav1.Unix(1, 0)
	require.NoError(t, c.Set(newer))
	assert.Equal(t, []string{"large", "plain"}, c.Check(asking(extendedGPU, 1)).Feasible())

	v134, err := release.Parse("1.34", nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"plain"}, fleet(t, fit.Config{Release: v134}, withPlugin).Check(asking(extendedGPU, 1)).Feasible(), "1.34 has no such thing")

	limited := asking(extendedGPU, 3)
	only := &limited.Spec.Containers[0].Resources
	only.Requests, only.Limits = nil, only.Requests
	assert.Equal(t, []string{"large"}, fleet(t, complete()).Check(limited).Feasible(), "a limit is a request too")
}

func TestWithoutAReleaseTheObjectsAreFollowed(t *testing.T) {
	tainted, partial, later := large.DeepCopy(), large.DeepCopy(), devicetest.Node("plain")
	for i := range tainted.Spec.Devices {
		tainted.Spec.Devices[i].Taints = []resourcev1.DeviceTaint{{Key: "hot", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	}
	partial.Spec.Pool.ResourceSliceCount, later.Status.NodeInfo.KubeletVersion = 2, "v1.36.1"
	claiming, byClass := devicetest.Pod("p", "gpus"), asking("deviceclass.resource.kubernetes.io/gpu", 3)
	for name, c := range map[string]struct {
		objects []runtime.Object
		pod     *corev1.Pod
		want    reason.Verdict
	}{
		"an ordinary claim":                      {nil, claiming, reason.Yes},
		"a taint":                                {[]runtime.Object{tainted}, claiming, reason.No},
		"an incomplete pool":                     {[]runtime.Object{partial}, claiming, reason.Yes},
		"an incomplete pool and a later kubelet": {[]runtime.Object{partial, later}, claiming, reason.No},
		"a class with an extended resource":      {nil, asking(extendedGPU, 3), reason.Yes},
		"a class by its name":                    {nil, byClass, reason.Unknown},
		"that, and a later kubelet":              {[]runtime.Object{later}, byClass, reason.Yes},
	} {
		assert.Equal(t, c.want, fleet(t, fit.Config{Complete: fit.Kinds()}, append(c.objects, gpus(3))...).Check(c.pod).Verdict(), name)
	}
}

func TestAnErrorDoesNotDependOnTheOrderOfTheNodes(t *testing.T) {
	failing := gpus(1, devicetest.Attributes+".absent == 1")
	one, other := fleet(t, complete(), failing), fleet(t, complete(), failing)
	other.DeleteNode("small")
	other.SetNode(devicetest.Node("small"))
	pod := devicetest.Pod("p", "gpus")
	require.ErrorContains(t, one.Check(pod).Err(), "large")
	assert.Equal(t, one.Explain(pod), other.Explain(pod))
}

func TestAProfileScoresTheDevicesBehindAnExtendedResource(t *testing.T) {
	config := complete()
	var err error
	config.Profiles, err = fit.ReadProfiles(strings.NewReader(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: example.com/gpu}]}}}`))
	require.NoError(t, err)
	ranked, err := fleet(t, config, devicetest.Holding("held", large, "gpu-0", "gpu-1")).Rank(asking(extendedGPU, 1))
	require.NoError(t, err)
	assert.Equal(t, [2]int64{75, 50}, [2]int64{ranked[0].NodeResourcesFit, ranked[1].NodeResourcesFit})
}

func TestTaintRules(t *testing.T) {
	rule := parse(t, `{apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, metadata: {name: repair},
  spec: {deviceSelector: {pool: large, device: gpu-2}, taint: {key: repair, effect: NoSchedule}}}`)
	c, pod := fleet(t, complete(), rule, gpus(4)), devicetest.Pod("p", "gpus")
	assert.Equal(t, "4 on the node, 4 of class gpu, 3 without the taint repair:NoSchedule", c.ExplainNode(pod, "large")[0].Found)
	require.NoError(t, c.Set(large))
	assert.Zero(t, c.Check(pod).Count(), "a later slice is tainted too")
	c.Delete(kind("DeviceTaintRule"), "", "repair")
	assert.Equal(t, 1, c.Check(pod).Count())

	config := complete()
	require.NoError(t, config.Release.UnmarshalText([]byte("1.36")))
	assert.Equal(t, 1, fleet(t, config, rule, gpus(4)).Check(pod).Count(), "the rules are off by default")
}

func TestBindUsesDevicesUpUntilThePodGoes(t *testing.T) {
	c := fleet(t, complete(), templateOf(gpus(2)), gpus(2))
	room := func() int { return c.Replicas(fromTemplates("probe", "gpus")) }
	require.Equal(t, 3, room())
	before := c.Clone()

	own := fromTemplates("own", "gpus")
	c.Bind(own, "large")
	assert.Equal(t, 2, room())
	own.Spec.NodeName, own.Labels = "large", map[string]string{"changed": "yes"}
	c.SetPod(own)
	assert.Equal(t, 2, room(), "an update keeps the devices")

	c.Bind(devicetest.Pod("first", "gpus"), "large")
	assert.Equal(t, []string{"large"}, c.Check(devicetest.Pod("second", "gpus")).Feasible())
	c.Bind(devicetest.Pod("second", "gpus"), "large")
	assert.Equal(t, 1, room())
	assert.True(t, c.CheckMove(own).Has("large"), "a pod is not its own obstacle")

	c.DeletePod("default", "first")
	assert.Equal(t, 1, room())
	c.DeletePod("default", "second")
	assert.Equal(t, 2, room())
	c.DeletePod("default", "own")
	assert.Equal(t, 3, room())
	assert.Equal(t, 3, before.Replicas(fromTemplates("probe", "gpus")))
	assert.Equal(t, resourcev1.ResourceClaimReservedForMaxSize, c.Replicas(devicetest.Pod("probe", "gpus")), "copies share a named claim")
}

func TestPreemptionFreesNoDevice(t *testing.T) {
	c, pod := fleet(t, complete(), templateOf(gpus(4))), fromTemplates("urgent", "gpus")
	c.Bind(fromTemplates("victim", "gpus"), "large")
	pod.Spec.Priority = devicetest.Ptr[int32](1000)
	preemption, ok := c.Preempt(pod)
	assert.False(t, ok)
	assert.Equal(t, reason.PreemptionNotHelpful, preemption.Reason.Code)
}

func TestAPodWithANodeNameNeedsItsClaimsAllocated(t *testing.T) {
	c := fleet(t, complete(), gpus(1), devicetest.Holding("held", large, "gpu-0"))
	for _, pinned := range []struct {
		claim, node string
		want        reason.Verdict
	}{{"gpus", "large", reason.No}, {"held", "large", reason.Yes}, {"held", "small", reason.No}} {
		pod := devicetest.Pod("p", pinned.claim)
		pod.Spec.NodeName = pinned.node
		assert.Equal(t, pinned.want, c.Check(pod).Verdict(), pinned)
	}
}

func TestAnObjectThatWouldBeMisreadIsRefused(t *testing.T) {
	for want, text := range map[string]string{
		"give it as v1":   `{apiVersion: resource.k8s.io/v1beta1, kind: ResourceSlice, metadata: {name: s}}`,
		"deviceClassName": `{apiVersion: resource.k8s.io/v1alpha3, kind: DeviceTaintRule, metadata: {name: r}, spec: {deviceSelector: {deviceClassName: gpu}}}`,
	} {
		require.ErrorContains(t, fleet(t, complete()).Set(parse(t, text)), want)
	}
}

func TestAPodWithoutDevicesPaysNothing(t *testing.T) {
	c, pod := fleet(t, complete()), devicetest.Pod("p")
	assert.Zero(t, testing.AllocsPerRun(100, func() { c.Check(pod) }))
}

func TestDynamicResources(t *testing.T) {
	twice := large.DeepCopy()
	twice.Spec.Devices[1].Name = "gpu-0"
	for name, c := range map[string]struct {
		objects []runtime.Object
		fits    []string
		// why is the first code on the large node.
		why reason.Code
	}{
		"enough devices":        {objects: []runtime.Object{gpus(2)}, fits: []string{"large", "small"}},
		"too few":               {objects: []runtime.Object{gpus(5)}, why: reason.NoDeviceMatches},
		"a selector":            {objects: []runtime.Object{gpus(1, devicetest.Attributes+".model == 'l4'")}, fits: []string{"small"}, why: reason.NoDeviceMatches},
		"devices in use":        {objects: []runtime.Object{gpus(4), devicetest.Holding("held", large, "gpu-0")}, why: reason.DevicesInUse},
		"an allocated claim":    {objects: []runtime.Object{devicetest.Holding("gpus", devicetest.Cards("small", 2, "l4", "24Gi"), "gpu-0")}, fits: []string{"small"}, why: reason.ResourceClaimElsewhere},
		"a missing claim":       {why: reason.ResourceClaimUnusable},
		"a missing class":       {objects: []runtime.Object{devicetest.Claim("gpus", devicetest.Request("r", "tpu", 1))}, why: reason.DeviceClassMissing},
		"a selector that fails": {objects: []runtime.Object{gpus(1, devicetest.Attributes+".absent == 1")}, why: reason.DeviceSelectorError},
		"an invalid pool":       {objects: []runtime.Object{gpus(1), twice}, fits: []string{"small"}, why: reason.NoDeviceMatches},
	} {
		cluster, pod := fleet(t, complete(), c.objects...), devicetest.Pod("p", "gpus")
		assert.ElementsMatch(t, c.fits, cluster.Check(pod).Feasible(), name)
		assert.Equal(t, c.why, append(cluster.ExplainNode(pod, "large"), reason.Reason{})[0].Code, name)
	}
}

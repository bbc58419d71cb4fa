package admission_test

import (
	"fmt"
	"math/rand"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/admission"
	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/limits"
)

func TestAQuotaIsReadByItsStatusIfItHasOne(t *testing.T) {
	const running = "Pod a spec: {containers: [{resources: {requests: {cpu: 1}}}]}\nPod elsewhere/a spec: {containers: [{resources: {requests: {cpu: 1}}}]}\n"
	for status, want := range map[string]string{
		"":                                "used: cpu=1, limited: cpu=3",
		"used: {cpu: 2}":                  "used: cpu=2, limited: cpu=3",
		"hard: {cpu: 2}, used: {cpu: 0}":  "used: cpu=0, limited: cpu=2",
		"hard: {cpu: 9}, used: {pods: 0}": "status unknown for quota: share, resources: cpu",
	} {
		chain := chainOf(t, admission.Config{}, running+running+"ResourceQuota share spec: {hard: {cpu: 3}}, status: {"+status+"}")
		assert.ErrorContains(t, chain.Object(podOf("requests: {cpu: 3}", "")), want, status)
	}
}

func TestObjectsAreCounted(t *testing.T) {
	const gpus = "gpu.deviceclass.resource.k8s.io/devices"
	for _, c := range []struct{ hard, object, want string }{
		{"count/deployments.apps: 1", "Deployment a", `deployments.apps "b" is forbidden: exceeded quota: share, requested: count/deployments.apps=1, used: count/deployments.apps=1`},
		{"secrets: 1", "Secret a", "requested: secrets=1"},
		{"services.nodeports: 3", "Service a spec: {type: LoadBalancer, ports: [{port: 80}, {port: 443}]}", "requested: services.nodeports=2"},
		{"services.nodeports: 0, services.loadbalancers: 0", "Service a spec: {ports: [{port: 80}]}", ""},
		{"requests.storage: 3Gi", "PersistentVolumeClaim a spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}", "used: requests.storage=2Gi"},
		{gpus + ": 40", "ResourceClaim a spec: {devices: {requests: [{exactly: {deviceClassName: gpu}}, {firstAvailable: [{deviceClassName: gpu, allocationMode: All}, {deviceClassName: gpu}]}]}}", gpus + "=33"},
	} {
		chain := chainOf(t, admission.Config{}, c.object+"\nResourceQuota share spec: {hard: {"+c.hard+"}}")
		err := chain.CheckQuota(objectsOf(strings.Replace(c.object, " a", " b", 1))[0])
		if c.want == "" {
			require.NoError(t, err)
		} else {
			require.ErrorContains(t, err, c.want)
		}
		assert.NoError(t, chain.Refund(objectsOf(c.object)[0]).CheckQuota(objectsOf(c.object)[0]))
	}
}

func TestAChainIsSafeToShare(t *testing.T) {
	chain, pod := chainOf(t, admission.Config{}, policies), podOf("", "")
	var group sync.WaitGroup
	for range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			own := chain
			for created := range 3 {
				stored, err := own.Pod(pod)
				assert.Equal(t, created < 2, err == nil, err)
				own = own.Charge(stored)
			}
			assert.NotEmpty(t, own.Fixes(pod, 1))
		}()
	}
	group.Wait()
}

// The model counts the pods that remain from the start.
func TestUsageThatIsKeptUpIsThatOfARecount(t *testing.T) {
	proptest.ForAll(t, 200, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		r := rand.New(rand.NewSource(seed))
		scales := sample.DrawScales(r)
		var objects []runtime.Object
		for _, q := range scales.Quotas(r) {
			objects = append(objects, &corev1.ResourceQuota{ObjectMeta: q.ObjectMeta, Spec: q.Spec})
		}
		first, err := admission.New(admission.Config{}, objects...)
		require.NoError(t, err)
		chain, empty := first, toJSON(t, first.Quotas(""))
		for i := range 6 {
			pod, err := limits.Admit(scales.ScopedPod(r), nil)
			if err != nil {
				continue
			}
			pod.Name, chain = fmt.Sprint("pod-", i), chain.Charge(pod)
			if proptest.Chance(r, 0.3) {
				chain = chain.Refund(pod)
			} else {
				objects = append(objects, pod)
			}
		}
		recounted, err := admission.New(admission.Config{}, objects...)
		require.NoError(t, err)
		require.True(t, equality.Semantic.DeepEqual(recounted.Quotas(""), chain.Quotas("")), "%s\n%s", toJSON(t, recounted.Quotas("")), toJSON(t, chain.Quotas("")))
		require.Equal(t, empty, toJSON(t, first.Quotas("")))
	})
}

func TestCharges(t *testing.T) {
	const claim, balancer = "PersistentVolumeClaim a spec: {resources: {requests: {storage: 2Gi}}", "Service a spec: {type: LoadBalancer, "
	const fast, gpus = "fast.storageclass.storage.k8s.io/", "gpu.deviceclass.resource.k8s.io/devices"
	const gold = "scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [gold]}]}"
	const classless = "scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: DoesNotExist}]}"
	for name, c := range map[string]struct{ object, resource, scope, want string }{
		"a claim's size":                {claim + "}", "requests.storage", "", "2Gi"},
		"a volume that has grown":       {claim + "}, status: {allocatedResources: {storage: 3Gi}}", "requests.storage", "", "3Gi"},
		"a claim of the class":          {claim + ", storageClassName: fast}", fast + "persistentvolumeclaims", "", "1"},
		"a claim without a class":       {claim + "}", fast + "requests.storage", "", "0"},
		"attributes in scope":           {claim + ", volumeAttributesClassName: gold}", "persistentvolumeclaims", gold, "1"},
		"other attributes":              {claim + ", volumeAttributesClassName: iron}", "persistentvolumeclaims", gold, "0"},
		"attributes that it moves to":   {claim + "}, status: {modifyVolumeStatus: {targetVolumeAttributesClassName: gold}}", "persistentvolumeclaims", gold, "1"},
		"no attributes":                 {claim + "}", "persistentvolumeclaims", classless, "1"},
		"a scope of pods":               {claim + ", volumeAttributesClassName: gold}", "persistentvolumeclaims", strings.Replace(gold, "VolumeAttributes", "Priority", 1), "0"},
		"a load balancer":               {balancer + "}", "services.loadbalancers", "", "1"},
		"node ports":                    {"Service a spec: {type: NodePort, ports: [{port: 1}, {port: 2}]}", "services.nodeports", "", "2"},
		"only the node ports it states": {balancer + "allocateLoadBalancerNodePorts: false, ports: [{port: 1}, {port: 2}, {port: 3, nodePort: 30001}]}", "services.nodeports", "", "1"},
		"a count of devices":            {"ResourceClaim a spec: {devices: {requests: [{exactly: {deviceClassName: gpu, count: 3}}]}}", gpus, "", "3"},
		"a cluster-wide object":         {"RuntimeClass a", "count/runtimeclasses.node.k8s.io", "", "0"},
		"objects without names":         {"Secret .\nSecret .", "secrets", "", "2"},
	} {
		chain := chainOf(t, admission.Config{}, c.object+"\nResourceQuota q spec: {hard: {"+c.resource+": 9}, "+c.scope+"}")
		used := chain.Quotas("")[0].Status.Used[corev1.ResourceName(c.resource)]
		assert.Equal(t, c.want, used.String(), name)
	}
}

func TestAQuotaThatWasNotCountedStopsTheKindsThatItTracks(t *testing.T) {
	const fast = "fast.storageclass.storage.k8s.io/"
	for _, c := range [][2]string{
		{"PersistentVolumeClaim a", fast + "persistentvolumeclaims"}, {"PersistentVolumeClaim a", fast + "requests.storage"},
		{"ResourceClaim a", "gpu.deviceclass.resource.k8s.io/devices"},
	} {
		chain := chainOf(t, admission.Config{}, "ResourceQuota q status: {hard: {"+c[1]+": 1}}")
		require.ErrorContains(t, chain.CheckQuota(objectsOf(c[0])[0]), "status unknown", c)
		require.NoError(t, chain.CheckQuota(objectsOf("Secret a")[0]), c)
	}
}

package fit_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/reason"
)

const (
	zoneKey    = corev1.LabelTopologyZone
	diskClass  = "{kind: StorageClass, metadata: {name: disk}, provisioner: d, volumeBindingMode: WaitForFirstConsumer}"
	localClass = "{kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}"
	tracking   = "{kind: CSIDriver, metadata: {name: d}, spec: {storageCapacity: true}}"
)

// storageCluster has the nodes a1, a2 and b1, each in the zone of its first letter, and all its objects.
func storageCluster(t *testing.T, release string, objects ...string) *fit.Cluster {
	t.Helper()
	c := world{}.buildWith(fit.Config{Release: version(release), Complete: fit.Kinds()})
	for _, name := range []string{"a1", "a2", "b1"} {
		c.SetNode(fromYAML[corev1.Node](fmt.Sprintf(
			"{metadata: {name: %s, labels: {host: %[1]s, %s: %s}}, status: {allocatable: {cpu: 8, memory: 8Gi, pods: 20}}}", name, zoneKey, name[:1])))
	}
	setAll(t, c, objects...)
	return c
}

func setAll(t *testing.T, c *fit.Cluster, objects ...string) {
	t.Helper()
	for _, text := range objects {
		o := &unstructured.Unstructured{Object: *fromYAML[map[string]any](text)}
		o.SetAPIVersion("storage.k8s.io/v1")
		if kind := o.GetKind(); strings.HasPrefix(kind, "Persistent") || kind == "Node" || kind == "Pod" {
			o.SetAPIVersion("v1")
		}
		require.NoError(t, c.Set(o))
	}
}

func claimSpec(class, size string) string {
	return "{storageClassName: " + class + ", accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}}"
}

func waitingClaim(name, class string) string {
	return "{kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: " + claimSpec(class, "1Gi") + "}"
}

func boundClaim(name, mode string) string {
	return "{kind: PersistentVolumeClaim, metadata: {name: " + name + ", annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {volumeName: pv-" + name + ", accessModes: [" + mode + "]}}"
}

func onlyOn(key, value string) string {
	return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " + key + ", operator: In, values: [" + value + "]}]}]}}"
}

func diskIn(claim, zone string) string {
	return "{kind: PersistentVolume, metadata: {name: pv-" + claim + "}, spec: {csi: {driver: d, volumeHandle: " + claim + "}, " + onlyOn(zoneKey, zone) + "}, status: {phase: Bound}}"
}

func localDisk(name, host, size string) string {
	return "{kind: PersistentVolume, metadata: {name: " + name + "}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], capacity: {storage: " + size + "}, " + onlyOn("host", host) + "}}"
}

func slotsOn(node string, count int) string {
	return fmt.Sprintf("{kind: CSINode, metadata: {name: %s}, spec: {drivers: [{name: d, allocatable: {count: %d}}]}}", node, count)
}

func capacityOn(host, sizes string) string {
	return "{kind: CSIStorageCapacity, metadata: {name: " + host + "}, storageClassName: disk, nodeTopology: {matchLabels: {host: " + host + "}}, " + sizes + "}"
}

func mounting(name string, sources ...string) *corev1.Pod {
	pod := fromYAML[corev1.Pod]("{metadata: {name: " + name + "}, spec: {containers: [{name: app}]}}")
	for i, source := range sources {
		pod.Spec.Volumes = append(pod.Spec.Volumes, *fromYAML[corev1.Volume](fmt.Sprintf("{name: v%d, %s}", i, source)))
	}
	return pod
}

func using(claim string) string { return "persistentVolumeClaim: {claimName: " + claim + "}" }

func ephemeral(class, size string) string {
	return "ephemeral: {volumeClaimTemplate: {spec: " + claimSpec(class, size) + "}}"
}

func TestVolumeReasons(t *testing.T) {
	const rbd = "rbd: {monitors: [m], image: i}"
	for want, test := range map[string]struct {
		source  string
		objects []string
	}{
		"the claim data needs a node with " + zoneKey + " in (b), but found " + zoneKey + "=a (PersistentVolume/pv-data)": {
			using("data"), []string{boundClaim("data", ""), diskIn("data", "b")},
		},
		"the claim data has its volume in " + zoneKey + "=b__c, but the node is in " + zoneKey + "=a (PersistentVolume/pv-data)": {
			using("data"), []string{boundClaim("data", ""), "{kind: PersistentVolume, metadata: {name: pv-data, labels: {" + zoneKey + ": b__c}}}"},
		},
		"the claim data does not exist":                                        {using("data"), nil},
		"the claim data is bound to the volume pv-data, which does not exist":  {using("data"), []string{boundClaim("data", "")}},
		"the claim data names the storage class gp9, which does not exist":     {using("data"), []string{waitingClaim("data", "gp9")}},
		"the claim data names no storage class, and none is the default":       {using("data"), []string{waitingClaim("data", "null"), diskClass}},
		"the claim data is not bound: it waits for a volume without a class":   {using("data"), []string{waitingClaim("data", "''")}},
		"the disk of the volume v0 is in use on the node by Pod/default/other": {rbd, nil},
		"the ReadWriteOncePod claim theirs is in use by Pod/default/other":     {using("theirs"), []string{boundClaim("theirs", "ReadWriteOncePod"), diskIn("theirs", "a")}},
		"no free volume on the node suits the claim data, and its class provisions none (StorageClass/local)": {
			using("data"), []string{waitingClaim("data", "local"), localClass, localDisk("small", "a1", "1Mi")},
		},
		"not enough storage for the claim p-v0: needs 5Gi, 2Gi free (StorageClass/disk)": {
			ephemeral("disk", "5Gi"), []string{diskClass, tracking, capacityOn("a1", "capacity: 2Gi")},
		},
		"too many volumes of d for the node: needs 1 more, with 1 of 1 in use": {
			using("data"), []string{waitingClaim("data", "disk"), waitingClaim("theirs", "disk"), diskClass, slotsOn("a1", 1)},
		},
		"the CSI driver d is not installed on the node": {
			using("data"), []string{waitingClaim("data", "disk"), diskClass, "{kind: CSIDriver, metadata: {name: d}, spec: {preventPodSchedulingIfMissing: true}}"},
		},
	} {
		c, pod := storageCluster(t, "1.37", test.objects...), mounting("p", test.source)
		c.SetPod(bound(mounting("other", rbd, using("theirs")), "a1"))
		assert.Equal(t, "["+want+"]", fmt.Sprint(c.ExplainNode(pod, "a1")))
		assert.False(t, c.Check(pod).Has("a1"), want)
	}
}

func TestADriverMustBeInstalledFrom137(t *testing.T) {
	objects := []string{waitingClaim("data", "disk"), diskClass, "{kind: CSIDriver, metadata: {name: d}, spec: {preventPodSchedulingIfMissing: true}}", slotsOn("a1", 0)}
	pod := mounting("p", using("data"))
	assert.Equal(t, []string{"a2", "b1"}, storageCluster(t, "1.36", objects...).Check(pod).Feasible())
	assert.Equal(t, "0/3 nodes are available: 1 node(s) exceed max volume count, 2 d CSI driver is not installed on the node.",
		storageCluster(t, "1.37", objects...).Check(pod).Message())
}

func TestAPortworxDiskCountsEverywhereFrom136(t *testing.T) {
	const full = "{kind: CSINode, metadata: {name: %s, annotations: {%s}}, spec: {drivers: [{name: pxd.portworx.com, allocatable: {count: 0}}]}}"
	objects := []string{fmt.Sprintf(full, "a1", corev1.MigratedPluginsAnnotationKey+": kubernetes.io/portworx-volume"), fmt.Sprintf(full, "a2", "")}
	pod := mounting("p", "portworxVolume: {volumeID: x}")
	assert.Equal(t, []string{"a2", "b1"}, storageCluster(t, "1.35", objects...).Check(pod).Feasible())
	assert.Equal(t, []string{"b1"}, storageCluster(t, "1.36", objects...).Check(pod).Feasible())
}

func TestAStoredPodWaitsForItsEphemeralClaim(t *testing.T) {
	pod := mounting("p", ephemeral("disk", "1Gi"))
	pod.UID = "u"
	owned := func(uid string) string {
		return "{kind: PersistentVolumeClaim, metadata: {name: p-v0, ownerReferences: [{uid: " + uid + ", controller: true}]}, spec: " + claimSpec("disk", "1Gi") + "}"
	}
	assert.Contains(t, storageCluster(t, "1.34", diskClass).Check(pod).Message(), `waiting for ephemeral volume controller to create the persistentvolumeclaim "p-v0"`)
	assert.Contains(t, storageCluster(t, "1.34", diskClass, owned("other")).Check(pod).Message(), "PVC default/p-v0 was not created for pod default/p (pod is not owner)")
	assert.Equal(t, reason.Yes, storageCluster(t, "1.34", diskClass, owned("u")).Check(pod).Verdict())
}

func TestReplicasUseUpStorage(t *testing.T) {
	defaultClass := "{kind: StorageClass, metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}, provisioner: d, volumeBindingMode: WaitForFirstConsumer}"
	slots := []string{slotsOn("a1", 3), slotsOn("a2", 2), slotsOn("b1", 0)}
	for name, test := range map[string]struct {
		sources, objects []string
		want             int
	}{
		"volumes":                       {[]string{ephemeral("local", "2Gi")}, []string{localClass, localDisk("x", "a1", "2Gi"), localDisk("w", "a1", "9Gi"), localDisk("z", "b1", "1Gi")}, 2},
		"slots":                         {[]string{ephemeral("null", "1Gi")}, append([]string{defaultClass}, slots...), 5},
		"capacity":                      {[]string{ephemeral("disk", "2Gi")}, []string{diskClass, tracking, capacityOn("a1", "capacity: 7Gi"), capacityOn("b1", "capacity: 4Gi, maximumVolumeSize: 3Gi")}, 5},
		"a shared disk takes one slot":  {[]string{using("data"), ephemeral("disk", "1Gi")}, append([]string{diskClass, boundClaim("data", ""), diskIn("data", "a")}, slots...), 3},
		"the first copy picks the zone": {[]string{using("data")}, []string{diskClass, waitingClaim("data", "disk")}, 40},
		"ReadWriteOncePod":              {[]string{using("data")}, []string{boundClaim("data", "ReadWriteOncePod"), diskIn("data", "a")}, 1},
		"an inline disk":                {[]string{"gcePersistentDisk: {pdName: x}"}, nil, 3},
		"a read-only inline disk":       {[]string{"gcePersistentDisk: {pdName: x, readOnly: true}"}, nil, 60},
	} {
		c, pod := storageCluster(t, "1.34", test.objects...), mounting("p", test.sources...)
		assert.Equal(t, test.want, c.Replicas(pod), name)

		placed := 0
		for node, _ := c.Best(pod); node != ""; node, _ = c.Best(pod) {
			c.Bind(pod, node)
			placed++
			pod.Name = fmt.Sprint("p", placed)
		}
		assert.Equal(t, test.want, placed, "%s, one by one", name)
	}
}

func TestARetainedVolumeServesNoOtherPod(t *testing.T) {
	for policy, want := range map[string]reason.Verdict{"Delete": reason.Yes, "Retain": reason.No} {
		disk := strings.Replace(localDisk("x", "a1", "2Gi"), "spec: {", "spec: {persistentVolumeReclaimPolicy: "+policy+", ", 1)
		c, pod := storageCluster(t, "1.34", localClass, disk), mounting("p", ephemeral("local", "2Gi"))
		c.Bind(pod, "a1")
		assert.Equal(t, []string{"a1"}, c.Check(pod).Feasible(), policy)
		c.DeletePod(pod.Namespace, pod.Name)
		assert.Equal(t, want, c.Check(mounting("other", ephemeral("local", "2Gi"))).Verdict(), policy)
	}
}

func TestPreemptionFreesSlotsAndClaims(t *testing.T) {
	c := storageCluster(t, "1.34", diskClass, slotsOn("a1", 1), slotsOn("a2", 0), slotsOn("b1", 0),
		waitingClaim("new", "disk"), boundClaim("old", "ReadWriteOncePod"), diskIn("old", "a"), boundClaim("far", ""), diskIn("far", "b"))
	c.SetPod(bound(mounting("holder", using("old")), "a1"))
	c.SetPod(bound(mounting("bystander"), "a1"))
	for claim, want := range map[string]string{"new": "[/holder]", "old": "[/holder]", "far": "[]"} {
		pod := mounting("urgent", using(claim))
		pod.Spec.Priority = &[]int32{100}[0]
		preemption, _ := c.Preempt(pod)
		assert.Equal(t, want, fmt.Sprint(preemption.Victims), claim)
	}
}

func TestAPodsOwnDiskIsNoObstacleToIt(t *testing.T) {
	c := storageCluster(t, "1.34", slotsOn("a1", 1), boundClaim("data", "ReadWriteOncePod"), diskIn("data", "a"),
		"{kind: VolumeAttachment, metadata: {name: x}, spec: {attacher: d, nodeName: a1, source: {persistentVolumeName: pv-data}}}")
	pod := bound(mounting("p", using("data")), "a1")
	c.SetPod(pod)
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict())
	assert.Equal(t, []string{"a1", "a2"}, c.CheckOn(pod, "a1", "a2", "b1").Feasible())
	assert.Equal(t, []string{"a1", "a2"}, c.CheckMove(pod).Feasible())
}

func TestACapacityWithOnlyAMaximumIsScored(t *testing.T) {
	c := storageCluster(t, "1.37", diskClass, tracking, capacityOn("a1", "maximumVolumeSize: 4Gi"), capacityOn("b1", "capacity: 10Gi"))
	scores, err := c.Rank(mounting("p", ephemeral("disk", "1Gi")))
	require.NoError(t, err)
	require.Len(t, scores, 2)
	assert.Equal(t, [2]int64{90, 75}, [2]int64{scores[0].VolumeBinding, scores[1].VolumeBinding})
}

func TestABoundClaimCostsNoAllocation(t *testing.T) {
	c, pod := storageCluster(t, "1.37", slotsOn("a1", 0), boundClaim("data", ""), diskIn("data", "a")), mounting("p", using("data"))
	plain := mounting("p")
	assert.LessOrEqual(t, testing.AllocsPerRun(100, func() { c.Check(pod) }), testing.AllocsPerRun(100, func() { c.Check(plain) }))
}

func TestFixesForAClaimsClass(t *testing.T) {
	stored := "{kind: PersistentVolumeClaim, metadata: {name: data, uid: u}, spec: " + claimSpec("dsik", "1Gi") + "}"
	const toDisk = "set the storageClassName of the claim data to disk"
	for claim, want := range map[string]string{
		waitingClaim("data", "disks"): "[" + toDisk + "]",
		waitingClaim("data", "null"):  "[" + toDisk + ", if the storage class disk suits the data]",
		waitingClaim("data", "''"):    "[]",
		stored:                        "[]",
	} {
		// The class local is no help, as it has no volume.
		fixes := storageCluster(t, "1.34", diskClass, localClass, claim).Fixes(mounting("p", using("data")))
		require.Equal(t, want, fmt.Sprint(fixes), claim)
		for _, fix := range fixes {
			assert.Equal(t, 3, fix.Outcome.Nodes)
			assert.Equal(t, []reason.Operation{{Op: "add", Path: "/spec/storageClassName", Value: []byte(`"disk"`)}}, fix.Edits[0].Patch)
		}
	}
}

func TestNodeNameKeepsAClaimWaiting(t *testing.T) {
	c, pod := storageCluster(t, "1.34", diskClass, waitingClaim("data", "disk")), bound(mounting("p", using("data")), "a2")
	assert.Equal(t, reason.No, c.Check(pod).Verdict())
	assert.Equal(t, []reason.Reason{{Code: reason.ClaimNeedsScheduler, Field: "spec.nodeName", Subject: "data", Want: "disk"}}, c.Explain(pod).Nodes[1].Reasons)
	assert.Empty(t, c.ExplainNode(pod, "a2"), "the scheduler could place it there")
	fixes := c.Fixes(pod)
	require.Equal(t, "[ask for the node a2 by node affinity in place of nodeName, so that the scheduler binds the claim data]", fmt.Sprint(fixes))
	assert.Equal(t, 1, fixes[0].Outcome.Nodes)

	c.Bind(mounting("first", using("data")), "a1")
	assert.Equal(t, reason.Yes, c.Check(pod).Verdict(), "another pod has had the claim bound")
}

func TestStorageIsSafeToShare(t *testing.T) {
	c := storageCluster(t, "1.37", diskClass, tracking, capacityOn("a1", "capacity: 7Gi"), slotsOn("a1", 5), boundClaim("data", ""), diskIn("data", "a"))
	pod := mounting("p", using("data"), ephemeral("disk", "2Gi"))
	var group sync.WaitGroup
	for range 4 {
		group.Add(1)
		go func() {
			defer group.Done()
			for range 20 {
				own := c.Clone()
				own.Bind(mounting("other", ephemeral("disk", "2Gi")), "a1")
				assert.Equal(t, [2]int{3, 2}, [2]int{c.Replicas(pod), own.Replicas(pod)})
			}
		}()
	}
	group.Wait()
}

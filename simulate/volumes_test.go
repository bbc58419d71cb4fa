package simulate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/simulate"
)

// disks is a default class that makes a volume for each claim, where its pod is.
const disks = "*StorageClass disk metadata: {annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer, allowVolumeExpansion: true"

const usesData = ", volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"

func claim(size, more string) string {
	return "PersistentVolumeClaim data spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "}}, " + more + "}"
}

func volumeOf(name, size, more string) string {
	return "*PersistentVolume " + name + " spec: {capacity: {storage: " + size + "}, accessModes: [ReadWriteOnce], " + more + "}"
}

const onDisk = "csi: {driver: disk.example.com, volumeHandle: v}"

// boundDisk is the stored claim data with its volume.
func boundDisk(source string) string {
	return volumeOf("v", "1Gi", source+", claimRef: {namespace: default, name: data, uid: uid-data}") + ", status: {phase: Bound}\n" +
		"*" + claim("1Gi", "volumeName: v") + ", metadata: {annotations: {pv.kubernetes.io/bind-completed: 'yes'}}, status: {phase: Bound}"
}

func TestAClaimThatNamesAVolume(t *testing.T) {
	manifests := all(claim("2Gi", "volumeName: v, selector: {matchLabels: {a: b}}"), deployment(1, v1+usesData))
	with := func(volume string) []string { return all(hosts(1, "4"), volume) }
	const itself = onDisk + ", claimRef: {namespace: default, name: data"
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"that suits it":           {with(volumeOf("v", "2Gi", onDisk)), manifests, ending{completes: yes}},
		"that is too small":       {with(volumeOf("v", "1Gi", onDisk)), manifests, ending{no, "VolumeMismatch", ""}},
		"of another class":        {with(volumeOf("v", "2Gi", onDisk+", storageClassName: slow")), manifests, ending{no, "VolumeMismatch", ""}},
		"that is kept for it":     {with(volumeOf("v", "1Gi", itself+"}")), manifests, ending{completes: yes}},
		"that is kept for others": {with(volumeOf("v", "2Gi", onDisk+", claimRef: {namespace: default, name: other}")), manifests, ending{no, "VolumeUnavailable", ""}},
		"that is Released": {
			with(volumeOf("v", "2Gi", itself+", uid: gone}") + ", status: {phase: Released}"), manifests,
			ending{no, "VolumeUnavailable", "remove the deleted claim's UID from the claimRef of PersistentVolume v"},
		},
		"that does not exist": {with(""), manifests, ending{no, "ClaimUnbound", ""}},
	})
}

func TestAClaimThatBindsAtOnce(t *testing.T) {
	const now = "*StorageClass now provisioner: disk.example.com"
	inZone := func(zone string) string {
		return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [" + zone + "]}]}]}}, storageClassName: now, " + onDisk
	}
	manifests := all(claim("1Gi", "storageClassName: now"), deployment(1, v1+usesData))
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"takes the smallest volume":   {all(hosts(1, "4"), now, volumeOf("a", "9Gi", inZone("z9")), volumeOf("b", "1Gi", inZone("z0"))), manifests, ending{completes: yes}},
		"and then the first by name":  {all(hosts(1, "4"), now, volumeOf("b", "1Gi", inZone("z0")), volumeOf("a", "1Gi", inZone("z9"))), manifests, ending{completes: no}},
		"gets a new one, who knows":   {all(hosts(1, "4"), now), manifests, ending{completes: yes}},
		"within the class's topology": {all(hosts(1, "4"), now+", allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [z9]}]}]"), manifests, ending{completes: no}},
		"gets none without a maker":   {all(hosts(1, "4"), "*StorageClass now provisioner: kubernetes.io/no-provisioner"), manifests, ending{no, "ClaimUnbound", ""}},
	})
}

func TestAClaimThatIsAppliedAgainStaysBound(t *testing.T) {
	const applied = `kubectl.kubernetes.io/last-applied-configuration: '{"metadata": {"annotations": {}}}', `
	stored := strings.Replace(boundDisk(onDisk), "annotations: {", "annotations: {"+applied, 1)
	ending{completes: yes}.check(t, applyText(t, dump(t, hosts(1, "4"), stored), claim("1Gi", ""), deployment(1, v1+usesData)))

	placed := applyText(t, dump(t, hosts(2, "4"), disks), claim("1Gi", ""), deployment(1, v1+usesData))
	grown := applyText(t, placed.After, claim("2Gi", ""), deployment(1, v1+usesData))
	assert.Equal(t, yes, grown.Completes, "the scheduler has bound it, so it may grow")
	lost, err := grown.After.Lose(t.Context(), "n0")
	require.NoError(t, err)
	assert.Equal(t, no, lost.Completes, "its disk is still in that zone")
}

func TestADiskAttachesToOneNode(t *testing.T) {
	const toRecreate = "set the strategy to Recreate, so that the old pod lets go of the claim data first, if it may be down for a moment"
	cluster := func(nodes, disk string) []string {
		return all(nodes, disk, "*"+deployment(1, v1+usesData), replica("a", "n0", v1+usesData, ready))
	}
	// On these, the old pod's node is full; or is the only one; or ties with the other.
	full, only, tied := host("n0", "z0", "1")+"\n"+host("n1", "z0", "4"), hosts(1, "4"), hosts(2, "4")+"\n"+owned("db-0", "StatefulSet/db", "n1", v1, ready)
	many := hosts(5, "4")
	for i := 1; i < 5; i++ {
		many += "\n" + owned(fmt.Sprint("db-", i), "StatefulSet/db", fmt.Sprint("n", i), v1, ready)
	}
	next, disk := all(deployment(1, v2+usesData)), boundDisk(onDisk)
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"the new pod goes elsewhere":  {cluster(full, disk), next, ending{no, "MultiAttach", toRecreate}},
		"it shares the node":          {cluster(only, disk), next, ending{completes: yes}},
		"chance decides":              {cluster(tied, disk), next, ending{unknown, "it may stall, if the scheduler picks other nodes", toRecreate}},
		"however many nodes fit":      {cluster(many, disk), next, ending{unknown, "it may stall, if the scheduler picks other nodes", toRecreate}},
		"the old pod goes meanwhile":  {cluster(full, disk), all(controller("Deployment", "web", "strategy: {rollingUpdate: {maxUnavailable: 1}}", v2+usesData)), ending{completes: yes}},
		"a share needs no attaching":  {cluster(full, boundDisk("nfs: {server: a, path: /}")), next, ending{completes: yes}},
		"nor does this driver's":      {cluster(full, disk+"\n*CSIDriver disk.example.com spec: {attachRequired: false}"), next, ending{completes: yes}},
		"the volume's own modes tell": {cluster(full, strings.Replace(disk, "ReadWriteOnce", "ReadWriteOnce, ReadWriteMany", 1)), next, ending{completes: yes}},
		"two nodes have it already":   {append(cluster(full, disk), owned("db-0", "StatefulSet/db", "n1", v1+usesData, ready)), next, ending{completes: yes}},
	})
	runApplies(t, simulate.Config{}, map[string]applyCase{"its driver was not given": {cluster(full, disk), next, ending{unknown, "attaches to one node only", ""}}})

	waiting := review(t, dump(t, append(cluster(full, disk), owned("x-0", "StatefulSet/x", "n1", v1+usesData, starting))...))
	assert.Equal(t, []reason.Code{reason.MultiAttach}, codes(about(t, waiting, "x-0").NotReady))
}

func TestAVolumeGivesUpItsSlotWithItsLastPod(t *testing.T) {
	const oneSlot = "*CSINode n0 spec: {drivers: [{name: disk.example.com, nodeID: n0, allocatable: {count: 1}}]}\n" +
		"*VolumeAttachment a spec: {attacher: disk.example.com, nodeName: n0, source: {persistentVolumeName: v}}"
	cluster := all(hosts(1, "4"), disks, oneSlot, boundDisk(onDisk), "*"+deployment(1, v1+usesData), replica("a", "n0", v1+usesData, ready))
	other := controller("StatefulSet", "db", "volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]", v1)
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"while it runs":         {cluster, all(other), ending{no, "max volume count", ""}},
		"once it has gone":      {cluster, all(other, deployment(0, v1+usesData)), ending{completes: yes}},
		"while another uses it": {append(cluster[:6:6], owned("x-0", "StatefulSet/x", "n0", v1+usesData, ready)), all(other, deployment(0, v1+usesData)), ending{completes: no}},
	})
}

func TestAnEphemeralVolumeGoesWithItsPod(t *testing.T) {
	const scratch = ", volumes: [{name: tmp, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 4Gi}}}}}}]"
	cluster := func(policy string) []string {
		return all(hosts(1, "4"), disks, "*CSIDriver disk.example.com spec: {storageCapacity: true}",
			"*CSIStorageCapacity other storageClassName: slow, capacity: 1Gi, nodeTopology: {}",
			"*CSIStorageCapacity elsewhere storageClassName: disk, capacity: 1Gi, nodeTopology: {matchLabels: {a: b}}",
			"*CSIStorageCapacity own storageClassName: disk, capacity: 1Gi, nodeTopology: {}",
			"*"+deployment(1, v1+scratch), replica("a", "n0", v1+scratch, ready),
			volumeOf("v", "4Gi", onDisk+", storageClassName: disk, persistentVolumeReclaimPolicy: "+policy)+", status: {phase: Bound}",
			"*PersistentVolumeClaim web-a-tmp metadata: {annotations: {volume.kubernetes.io/selected-node: n0}}, spec: {volumeName: v}")
	}
	next := all(controller("Deployment", "web", "strategy: {type: Recreate}", v2+scratch))
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"and frees its storage": {cluster("Delete"), next, ending{completes: yes}},
		"unless it is retained": {cluster("Retain"), next, ending{no, "InsufficientStorage", ""}},
	})
}

func TestRoomCountsNewReplicas(t *testing.T) {
	room := func(lines ...string) int {
		r := reviewThoroughly(t, dump(t, lines...))
		return about(t, r, "web").Nodes.Room
	}
	assert.Equal(t, 0, room(hosts(1, "1"), "*"+deployment(1, v1), replica("a", "n0", v1, ready)), "on a full cluster")
	assert.Equal(t, 3, room(hosts(1, "4"), "*"+deployment(1, v1), replica("a", "n0", v1, ready)))
	assert.Equal(t, 3, room(hosts(1, "4"), "*"+deployment(2, v1), replica("a", "n0", v1, ready)))
	set := controller("StatefulSet", "web", "replicas: 9, volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]", v1)
	assert.Equal(t, 8, room(hosts(2, "4"), disks, set), "each replica has its own claim")
	assert.Equal(t, 6, room(hosts(2, "4"), disks, set, "*CSINode n0 spec: {drivers: [{name: disk.example.com, nodeID: n0, allocatable: {count: 2}}]}"))
}

func TestAChangeMayCreateOnlySoManyClaims(t *testing.T) {
	settings := fmt.Sprintf("replicas: %d, volumeClaimTemplates: [{metadata: {name: a}, spec: %s}, {metadata: {name: b}, spec: %[2]s}]",
		simulate.MaxClaims/2+1, "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	_, err := dump(t, disks).Apply(t.Context(), scene(t, controller("StatefulSet", "web", settings, v1))...)
	assert.EqualError(t, err, "a change may create at most 100000 claims")
}

func TestOnlyAnEditMakesAReleasedVolumeAvailable(t *testing.T) {
	const gone, phase = onDisk + ", claimRef: {namespace: default, name: data, uid: gone}", ", status: {phase: Released}"
	released, web := all(hosts(1, "4"), volumeOf("v", "1Gi", gone)+phase), claim("1Gi", "storageClassName: ''")+"\n"+deployment(1, v1+usesData)
	edited := func(spec string) []string { return all(volumeOf("v", "1Gi", spec)+phase, web) }
	runApplies(t, simulate.Config{Complete: allKinds()}, map[string]applyCase{
		"its claimRef is removed":     {released, edited(onDisk), ending{completes: yes}},
		"the UID is":                  {released, edited(onDisk + ", claimRef: {namespace: default, name: data}"), ending{completes: yes}},
		"it still names the old one":  {released, edited(gone), ending{completes: no}},
		"it is dumped as it was left": {all(hosts(1, "4"), volumeOf("v", "1Gi", onDisk)+phase), all(web), ending{completes: no}},
	})
}

package fit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
)

// filterCase asks about a pod with the label app=web, on the nodes of [storageCluster] and some more objects.
type filterCase struct {
	objects []string
	spec    string
	// fits lists the nodes that take the pod, and why is the first code on each of the others.
	fits string
	why  reason.Code
	// copies, unless it is 0, is how many fit together.
	copies int
}

// runFilterCases holds both forms of a filter to the cases: the one for sets, and the one for single nodes.
func runFilterCases(t *testing.T, cases map[string]filterCase) {
	t.Helper()
	for name, test := range cases {
		t.Run(name, func(t *testing.T) {
			c, pod := storageCluster(t, "1.37", test.objects...), podOf("p", "app: web", test.spec)
			result := c.Check(pod)
			assert.Equal(t, test.fits, strings.Join(result.Feasible(), " "))
			assert.Empty(t, result.NotChecked())
			for _, n := range c.Explain(pod).Nodes {
				if !result.Has(n.Node) && n.Reasons[0].Code != reason.NodeNameMismatch || test.why == reason.NodeNameMismatch && n.Reasons != nil {
					assert.Equal(t, test.why, n.Reasons[0].Code, n.Node)
				}
				if pod.Spec.NodeName == "" {
					assert.Equal(t, result.Has(n.Node), c.ExplainNode(pod, n.Node) == nil, n.Node)
				}
			}
			if test.copies > 0 {
				assert.Equal(t, test.copies, c.Replicas(pod))
			}
		})
	}
}

const everywhere = "a1 a2 b1"

// nodeA1 replaces that node by one with more labels, a spec, and more of a status.
func nodeA1(labels, spec, status string) []string {
	return []string{fmt.Sprintf("{kind: Node, metadata: {name: a1, labels: {host: a1, %s: a, %s}}, spec: {%s}, status: {allocatable: {cpu: '8', memory: 8Gi, pods: '20'}, %s}}", zoneKey, labels, spec, status)}
}

func runningOn(node, metadata, spec string) string {
	return fmt.Sprintf("{kind: Pod, metadata: {name: on-%s, %s}, spec: {nodeName: %[1]s, %[3]s}}", node, metadata, spec)
}

func TestSchedulingGates(t *testing.T) {
	runFilterCases(t, map[string]filterCase{
		"none":   {spec: "schedulingGates: []", fits: everywhere},
		"a gate": {spec: "schedulingGates: [{name: wait}]", why: reason.SchedulingGated},
	})
}

func TestNodeName(t *testing.T) {
	const strict = "nodeName: a1, securityContext: {supplementalGroupsPolicy: Strict}"
	linux := nodeA1("kubernetes.io/os: linux", "", "")
	runFilterCases(t, map[string]filterCase{
		"only that node":                  {spec: "nodeName: a2", fits: "a2", why: reason.NodeNameMismatch},
		"a node that is not there":        {spec: "nodeName: gone", why: reason.NodeNameMismatch},
		"the node's system":               {objects: linux, spec: "nodeName: a1, os: {name: linux}", fits: "a1"},
		"another system":                  {objects: linux, spec: "nodeName: a1, os: {name: windows}", why: reason.LabelMismatch},
		"a node that names no system":     {spec: "nodeName: a1, os: {name: windows}", fits: "a1"},
		"the scheduler ignores a system":  {objects: linux, spec: "os: {name: windows}", fits: everywhere},
		"strict groups":                   {objects: nodeA1("", "", "features: {supplementalGroupsPolicy: true}"), spec: strict, fits: "a1"},
		"a runtime without strict groups": {objects: nodeA1("", "", "features: {supplementalGroupsPolicy: false}"), spec: strict, why: reason.NodeFeatureMissing},
	})
}

func TestNodeUnschedulable(t *testing.T) {
	cordoned := nodeA1("", "unschedulable: true", "")
	runFilterCases(t, map[string]filterCase{
		"a cordon":                     {objects: cordoned, fits: "a2 b1", why: reason.NodeCordoned},
		"a toleration of it":           {objects: cordoned, spec: "tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]", fits: everywhere},
		"one with another effect":      {objects: cordoned, spec: "tolerations: [{operator: Exists, effect: NoExecute}]", fits: "a2 b1", why: reason.NodeCordoned},
		"a kubelet ignores the cordon": {objects: cordoned, spec: "nodeName: a1", fits: "a1"},
	})
}

func TestTaintToleration(t *testing.T) {
	tainted := func(effect string) []string {
		return nodeA1("", "taints: [{key: k, value: v, effect: "+effect+"}]", "")
	}
	runFilterCases(t, map[string]filterCase{
		"NoSchedule":                   {objects: tainted("NoSchedule"), fits: "a2 b1", why: reason.TaintNotTolerated},
		"NoExecute":                    {objects: tainted("NoExecute"), fits: "a2 b1", why: reason.TaintNotTolerated},
		"PreferNoSchedule":             {objects: tainted("PreferNoSchedule"), fits: everywhere},
		"its value":                    {objects: tainted("NoSchedule"), spec: "tolerations: [{key: k, value: v}]", fits: everywhere},
		"another value":                {objects: tainted("NoSchedule"), spec: "tolerations: [{key: k, value: w}]", fits: "a2 b1", why: reason.TaintNotTolerated},
		"a kubelet ignores NoSchedule": {objects: tainted("NoSchedule"), spec: "nodeName: a1", fits: "a1"},
		"a kubelet minds NoExecute":    {objects: tainted("NoExecute"), spec: "nodeName: a1", why: reason.TaintNotTolerated},
	})
}

func TestNodeAffinity(t *testing.T) {
	terms := func(terms string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	onHost := func(name string) string {
		return "{matchExpressions: [{key: host, operator: In, values: [" + name + "]}]}"
	}
	runFilterCases(t, map[string]filterCase{
		"a selector":                 {spec: "nodeSelector: {" + zoneKey + ": a}", fits: "a1 a2", why: reason.LabelMismatch},
		"a label that no node has":   {spec: "nodeSelector: {disk: ssd}", why: reason.LabelMissing},
		"any of the terms":           {spec: terms(onHost("a1") + ", " + onHost("b1")), fits: "a1 b1", why: reason.LabelMismatch},
		"the selector and a term":    {spec: "nodeSelector: {" + zoneKey + ": a}, " + terms(onHost("a1, b1")), fits: "a1", why: reason.LabelMismatch},
		"NotIn allows an absent key": {objects: nodeA1("disk: hdd", "", ""), spec: requiring("{key: disk, operator: NotIn, values: [hdd]}"), fits: "a2 b1", why: reason.LabelMismatch},
		"Gt excludes its bound":      {objects: nodeA1("cores: '8'", "", ""), spec: "nodeName: a1, " + requiring("{key: cores, operator: Gt, values: ['8']}"), why: reason.LabelMismatch},
		"an empty term":              {spec: terms("{}"), why: reason.MatchesNothing},
		"a name":                     {spec: terms("{matchFields: [{key: metadata.name, operator: In, values: [a2]}]}"), fits: "a2", why: reason.NodeNameMismatch},
		"all but a name":             {spec: terms("{matchFields: [{key: metadata.name, operator: NotIn, values: [a2]}]}"), fits: "a1 b1", why: reason.NodeNameMismatch},
	})
}

func TestNodePorts(t *testing.T) {
	port := func(port string) string { return "containers: [{ports: [{" + port + "}]}]" }
	taken := func(spec string) []string { return []string{runningOn("a1", "", spec)} }
	runFilterCases(t, map[string]filterCase{
		"one copy on each node":    {spec: port("hostPort: 80"), fits: everywhere, copies: 3},
		"a port that is taken":     {objects: taken(port("hostPort: 80")), spec: port("hostPort: 80"), fits: "a2 b1", why: reason.HostPortTaken, copies: 2},
		"another protocol":         {objects: taken(port("hostPort: 80")), spec: port("hostPort: 80, protocol: UDP"), fits: everywhere},
		"another address":          {objects: taken(port("hostPort: 80, hostIP: 192.0.2.1")), spec: port("hostPort: 80, hostIP: 192.0.2.2"), fits: everywhere},
		"an address against all":   {objects: taken(port("hostPort: 80")), spec: port("hostPort: 80, hostIP: 192.0.2.2"), fits: "a2 b1", why: reason.HostPortTaken},
		"the host's network":       {objects: taken("hostNetwork: true, " + port("containerPort: 80")), spec: port("hostPort: 80"), fits: "a2 b1", why: reason.HostPortTaken},
		"a sidecar's port":         {objects: taken("initContainers: [{restartPolicy: Always, ports: [{hostPort: 80}]}]"), spec: port("hostPort: 80"), fits: "a2 b1", why: reason.HostPortTaken},
		"an init container's port": {objects: taken("initContainers: [{ports: [{hostPort: 80}]}]"), spec: port("hostPort: 80"), fits: everywhere},
	})
}

func TestNodeResourcesFit(t *testing.T) {
	holding := func(requests string) []string { return []string{runningOn("a1", "", requesting(requests))} }
	offering := func(allocatable string) []string {
		return []string{"{kind: Node, metadata: {name: a1}, status: {allocatable: {" + allocatable + "}}}"}
	}
	const gpu = "example.com/gpu: '1'"
	runFilterCases(t, map[string]filterCase{
		"exactly what is left":          {objects: holding("cpu: '6'"), spec: requesting("cpu: 2"), fits: everywhere, copies: 9},
		"a thousandth more":             {objects: holding("cpu: '6'"), spec: requesting("cpu: 2001m"), fits: "a2 b1", why: reason.InsufficientResource, copies: 6},
		"a byte more":                   {spec: requesting("memory: 8589934593"), why: reason.InsufficientResource},
		"none of what is overcommitted": {objects: holding("cpu: '9'"), spec: requesting("memory: 1Gi"), fits: everywhere, copies: 24},
		"no slot for a pod":             {objects: append(offering("pods: '1'"), holding("")...), fits: "a2 b1", why: reason.TooManyPods, copies: 40},
		"an overhead":                   {spec: "overhead: {cpu: 1m}, " + requesting("cpu: 8"), why: reason.InsufficientResource},
		"the largest init container":    {spec: "initContainers: [{resources: {requests: {cpu: 8}}}], " + requesting("cpu: 1"), fits: everywhere, copies: 3},
		"a pod-level request":           {spec: "resources: {requests: {cpu: 9}}, " + requesting("cpu: 1"), why: reason.InsufficientResource},
		"an extended resource":          {objects: offering("pods: '9', example.com/gpu: '2'"), spec: requesting(gpu), fits: "a1", why: reason.InsufficientResource, copies: 2},
		"one that a kubelet lacks":      {spec: "nodeName: a1, " + requesting(gpu), fits: "a1"},
	})

	sliced := storageCluster(t, "1.37", offering("pods: '9', example.com/gpu: '0', example.com/slice: '7', other.com/nic: '1'")...)
	offered := sliced.ExplainNode(podOf("p", "", requesting(gpu)), "a1")[1]
	assert.Equal(t, "the node offers no example.com/gpu, only example.com/slice", offered.String())
	assert.Equal(t, "the node offers no example.com/gpu", offered.Redacted().String())
	assert.Len(t, sliced.ExplainNode(podOf("p", "", requesting("example.com/slice: 8")), "a1"), 1)
}

func mounts(sources ...string) string {
	for i := range sources {
		sources[i] = fmt.Sprintf("{name: v%d, %s}", i, sources[i])
	}
	return "volumes: [" + strings.Join(sources, ", ") + "]"
}

func TestVolumeRestrictions(t *testing.T) {
	const writable, shared = "iscsi: {iqn: disk}", "iscsi: {iqn: disk, readOnly: true}"
	onePod := []string{boundClaim("data", "ReadWriteOncePod"), "{kind: PersistentVolume, metadata: {name: pv-data}}"}
	holder := func(source string) []string { return []string{runningOn("a1", "", mounts(source))} }
	runFilterCases(t, map[string]filterCase{
		"a disk that is in use":   {objects: holder(shared), spec: mounts(writable), fits: "a2 b1", why: reason.DiskConflict, copies: 2},
		"one that both only read": {objects: holder(shared), spec: mounts(shared), fits: everywhere, copies: 59},
		"another disk":            {objects: holder("iscsi: {iqn: other}"), spec: mounts(writable), fits: everywhere, copies: 3},
		"a claim for one pod":     {objects: onePod, spec: mounts(using("data")), fits: everywhere, copies: 1},
		"one that is in use":      {objects: append(holder(using("data")), onePod...), spec: mounts(using("data")), why: reason.ClaimInUse},
	})
}

func TestNodeVolumeLimits(t *testing.T) {
	disks := func(more ...string) []string {
		return append(more, diskClass, waitingClaim("data", "disk"), waitingClaim("other", "disk"), slotsOn("a1", 1), slotsOn("a2", 2))
	}
	attached := []string{diskIn("old", "a"), "{kind: VolumeAttachment, metadata: {name: old}, spec: {attacher: d, nodeName: a1, source: {persistentVolumeName: pv-old}}}"}
	runFilterCases(t, map[string]filterCase{
		"the last slot":              {objects: disks(), spec: mounts(using("data")), fits: everywhere},
		"one disk too many":          {objects: disks(), spec: mounts(using("data"), using("other")), fits: "a2 b1", why: reason.TooManyVolumes},
		"a disk that is named twice": {objects: disks(), spec: mounts(using("data"), using("data")), fits: everywhere},
		"a slot that is in use":      {objects: disks(runningOn("a1", "", mounts(using("other")))), spec: mounts(using("data")), fits: "a2 b1", why: reason.TooManyVolumes},
		"by the same disk":           {objects: disks(runningOn("a1", "", mounts(using("data")))), spec: mounts(using("data")), fits: everywhere},
		"by an attachment":           {objects: disks(attached...), spec: mounts(using("data")), fits: "a2 b1", why: reason.TooManyVolumes},
		"a disk for each copy":       {objects: disks(slotsOn("b1", 0)), spec: mounts(ephemeral("disk", "1Gi")), fits: "a1 a2", why: reason.TooManyVolumes, copies: 3},
		"a driver that is required":  {objects: disks("{kind: CSIDriver, metadata: {name: d}, spec: {preventPodSchedulingIfMissing: true}}"), spec: mounts(using("data")), fits: "a1 a2", why: reason.DriverMissing},
	})
}

func TestVolumeBinding(t *testing.T) {
	data, scratch := mounts(using("data")), mounts(ephemeral("disk", "1Gi"))
	claim := func(name, metadata, rest string) []string {
		return []string{diskClass, "{kind: PersistentVolumeClaim, metadata: {name: " + name + ", " + metadata + "}, spec: {storageClassName: disk}, " + rest + "}"}
	}
	runFilterCases(t, map[string]filterCase{
		"a bound volume":             {objects: []string{boundClaim("data", ""), diskIn("data", "b")}, spec: data, fits: "b1", why: reason.VolumeNodeConflict, copies: 20},
		"one that is gone":           {objects: []string{boundClaim("data", "")}, spec: data, why: reason.VolumeMissing},
		"a missing claim":            {spec: data, why: reason.ClaimMissing},
		"a lost claim":               {objects: claim("data", "", "status: {phase: Lost}"), spec: data, why: reason.ClaimUnusable},
		"one that is being deleted":  {objects: claim("data", "deletionTimestamp: '2025-01-01T00:00:00Z'", ""), spec: data, why: reason.ClaimUnusable},
		"another pod's claim":        {objects: claim("p-v0", "ownerReferences: [{uid: other, controller: true}]", ""), spec: scratch, why: reason.ClaimUnusable},
		"a class that binds at once": {objects: []string{"{kind: StorageClass, metadata: {name: disk}, provisioner: d}", waitingClaim("data", "disk")}, spec: data, why: reason.ClaimUnbound},
		"a selected node":            {objects: claim("data", "annotations: {volume.kubernetes.io/selected-node: a2}", ""), spec: data, fits: "a2", why: reason.ClaimOnOtherNode},
		"a free volume":              {objects: []string{localClass, waitingClaim("data", "local"), localDisk("one", "a2", "1Gi")}, spec: data, fits: "a2", why: reason.NoVolumeToBind},
		"storage capacity":           {objects: []string{diskClass, tracking, capacityOn("a1", "capacity: 1Gi"), capacityOn("a2", "capacity: 1023Mi")}, spec: scratch, fits: "a1", why: reason.InsufficientStorage, copies: 1},
		"a pod that names its node":  {objects: claim("data", "", ""), spec: "nodeName: a1, " + data, why: reason.ClaimNeedsScheduler},
	})
}

func TestVolumeZone(t *testing.T) {
	labelled := func(label string) []string {
		return []string{boundClaim("data", ""), "{kind: PersistentVolume, metadata: {name: pv-data, labels: {" + label + "}}}"}
	}
	data := mounts(using("data"))
	runFilterCases(t, map[string]filterCase{
		"a zone":                {objects: labelled(zoneKey + ": a"), spec: data, fits: "a1 a2", why: reason.VolumeZoneConflict},
		"several zones":         {objects: labelled(zoneKey + ": a__b"), spec: data, fits: everywhere},
		"the former label":      {objects: labelled(corev1.LabelFailureDomainBetaZone + ": b"), spec: data, fits: "b1", why: reason.VolumeZoneConflict},
		"a node without a zone": {objects: append(labelled(zoneKey+": b"), "{kind: Node, metadata: {name: a1}, status: {allocatable: {pods: '1'}}}"), spec: data, fits: "a1 b1", why: reason.VolumeZoneConflict},
	})
}

const webPod = "labels: {app: web}"

func TestPodTopologySpread(t *testing.T) {
	spread := func(key, more string) string {
		return "topologySpreadConstraints: [{whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, topologyKey: " + key + ", " + more + "}]"
	}
	inA, inBoth := []string{runningOn("a1", webPod, "")}, []string{runningOn("a1", webPod, ""), runningOn("b1", webPod, "")}
	byZone := spread(zoneKey, "maxSkew: 1")
	runFilterCases(t, map[string]filterCase{
		"no pod yet":                 {spec: byZone, fits: everywhere, copies: 41},
		"a zone that is ahead":       {objects: inA, spec: byZone, fits: "b1", why: reason.SpreadSkew},
		"a larger skew":              {objects: inA, spec: spread(zoneKey, "maxSkew: 2"), fits: everywhere},
		"another namespace":          {objects: []string{runningOn("a1", webPod+", namespace: other", "")}, spec: byZone, fits: everywhere},
		"a terminating pod":          {objects: []string{runningOn("a1", webPod+", deletionTimestamp: '2025-01-01T00:00:00Z'", "")}, spec: byZone, fits: everywhere},
		"enough domains":             {objects: inBoth, spec: spread(zoneKey, "maxSkew: 1, minDomains: 2"), fits: everywhere},
		"too few domains":            {objects: inBoth, spec: spread(zoneKey, "maxSkew: 1, minDomains: 3"), why: reason.SpreadSkew},
		"a key that some nodes lack": {objects: nodeA1("rack: r", "", ""), spec: spread("rack", "maxSkew: 1"), fits: "a1", why: reason.TopologyKeyMissing},
		"only the selected nodes":    {objects: inA, spec: byZone + ", nodeSelector: {" + zoneKey + ": a}", fits: "a1 a2", why: reason.LabelMismatch},
	})
}

func TestInterPodAffinity(t *testing.T) {
	term := func(kind, app, key string) string {
		return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s}]}}", kind, app, key)
	}
	const near, apart = "podAffinity", "podAntiAffinity"
	db := []string{runningOn("a1", "labels: {app: db}", "")}
	runFilterCases(t, map[string]filterCase{
		"affinity":                    {objects: db, spec: term(near, "db", zoneKey), fits: "a1 a2", why: reason.PodAffinityUnmet},
		"no such pod":                 {spec: term(near, "db", zoneKey), why: reason.PodAffinityUnmet},
		"the first of its group":      {spec: term(near, "web", "host"), fits: everywhere, copies: 20},
		"but only where the key is":   {spec: term(near, "web", "rack"), why: reason.TopologyKeyMissing},
		"anti-affinity":               {objects: db, spec: term(apart, "db", zoneKey), fits: "b1", why: reason.PodAntiAffinityConflict, copies: 20},
		"to itself":                   {spec: term(apart, "web", zoneKey), fits: everywhere, copies: 2},
		"over a key that no node has": {objects: db, spec: term(apart, "db", "rack"), fits: everywhere},
		"to another namespace":        {objects: []string{runningOn("a1", "labels: {app: db}, namespace: other", "")}, spec: term(apart, "db", zoneKey), fits: everywhere},
		"of a running pod":            {objects: []string{runningOn("a1", "", term(apart, "web", "host"))}, fits: "a2 b1", why: reason.RepelledByPod},
		"a running pod's affinity":    {objects: []string{runningOn("a1", "", term(near, "web", "host"))}, fits: everywhere},
	})
}

func TestNodeDeclaredFeatures(t *testing.T) {
	const restarting, isolated = "containers: [{restartPolicyRules: [{action: RestartAllContainers}]}]", "hostNetwork: true, hostUsers: false"
	declaring := nodeA1("", "", "declaredFeatures: [RestartAllContainersOnContainerExits]")
	runFilterCases(t, map[string]filterCase{
		"a feature that is declared": {objects: declaring, spec: restarting, fits: "a1", why: reason.NodeFeatureMissing},
		"another one":                {objects: declaring, spec: isolated, why: reason.NodeFeatureMissing},
		"both":                       {objects: declaring, spec: isolated + ", " + restarting, why: reason.NodeFeatureMissing},
		"none":                       {spec: "hostUsers: false", fits: everywhere},
	})

	filter, unchecked := framework.Open(storageCluster(t, "1.37")).Snapshot().NewNodeFilter(podOf("p", "", restarting))
	assert.Nil(t, filter)
	assert.Equal(t, []reason.Code{reason.NotChecked}, codes(unchecked), "nobody knows what a new node declares")
}

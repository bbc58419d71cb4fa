package volume_test

import (
	"math/rand"
	"slices"
	"strings"
	"testing"

	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/internal/testing/proptest"
	"github.com/kubematch/kubematch/internal/testing/sample"
	"github.com/kubematch/kubematch/volume"
)

func read[T any](t require.TestingT, fields string) *T {
	object := new(T)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), object))
	return object
}

func drawScene(seed int64) sample.StorageScene {
	r := rand.New(rand.NewSource(seed))
	s := sample.Storage(r)
	s.Doubt(r)
	return s
}

func TestVerdictsAndReasonsAgreeAndChangeNothing(t *testing.T) {
	proptest.ForAll(t, 40, (*rand.Rand).Int63, func(t require.TestingT, seed int64) {
		s := drawScene(seed)
		for _, node := range append([]*corev1.Node{nil}, s.Nodes...) {
			for _, claim := range s.Claims {
				for _, pv := range s.Volumes {
					require.Equal(t, volume.Suits(claim, pv, node), volume.Explain(claim, pv, node) == nil, "%s and %s", claim.Name, pv.Name)
				}
				for _, class := range s.Classes {
					p := volume.Provisioner{Class: class, Driver: s.Drivers[0], Capacities: s.Capacities}
					require.Equal(t, volume.CanProvision(claim, p, node), volume.ExplainProvision(claim, p, node) == nil)
				}
			}
		}
		require.Equal(t, drawScene(seed), s)
	})
}

func TestExplainNamesEachFault(t *testing.T) {
	claim := read[corev1.PersistentVolumeClaim](t, `metadata: {name: data}, spec: {storageClassName: ssd, volumeMode: Block, volumeAttributesClassName: gold,
		accessModes: [ReadWriteMany], selector: {matchLabels: {tier: fast}}, resources: {requests: {storage: 10Gi}}}`)
	pv := read[corev1.PersistentVolume](t, `metadata: {name: pv}, status: {phase: Released}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 10G},
		nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}}}`)
	var sentences []string
	for _, why := range volume.Explain(claim, pv, read[corev1.Node](t, "metadata: {labels: {zone: b, other: x}}")) {
		sentences = append(sentences, why.String())
	}
	assert.Equal(t, []string{
		"PersistentVolume/pv is not available: it is Released",
		`PersistentVolume/pv lacks the storage class ssd: it has ""`,
		"PersistentVolume/pv lacks the volume mode Block: it has Filesystem",
		`PersistentVolume/pv lacks the attributes class gold: it has ""`,
		"PersistentVolume/pv lacks the access modes [ReadWriteMany]: it has [ReadWriteOnce]",
		"needs tier=fast, but the label is absent",
		"PersistentVolume/pv lacks the size 10Gi: it has 10G",
		"the claim data needs a node with zone in (a), but found zone=b (PersistentVolume/pv)",
	}, sentences)
}

func TestZoneRulesAgainstTheFilter(t *testing.T) {
	key := gen.OneConstOf(corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion)
	proptest.Check(t, 2000, prop.ForAll(func(placed, node map[string]string) bool {
		pv, want := &corev1.PersistentVolume{}, true
		pv.Labels = placed
		for key, text := range pv.Labels {
			value, present := node[key]
			if !present {
				value, present = node[strings.Replace(key, "failure-domain.beta", "topology", 1)]
			}
			zones := strings.Split(text, "__")
			want = want && (slices.Contains(zones, "") || present && slices.Contains(zones, value))
		}
		return volume.ZoneRules(pv).MatchesLabels(node) == (want || len(node) == 0)
	}, gen.MapOf(key, gen.OneConstOf("a", "b", "a__b", "a__", "a-__b", "")), gen.MapOf(key, gen.OneConstOf("a", "b", ""))))
}

func TestProvisioning(t *testing.T) {
	const lvm = "metadata: {name: lvm}, provisioner: lvm"
	claim := read[corev1.PersistentVolumeClaim](t, "metadata: {name: data}, spec: {storageClassName: lvm, resources: {requests: {storage: 10Gi}}}")
	node := read[corev1.Node](t, "metadata: {name: one, labels: {zone: a}}")
	tests := map[string]struct {
		class      string
		capacities []string
		want       string
	}{
		"enough":               {lvm, []string{"capacity: 1Gi", "capacity: 10Gi"}, ""},
		"nothing is added up":  {lvm, []string{"capacity: 6Gi", "capacity: 5Gi"}, "needs 10Gi, 6Gi free (StorageClass/lvm)"},
		"the maximum prevails": {lvm, []string{"capacity: 1Ti, maximumVolumeSize: 5Gi"}, "5Gi free"},
		"only a maximum":       {lvm, []string{"maximumVolumeSize: 10Gi"}, ""},
		"another class":        {"metadata: {name: other}, provisioner: lvm", []string{"capacity: 1Ti"}, "0 free"},
		"no provisioner":       {"provisioner: kubernetes.io/no-provisioner", nil, "its class provisions none"},
		"another zone":         {lvm + ", allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]", nil, "only for zone in (b), but found zone=a"},
	}
	for name, test := range tests {
		p := volume.Provisioner{Class: read[storagev1.StorageClass](t, test.class), Driver: read[storagev1.CSIDriver](t, "spec: {storageCapacity: true}")}
		for _, sizes := range test.capacities {
			p.Capacities = append(p.Capacities, read[storagev1.CSIStorageCapacity](t, "storageClassName: lvm, nodeTopology: {}, "+sizes))
		}
		if assert.Equal(t, test.want == "", volume.CanProvision(claim, p, node), name) && test.want != "" {
			assert.Contains(t, volume.ExplainProvision(claim, p, node)[0].String(), test.want, name)
		}
	}
	assert.True(t, volume.CanProvision(claim, volume.Provisioner{Class: read[storagev1.StorageClass](t, lvm)}, node), "a driver that publishes nothing")
}

func TestDefaultClassIsTheNewestThenTheFirst(t *testing.T) {
	class := func(name, year, annotation string) *storagev1.StorageClass {
		return read[storagev1.StorageClass](t, "metadata: {name: "+name+", creationTimestamp: '"+year+"-01-01T00:00:00Z', annotations: {"+annotation+"}}")
	}
	const stable, beta = "storageclass.kubernetes.io/is-default-class: 'true'", "storageclass.beta.kubernetes.io/is-default-class: 'true'"
	classes := []*storagev1.StorageClass{nil, class("plain", "2026", ""), class("a", "2024", stable), class("c", "2025", stable), class("b", "2025", beta)}
	assert.Equal(t, "b", volume.DefaultClass(classes).Name)
	assert.Nil(t, volume.DefaultClass(classes[:2]))
}

func TestAttachments(t *testing.T) {
	for fields, want := range map[string]volume.Attachment{
		"spec: {csi: {driver: d, volumeHandle: h}}":                    {Driver: "d", Handle: "h"},
		"spec: {awsElasticBlockStore: {volumeID: 'aws://zone/vol-1'}}": {Driver: "ebs.csi.aws.com", Handle: "vol-1"},
		"spec: {azureDisk: {diskName: x, diskURI: uri}}":               {Driver: "disk.csi.azure.com", Handle: "uri"},
		"spec: {cinder: {volumeID: id}}":                               {Driver: "cinder.csi.openstack.org", Handle: "id"},
		"spec: {portworxVolume: {volumeID: id}}":                       {Driver: "pxd.portworx.com", Handle: "id"},
		"spec: {local: {path: /mnt}}":                                  {},
		"metadata: {labels: {topology.kubernetes.io/zone: us-east1-a__us-east1-b}}, spec: {gcePersistentDisk: {pdName: pd}}": {
			Driver: "pd.csi.storage.gke.io", Handle: "projects/UNSPECIFIED/regions/us-east1/disks/pd",
		},
	} {
		got, counts := volume.AttachmentOf(read[corev1.PersistentVolume](t, fields))
		assert.Equal(t, want, got)
		assert.Equal(t, want.Driver != "", counts)
	}
	inline, _ := volume.InlineAttachment(read[corev1.Volume](t, "awsElasticBlockStore: {volumeID: vol-1}"))
	assert.Equal(t, volume.Attachment{Driver: volume.DriverName(&storagev1.StorageClass{Provisioner: "kubernetes.io/aws-ebs"}), Handle: "vol-1"}, inline)
	_, counts := volume.InlineAttachment(read[corev1.Volume](t, "csi: {driver: d}"))
	assert.False(t, counts)

	csiNode := read[storagev1.CSINode](t, "spec: {drivers: [{name: d, allocatable: {count: 3}}, {name: e}]}")
	count, _ := volume.AttachLimit(csiNode, "d")
	_, limited := volume.AttachLimit(csiNode, "e")
	assert.Equal(t, 3, count)
	assert.False(t, limited)
}

func TestAnExtremeSizeIsComparedAtOnce(t *testing.T) {
	claim := claimOf("1")
	claim.Spec.Resources.Requests[corev1.ResourceStorage] = *resource.NewScaledQuantity(1, 999_999_999)
	assert.Len(t, volume.Explain(claim, diskIn("a", "disk", "1Gi"), nil), 1)
}

func TestNilArguments(t *testing.T) {
	claim, node := &corev1.PersistentVolumeClaim{}, &corev1.Node{}
	assert.False(t, volume.Suits(nil, nil, nil) || volume.Suits(claim, nil, node) || volume.CanProvision(claim, volume.Provisioner{}, node))
	assert.False(t, volume.IsBound(nil) || volume.NamesClass(nil) || volume.WaitsForConsumer(nil) || volume.Provisions(nil))
	assert.NotEmpty(t, volume.Explain(nil, nil, nil))
	assert.NotEmpty(t, volume.ExplainProvision(claim, volume.Provisioner{}, node))
	assert.True(t, volume.NodeRules(nil).Matches(node) && volume.ZoneRules(nil).Matches(node) && volume.ClassRules(nil).Matches(node))
	name, _ := volume.ClaimName(nil, nil)
	a, _ := volume.AttachmentOf(nil)
	b, _ := volume.InlineAttachment(nil)
	assert.Empty(t, name+a.Driver+b.Driver+volume.ClassName(nil)+volume.ClassOf(nil)+volume.DriverName(nil))
}

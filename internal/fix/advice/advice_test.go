package advice

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubematch/kubematch/reason"
)

func specOf(t *testing.T, text string) *corev1.PodSpec {
	t.Helper()
	spec := new(corev1.PodSpec)
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+text+"}"), spec))
	return spec
}

func TestBest(t *testing.T) {
	offered := func(risks ...Risk) (order []int) {
		var candidates []Candidate
		for i, r := range risks {
			candidates = append(candidates, Candidate{reason.Fix{Outcome: reason.Outcome{Nodes: i}}, r})
		}
		for _, fix := range Best(candidates) {
			order = append(order, fix.Outcome.Nodes)
		}
		return order
	}
	looser, smaller, lastResort := Risk{Kind: reason.LooserRule}, Risk{Kind: reason.SmallerRequest}, Risk{Kind: reason.Assumption, LastResort: true}
	assert.Equal(t, []int{3, 1, 2}, offered(smaller, looser, looser, Risk{}))
	assert.Equal(t, []int{1}, offered(lastResort, smaller))
	assert.Equal(t, []int{0}, offered(lastResort))
	assert.Equal(t, Risk{Kind: reason.SmallerRequest, Assumes: "x and y"}, Assuming("x").Plus(smaller).Plus(Assuming("y")).Plus(Assuming("x")))
}

func TestSlips(t *testing.T) {
	for written, want := range map[string][]string{
		"requests: {cpu: 500, memory: 256Mi}, limits: {cpu: 1000}": {"500m", "1"},
		"requests: {cpu: 500}":                                 {"500m"},
		"requests: {cpu: 250m, memory: 512Gi}":                 {"512Mi"},
		"requests: {memory: 512m}, limits: {memory: 1500m}":    {"512Mi", "1500Mi"},
		"requests: {memory: 512}":                              {"512Mi"},
		"requests: {cpu: 128, memory: 512Gi}":                  nil,
		"requests: {cpu: 64, memory: 512Mi}":                   nil,
		"requests: {memory: 128Gi}":                            nil,
		"requests: {cpu: 1, memory: 1Gi}, limits: {cpu: 1000}": nil,
		"requests: {cpu: 1e300, memory: -1m}":                  nil,
	} {
		var meant []string
		for _, s := range Slips(specOf(t, "containers: [{resources: {"+written+"}}]")) {
			meant = append(meant, s.Meant.String())
		}
		assert.Equal(t, want, meant, written)
	}
}

func TestMayLabel(t *testing.T) {
	for label, want := range map[[2]string]bool{
		{"team", "ml"}: true, {"example.com/workload", "batch"}: true, {"node-role.kubernetes.io/ingress", ""}: true,
		{"disk", "fast"}: false, {"tier", "ssd"}: false, {"example.com/rack", "r1"}: false, {"nvidia.com/gpu.product", "A10G"}: false,
		{"cloud.google.com/machine-family", "c3"}: false, {"topology.ebs.csi.aws.com/zone", "a"}: false, {"node-role.kubernetes.io/control-plane", ""}: false,
	} {
		assert.Equal(t, want, MayLabel(label[0], label[1]), label)
	}
}

func TestANeighbourIsNoTypo(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"prodution", "production"}: true, {"SSD", "ssd"}: true, {"on_demand", "on-demand"}: true,
		{"us-east-1a", "us-east-1b"}: false, {"pool-a", "pool-b"}: false, {"large", "xlarge"}: false, {"m5.large", "m5a.large"}: false, {"ssd", "hdd"}: false,
	} {
		assert.Equal(t, want, MeantValue("key", pair[0], pair[1]), pair)
	}
}

func TestTolerating(t *testing.T) {
	const never, lastResort = "never", "last resort"
	for _, c := range []struct{ key, value, spec, want string }{
		{"dedicated", "db", "", "assumption"},
		{"dedicated", "db", "nodeSelector: {role: db}", "correction"},
		{"nvidia.com/gpu", "present", "containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]", "correction"},
		{"nvidia.com/gpu", "present", "", lastResort},
		{"node-role.kubernetes.io/control-plane", "", "", lastResort},
		{"dedicated", "db", "tolerations: [{key: beside}]", "correction"},
		{"os", "windows", "", never},
		{"os", "windows", "nodeSelector: {kubernetes.io/os: windows}", "correction"},
		{"node.kubernetes.io/disk-pressure", "", "", never},
		{"node.cilium.io/agent-not-ready", "true", "", never},
	} {
		r, ok := Tolerating(corev1.Taint{Key: c.key, Value: c.value}, []corev1.Taint{{Key: "beside"}}, specOf(t, c.spec))
		got := r.Kind.String()
		switch {
		case !ok:
			got = never
		case r.LastResort:
			got = lastResort
		}
		assert.Equal(t, c.want, got, c)
	}
}

package spelling_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/reason"
)

func misspelt(key, found, meant string) []reason.Reason {
	if meant == "" {
		return nil
	}
	return []reason.Reason{{Code: reason.Misspelling, Subject: key, Found: found, Want: meant}}
}

func TestKeys(t *testing.T) {
	for key, meant := range map[string]string{
		"kubernetes.io/hostname":           "",
		"beta.kubernetes.io/arch":          "",
		"kubernetes.io/role":               "",
		"kubernetes.io/rack":               "",
		"kubernetes.io/host":               "",
		"topology.kubernetes.io/node":      "",
		"example.com/zone":                 "",
		"karpenter.k8s.aws/instance-size":  "",
		"zone":                             "",
		"":                                 "",
		"kubernetes.io/host-name":          "kubernetes.io/hostname",
		"kuberentes.io/OS":                 "kubernetes.io/os",
		"kubernetes.io.arch":               "kubernetes.io/arch",
		"karpenter.sh/capacityType":        "karpenter.sh/capacity-type",
		"topology.kubernetes.io/zones":     "topology.kubernetes.io/zone",
		"kubernetes.io/instance-type":      "node.kubernetes.io/instance-type",
		"karpenter.k8s.aws/capacity-type":  "karpenter.sh/capacity-type",
		"node.kubernetes.io/instance_type": "node.kubernetes.io/instance-type",
	} {
		assert.Equal(t, misspelt(key, key, meant), spelling.Check(key, []string{"any"}), key)
	}
}

func TestValues(t *testing.T) {
	for key, values := range map[string]map[string]string{
		"karpenter.sh/capacity-type":  {"spot": "", "on_demand": "on-demand", "OnDemand": "on-demand", "sopt": "spot", "preemptible": "", "x86_64": ""},
		"kubernetes.io/arch":          {"arm": "", "amd64": "", "X86_64": "amd64", "aarch64": "arm64", "AMD64": "amd64", "mips64": ""},
		"kubernetes.io/os":            {"Linux": "linux", "darwin": "", "": ""},
		"topology.kubernetes.io/zone": {"anything": ""},
	} {
		for value, meant := range values {
			assert.Equal(t, misspelt(key, value, meant), spelling.Check(key, []string{value}), value)
		}
	}
}

func TestNearest(t *testing.T) {
	candidates := []string{"large", "xlarge", "standard-a", "standard-bb"}
	for text, meant := range map[string]string{
		"large": "", "larg": "large", "lareg": "large", "2large": "large", "lrg": "", "lorga": "",
		"standard-cb": "standard-bb", "stendard_a": "standard-a", "stendart_a": "",
	} {
		got, ok := spelling.Nearest(text, candidates)
		assert.Equal(t, meant, got, text)
		assert.Equal(t, meant != "", ok, text)
	}
}

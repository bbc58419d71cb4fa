package advice

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/internal/label/syntax"
	"github.com/kubematch/kubematch/reason"
)

// No list of keys could be complete, so these go by the words in a label's name.
var (
	osWords     = []string{"os", "windows", "linux"}
	archWords   = []string{"arch", "architecture"}
	deviceWords = []string{"gpu", "gpus", "accelerator", "tpu", "fpga", "neuron", "nvidia", "cuda"}
	factWords   = slices.Concat(osWords, archWords, deviceWords, []string{
		"topology", "region", "zone", "az", "datacenter", "dc", "site", "location", "rack", "host", "hostname", "subnet",
		"hardware", "instance", "machine", "vm", "sku", "family", "generation", "size", "cpu", "cores", "memory", "ram", "numa",
		"disk", "disktype", "storage", "storagetype", "ssd", "hdd", "nvme", "nic", "kernel", "spot", "preemptible", "lifecycle",
	})
	// Kubernetes, an autoscaler, a cloud or a vendor's agent sets the labels under these.
	factDomains = []string{
		"kubernetes.io", "k8s.io", "x-k8s.io", "karpenter.sh", "k8s.aws", "aws.com", "amazon.com", "amazonaws.com", "google.com", "gke.io",
		"azure.com", "oraclecloud.com", "digitalocean.com", "nvidia.com", "amd.com", "intel.com",
	}
)

func hasWord(text string, words []string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) }), func(word string) bool {
		return slices.Contains(words, word)
	})
}

func nameOf(key string) string {
	return key[strings.IndexByte(key, '/')+1:]
}

func under(key string, domains ...string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	return prefixed && slices.ContainsFunc(domains, func(owner string) bool { return strings.HasSuffix("."+domain, "."+owner) })
}

// MayLabel reports whether nodes may be given the label, or lose it. That is so for one that says what
// a node is for, and not for one that says what or where it is.
func MayLabel(key, value string) bool {
	forPeople := under(key, "node-role.kubernetes.io", corev1.LabelNamespaceNodeRestriction) && !isControlPlane(key)
	return syntax.IsKey(key) && (forPeople || !under(key, factDomains...)) && len(spelling.Check(key, nil)) == 0 &&
		!hasWord(nameOf(key), factWords) && !hasWord(value, factWords)
}

// MayPinTo reports whether a pod's rule may be given another value for the key.
func MayPinTo(key string) bool {
	return key != corev1.LabelHostname && key != metav1.ObjectNameField
}

// Loosening judges a change to a pod's rule on a key that lets in a node with this value, which is
// empty if the node lacks the label.
func Loosening(key, value string) (r Risk, ok bool) {
	switch {
	case hasWord(key, deviceWords):
		return Risk{}, false
	case !MayPinTo(key):
		return Risk{Kind: reason.LooserRule, Assumes: "the pod needs nothing that only its host has"}, true
	}
	r, ok = Widening(key, value)
	return r.Plus(Risk{Kind: reason.LooserRule}), ok
}

// Widening is [Loosening] for the requirement of a pool.
func Widening(key, value string) (r Risk, ok bool) {
	switch name := nameOf(key); {
	case hasWord(name, osWords):
		return Risk{}, false
	case hasWord(name, archWords):
		return OtherArchitecture(value), true
	case strings.EqualFold(value, "spot"):
		return Assuming("the work can bear being interrupted"), true
	}
	return Risk{Kind: reason.MoreCapacity}, true
}

// IsSpot reports whether a node's labels say that its provider may take it back at any time.
func IsSpot(labels map[string]string) bool {
	for key, value := range labels {
		if strings.EqualFold(value, "spot") || value == "true" && hasWord(nameOf(key), []string{"spot", "preemptible"}) {
			return true
		}
	}
	return false
}

// OtherArchitecture is the risk of running where the pod could not before.
func OtherArchitecture(arch string) Risk {
	return Assuming("the images run on " + cmp.Or(arch, "every architecture"))
}

// SuitsOS reports whether a pod may be sent to a node of this system, which is empty if unknown. One that says nothing of
// Windows is taken to be for Linux.
func SuitsOS(spec *corev1.PodSpec, nodeOS string) bool {
	if spec.OS != nil {
		return nodeOS == "" || nodeOS == string(spec.OS.Name)
	}
	return nodeOS != string(corev1.Windows) || selects(spec, func(_, value string) bool { return strings.EqualFold(value, nodeOS) })
}

// WantedLabels returns, by key, the values of node labels that a pod asks for. A value is empty if any will do.
func WantedLabels(spec *corev1.PodSpec) map[string][]string {
	wanted := map[string][]string{}
	for key, value := range spec.NodeSelector {
		wanted[key] = []string{value}
	}
	for _, term := range cmp.Or(nodeterm.Required(spec), &corev1.NodeSelector{}).NodeSelectorTerms {
		for _, e := range term.MatchExpressions {
			switch e.Operator {
			case corev1.NodeSelectorOpExists:
				wanted[e.Key] = append(wanted[e.Key], "")
			case corev1.NodeSelectorOpIn:
				wanted[e.Key] = append(wanted[e.Key], e.Values...)
			}
		}
	}
	return wanted
}

// selects reports whether the pod asks for a node label that passes the test.
func selects(spec *corev1.PodSpec, test func(key, value string) bool) bool {
	for key, values := range WantedLabels(spec) {
		if slices.ContainsFunc(values, func(value string) bool { return test(key, value) }) {
			return true
		}
	}
	return false
}

// MeantKey returns the label of a node that a key, which the node lacks, is a misspelling or the former name of.
func MeantKey(key string, labels map[string]string) (meant string, ok bool) {
	if typos := spelling.Check(key, nil); len(typos) > 0 {
		_, ok = labels[typos[0].Want]
		return typos[0].Want, ok
	}
	for candidate := range labels {
		if (isTypo(key, candidate) || isControlPlane(key) && isControlPlane(candidate) && key != candidate) && (!ok || candidate < meant) {
			meant, ok = candidate, true
		}
	}
	return meant, ok
}

// MeantValue reports whether what a rule has for a key is a misspelling of a node's value.
func MeantValue(key, written, value string) bool {
	typos := spelling.Check(key, []string{written})
	return len(typos) > 0 && typos[0].Want == value || MayPinTo(key) && isTypo(written, value)
}

// isTypo leaves out the near pairs that usually both exist: us-east-1a and us-east-1b, pool-a and
// pool-b, large and xlarge.
func isTypo(written, meant string) bool {
	plain := strings.NewReplacer("-", "", "_", "")
	a, b := plain.Replace(strings.ToLower(written)), plain.Replace(strings.ToLower(meant))
	if a == b || len(a) < 4 || len(b) < 4 {
		return a == b && a != "" && written != meant
	}
	onlyTheEnd := len(a) == len(b) && a[:len(a)-1] == b[:len(b)-1]
	return a[0] == b[0] && !onlyTheEnd && !strings.ContainsAny(nameOf(a)+nameOf(b), "0123456789") && spelling.OneEditApart(a, b)
}

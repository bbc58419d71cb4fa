// Package spelling finds the well-known node label that a misspelt key or value was meant to be.
package spelling

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/reason"
)

// valuesOf lists well-known keys. Their values are listed where there is a fixed set.
var valuesOf = map[string][]string{
	"kubernetes.io/arch":                       {"amd64", "arm64", "arm", "ppc64le", "s390x", "riscv64", "386"},
	"kubernetes.io/os":                         {"linux", "windows"},
	"kubernetes.io/hostname":                   nil,
	"node.kubernetes.io/instance-type":         nil,
	"node.kubernetes.io/windows-build":         nil,
	"topology.kubernetes.io/region":            nil,
	"topology.kubernetes.io/zone":              nil,
	"beta.kubernetes.io/arch":                  nil,
	"beta.kubernetes.io/os":                    nil,
	"beta.kubernetes.io/instance-type":         nil,
	"failure-domain.beta.kubernetes.io/region": nil,
	"failure-domain.beta.kubernetes.io/zone":   nil,
	"karpenter.sh/capacity-type":               {"on-demand", "spot", "reserved"},
	"karpenter.sh/nodepool":                    nil,
}

// otherNames are what other tools call an architecture.
var otherNames = map[string]string{"x86_64": "amd64", "x86-64": "amd64", "x64": "amd64", "aarch64": "arm64"}

// Check returns a Misspelling for a key that is close to a well-known one, or for each value that is
// close to one that a well-known key takes. Anything else may be the cluster's own, and passes.
func Check(key string, values []string) []reason.Reason {
	known, wellKnown := valuesOf[key]
	if !wellKnown {
		if meant, ok := nearestKey(key); ok {
			return []reason.Reason{{Code: reason.Misspelling, Subject: key, Found: key, Want: meant}}
		}
		return nil
	}
	var warnings []reason.Reason
	for _, value := range values {
		meant, ok := Nearest(value, known)
		if other := otherNames[strings.ToLower(value)]; slices.Contains(known, other) {
			meant, ok = other, true
		}
		if ok {
			warnings = append(warnings, reason.Reason{Code: reason.Misspelling, Subject: key, Found: value, Want: meant})
		}
	}
	return warnings
}

// ownPrefixes are those under which a well-known name is no label of the cluster's own.
var ownPrefixes = []string{"kubernetes.io", "node.kubernetes.io", "topology.kubernetes.io", "karpenter.sh", "karpenter.k8s.aws"}

func nearestKey(key string) (meant string, ok bool) {
	keys := slices.Sorted(maps.Keys(valuesOf))
	prefix, name, _ := strings.Cut(key, "/")
	// A long prefix must not buy a short name two edits: kubernetes.io/rack is not kubernetes.io/arch.
	alike := slices.DeleteFunc(slices.Clone(keys), func(known string) bool {
		knownPrefix, knownName, _ := strings.Cut(known, "/")
		_, near := Nearest(name, []string{knownName})
		return prefix == knownPrefix && !near
	})
	if meant, ok = Nearest(key, alike); ok || !slices.Contains(ownPrefixes, prefix) {
		return meant, ok
	}
	// The right name under the wrong prefix, as in kubernetes.io/zone.
	for _, known := range keys {
		if strings.HasSuffix(known, "/"+name) && !strings.Contains(known, "beta.") {
			return known, true
		}
	}
	return "", false
}

// Nearest returns the first of the closest candidates, if text is not itself one of them and is
// within a typo of it: apart from case, one edit, or two for a long word.
func Nearest(text string, candidates []string) (meant string, ok bool) {
	if slices.Contains(candidates, text) {
		return "", false
	}
	const longWord = 8
	fewest := 2
	if len(text) >= longWord {
		fewest = 3
	}
	for _, candidate := range candidates {
		if gap := len(text) - len(candidate); gap >= fewest || -gap >= fewest {
			continue
		}
		if edits := distance(strings.ToLower(text), strings.ToLower(candidate)); edits < fewest {
			meant, ok, fewest = candidate, true, edits
		}
	}
	return meant, ok
}

// OneEditApart reports whether one slip of the finger turns a into b.
func OneEditApart(a, b string) bool {
	return max(len(a), len(b))-min(len(a), len(b)) <= 1 && distance(a, b) == 1
}

// distance counts the insertions, deletions, replacements and swaps of neighbours from a to b.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(previous[j], row[j-1], previous[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = previous[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

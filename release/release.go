// Package release names the Kubernetes that an answer is for: a version from 1.32 to 1.37, and its
// feature gates. Parse one once, and give it to the Config of each package that you use.
//
// A [Release] is a small, immutable, comparable value. It stands for the latest patch of its version.
package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// The minor versions whose rules are known.
const (
	oldest = 32
	newest = 37
)

// assumed is the minor version of the zero Release.
const assumed = 34

// Release is a version of Kubernetes with its feature gates.
//
// The zero value means that none was given. It has the rules of 1.34 and its default gates, but where
// the objects show a later version, an answer follows them or is Unknown. So it does not equal the
// result of parsing "1.34".
type Release struct {
	version    uint32 // the minor version, or 0 if none was given
	flipped    uint64 // a bit for each Gate that is not at its default
	unmodelled string // the other such gates that bear on an answer, sorted, with spaces between
}

// Oldest returns the oldest version whose rules are known, with its default gates.
func Oldest() Release { return Release{version: oldest} }

// Newest returns the newest version whose rules are known, with its default gates.
func Newest() Release { return Release{version: newest} }

// Parse reads a version such as "1.37", or a server's own, such as "v1.36.2-eks-1a2b3c". gates has
// the settings of --feature-gates, and may be nil.
//
// A version before 1.32 is an error. So is a gate that the version does not have, or has locked to the
// other value. A version after the newest is answered as the newest, and may name gates that the newest
// lacks, which are ignored; see [Release.Known].
func Parse(text string, gates map[string]bool) (Release, error) {
	v, err := version.ParseGeneric(text)
	if err != nil {
		return Release{}, fmt.Errorf("%q is no Kubernetes version, such as 1.%d or v1.%[2]d.2", text, newest)
	}
	if v.Major() != 1 || v.Minor() < oldest || v.Minor() > 9999 {
		return Release{}, fmt.Errorf("version %s of Kubernetes is not supported: it must be 1.%d or a later 1.x", v, oldest)
	}
	r := Release{version: uint32(v.Minor())}
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		if err := r.set(name, gates[name]); err != nil {
			return Release{}, err
		}
	}
	return r, nil
}

func (r *Release) set(name string, on bool) error {
	spec, found := lookup(name)
	exists, byDefault, locked := spec.in(r.minor())
	switch {
	case !exists && !r.Known():
		return nil
	case !found:
		return fmt.Errorf("unknown feature gate %q", name)
	case !exists:
		return fmt.Errorf("unknown feature gate %q: Kubernetes 1.%d does not have it", name, r.minor())
	case on == byDefault:
		return nil
	case locked:
		return fmt.Errorf("feature gate %s is locked to %t in Kubernetes 1.%d", name, byDefault, r.minor())
	}
	for g := range modelled {
		if modelled[g].name == name {
			r.flipped |= 1 << g
		}
	}
	if len(spec.areas) > 0 {
		r.unmodelled = strings.TrimSpace(r.unmodelled + " " + name)
	}
	return nil
}

// minor returns the minor version whose rules apply.
func (r Release) minor() int { return min(cmp.Or(int(r.version), assumed), newest) }

// AtLeast reports whether the rules of version 1.minor, or of a later one, apply.
func (r Release) AtLeast(minor int) bool { return r.minor() >= minor }

// Enabled reports whether the gate is on.
func (r Release) Enabled(g Gate) bool {
	return int(g) < len(modelled) && r.AtLeast(modelled[g].on) != (r.flipped>>g&1 == 1)
}

// Known reports whether the version's own rules are known. If not, answers follow [Newest], and list
// that among what they did not check.
func (r Release) Known() bool { return r.version <= newest }

// Unmodelled returns the names of the gates that are not at their default, bear on the area, and
// that no rule here follows. They make answers in that area Unknown.
func (r Release) Unmodelled(area Area) []string {
	var names []string
	for name := range strings.FieldsSeq(r.unmodelled) {
		if spec, _ := lookup(name); slices.Contains(spec.areas, string(area)) {
			names = append(names, name)
		}
	}
	return names
}

// String returns the version without its gates, such as "1.37".
func (r Release) String() string { return fmt.Sprintf("1.%d", cmp.Or(r.version, assumed)) }

// MarshalText returns the version, and then each gate that changes an answer, as in
// "1.37,VolumeLimitScaling=false".
func (r Release) MarshalText() ([]byte, error) {
	text := []byte(r.String())
	for g := range Gate(len(modelled)) {
		if r.flipped>>g&1 == 1 {
			text = fmt.Appendf(text, ",%s=%t", g, r.Enabled(g))
		}
	}
	for name := range strings.FieldsSeq(r.unmodelled) {
		spec, _ := lookup(name)
		_, byDefault, _ := spec.in(r.minor())
		text = fmt.Appendf(text, ",%s=%t", name, !byDefault)
	}
	return text, nil
}

// UnmarshalText reads what [Release.MarshalText] writes, so a Release can be a flag.TextVar.
func (r *Release) UnmarshalText(text []byte) error {
	if r == nil {
		return errors.New("cannot unmarshal into a nil *Release")
	}
	parts := strings.Split(string(text), ",")
	gates := map[string]bool{}
	for _, setting := range parts[1:] {
		name, value, _ := strings.Cut(setting, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			return fmt.Errorf("feature gate %q must end in =true or =false", setting)
		}
		gates[strings.TrimSpace(name)] = on
	}
	parsed, err := Parse(strings.TrimSpace(parts[0]), gates)
	if err != nil {
		return err
	}
	*r = parsed
	return nil
}

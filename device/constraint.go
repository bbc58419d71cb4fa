package device

import (
	"fmt"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
)

// constraint asks that an attribute be the same on some of a claim's devices, or differ on each.
type constraint struct {
	field     string
	attribute expr.Name
	distinct  bool
}

func (c constraint) String() string {
	if c.distinct {
		return fmt.Sprintf("a distinct %s/%s", c.attribute.Domain, c.attribute.ID)
	}
	return fmt.Sprintf("the same %s/%s", c.attribute.Domain, c.attribute.ID)
}

// covers reports whether a list of requests, as in a constraint or a configuration, includes an
// alternative. An empty list includes all.
func covers(requests []string, alternative string) bool {
	request, _, _ := strings.Cut(alternative, "/")
	return len(requests) == 0 || slices.Contains(requests, alternative) || slices.Contains(requests, request)
}

// value is an attribute's value in a comparable form. Versions are compared as text.
type value struct {
	kind   byte
	number int64
	text   string
}

func valueOf(a resourcev1.DeviceAttribute) value {
	switch {
	case a.IntValue != nil:
		return value{kind: 'i', number: *a.IntValue}
	case a.BoolValue != nil:
		return value{kind: 'b', number: int64(bit(*a.BoolValue))}
	case a.StringValue != nil:
		return value{kind: 's', text: *a.StringValue}
	case a.VersionValue != nil:
		return value{kind: 'v', text: *a.VersionValue}
	default:
		return value{}
	}
}

// group numbers the values of an attribute on one node, in the order that they appear. So nodes
// whose values differ, but fall into the same pattern, get the same numbers.
type group uint32

// noGroup is that of a device without the attribute.
const noGroup group = 0

// appendGroups appends the group of each device. It uses seen as scratch space.
func (c constraint) appendGroups(groups []group, views []*view, seen map[value]group) []group {
	clear(seen)
	for _, v := range views {
		for i := range v.devices {
			attribute, _ := expr.Lookup(v.devices[i].Attributes, v.pool.driver, c.attribute)
			found := valueOf(attribute)
			g := seen[found]
			if g == noGroup && found != (value{}) {
				g = group(len(seen) + 1)
				seen[found] = g
			}
			groups = append(groups, g)
		}
	}
	return groups
}

// members is the state of one constraint during a search.
type members struct {
	distinct bool
	groups   []group // by device
	chosen   []member
	// lastOnly has the fault of releases before 1.37, which compare a device only with the last
	// one chosen for each request, and forget that one when they backtrack.
	lastOnly bool
}

type member struct {
	group   group
	request int
}

func (m *members) admits(device int) bool {
	g := m.groups[device]
	if m.distinct {
		return g != noGroup && !slices.ContainsFunc(m.chosen, func(other member) bool { return other.group == g })
	}
	return g != noGroup && (len(m.chosen) == 0 || m.chosen[0].group == g)
}

func (m *members) add(device, request int) {
	if m.lastOnly {
		m.remove(request)
	}
	m.chosen = append(m.chosen, member{m.groups[device], request})
}

// remove drops the last device, if it is the request's.
func (m *members) remove(request int) {
	if last := len(m.chosen) - 1; last >= 0 && m.chosen[last].request == request {
		m.chosen = m.chosen[:last]
	}
}

package device

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubematch/kubematch/device/internal/expr"
)

// constraint asks that an attribute be the same on some of a claim's devices, or differ on each.
type constraint struct {
	field     string
	attribute expr.Name
	column    digest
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

// group numbers the values of an attribute on one node, in the order that they appear. So nodes
// whose values differ, but fall into the same pattern, get the same numbers.
type group uint32

// noGroup is that of a device without the attribute.
const noGroup group = 0

// appendGroups appends the group of each device. It uses seen as scratch space.
func (c constraint) appendGroups(groups []group, views []*view, seen map[value]group) []group {
	if len(views) == 1 && len(views[0].slices) == 1 {
		if column := views[0].slices[0].columns.find(c.column); column.pattern != nil {
			return append(groups, column.groups...)
		}
	}
	clear(seen)
	for _, v := range views {
		for _, s := range v.slices {
			column := s.columns.find(c.column)
			for i := range s.Devices {
				if column.pattern == nil || column.groups[i] == noGroup {
					groups = append(groups, noGroup)
					continue
				}
				found := column.values[column.groups[i]-1]
				if seen[found] == noGroup {
					seen[found] = group(len(seen) + 1)
				}
				groups = append(groups, seen[found])
			}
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

package release

import (
	_ "embed"
	"strings"
)

// Area is a kind of answer that a feature gate can bear on.
type Area string

// The areas. An answer about a pod with volumes is in both Scheduling and Volumes, and so on.
const (
	Admission  Area = "admission"
	Scheduling Area = "scheduling"
	Volumes    Area = "volumes"
	Devices    Area = "devices"
	Workloads  Area = "workloads"
)

//go:embed gates.txt
var table string

// gateSpec is a line of the table, whose head explains the columns.
type gateSpec struct {
	states string
	areas  []string
}

func lookup(name string) (spec gateSpec, found bool) {
	for line := range strings.Lines(table) {
		first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if first == name && first != "#" {
			states, areas, _ := strings.Cut(rest, " ")
			return gateSpec{states, strings.Fields(strings.ReplaceAll(areas, ",", " "))}, true
		}
	}
	return gateSpec{}, false
}

func (s gateSpec) in(minor int) (exists, on, locked bool) {
	if minor-oldest >= len(s.states) {
		return false, false, false
	}
	state := s.states[minor-oldest]
	return state != '-', state == '1' || state == 'L', state == 'L' || state == 'X'
}

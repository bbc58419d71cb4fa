package device

import (
	"crypto/sha256"
	"fmt"
	"strconv"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/device/internal/expr"
)

// digest stands for a description, so that like things are found without comparing them.
type digest [16]byte

func digestOf(description []byte) digest {
	sum := sha256.Sum256(description)
	return digest(sum[:len(digest{})])
}

// columnID is the digest of the name of an attribute or a capacity.
func columnID(name expr.Name) digest {
	return digestOf(fmt.Appendf(nil, "%t%q%q", name.Capacity, name.Domain, name.ID))
}

// column is the values that one name has on the devices of a slice.
type column struct {
	id, digest digest
	*pattern
}

// pattern says which devices have the same value.
type pattern struct {
	name expr.Name
	// groups is by device. The value of group g is values[g-1].
	groups []group
	values []value
}

// columns is few enough to search in order.
type columns []column

// find returns the zero column if no device has the name.
func (c columns) find(id digest) column {
	for i := range c {
		if c[i].id == id {
			return c[i]
		}
	}
	return column{}
}

// columnsOf returns a column for each name that a device has, and one for the name that stands for all.
func columnsOf(driver string, devices []resourcev1.Device) columns {
	var patterns []*pattern
	byName, groups := map[expr.Name]*pattern{}, map[*pattern]map[value]group{}
	for i := range devices {
		for _, name := range expr.Names(driver, &devices[i]) {
			p := byName[name]
			if p == nil {
				p = &pattern{name: name, groups: make([]group, len(devices))}
				patterns, byName[name], groups[p] = append(patterns, p), p, map[value]group{}
			}
			v := valueOf(driver, &devices[i], name)
			if groups[p][v] == noGroup {
				p.values = append(p.values, v)
				groups[p][v] = group(len(p.values))
			}
			p.groups[i] = groups[p][v]
		}
	}
	all := make(columns, 0, len(patterns)+1)
	var whole []byte
	for _, p := range patterns {
		c := column{columnID(p.name), digestOf(fmt.Appendf(nil, "%d%q", p.groups, p.values)), p}
		all, whole = append(all, c), append(append(whole, c.id[:]...), c.digest[:]...)
	}
	return append(all, column{columnID(expr.Name{}), digestOf(whole), &pattern{groups: make([]group, len(devices))}})
}

// value is that of an attribute or a capacity, as text that starts with its type. So constraints
// compare versions as text, as the scheduler does.
type value string

func valueOf(driver string, d *resourcev1.Device, name expr.Name) value {
	if name.Capacity {
		capacity, _ := expr.Lookup(d.Capacity, driver, name)
		// Whether a quantity counts as an integer depends on how it was written.
		_, isInteger := capacity.Value.AsInt64()
		return value(strconv.FormatBool(isInteger) + " " + capacity.Value.String())
	}
	switch a, _ := expr.Lookup(d.Attributes, driver, name); {
	case a.IntValue != nil:
		return value("int " + strconv.FormatInt(*a.IntValue, 10))
	case a.BoolValue != nil:
		return value("bool " + strconv.FormatBool(*a.BoolValue))
	case a.StringValue != nil:
		return value("string " + *a.StringValue)
	case a.VersionValue != nil:
		return value("version " + *a.VersionValue)
	default:
		return ""
	}
}

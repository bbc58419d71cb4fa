package device

import (
	"fmt"
	"slices"

	"github.com/kubematch/kubematch/device/internal/expr"
	"github.com/kubematch/kubematch/internal/label/spelling"
	"github.com/kubematch/kubematch/reason"
)

// misspellings returns a Misspelling for each name that was read, is not known, and is near one that is.
func misspellings(read, known []expr.Name) []reason.Reason {
	var reasons []reason.Reason
	for _, name := range read {
		if name.ID == "" || slices.Contains(known, name) {
			continue
		}
		found, meant := nearest(name, known)
		r := reason.Reason{Code: reason.Misspelling, Subject: name.Domain + "/" + name.ID, Found: found, Want: meant}
		if meant != "" && !slices.Contains(reasons, r) {
			reasons = append(reasons, r)
		}
	}
	return reasons
}

// nearest returns the part of name that seems wrong, and what was meant, or "".
func nearest(name expr.Name, known []expr.Name) (found, meant string) {
	var ids, domains []string
	for _, other := range known {
		switch {
		case other.Capacity != name.Capacity:
			if other.Domain == name.Domain && other.ID == name.ID {
				return path(name), path(other)
			}
		case other.Domain == name.Domain:
			ids = append(ids, other.ID)
		case other.ID == name.ID:
			domains = append(domains, other.Domain)
		}
	}
	if id, ok := spelling.Nearest(name.ID, ids); ok {
		return name.ID, id
	}
	domain, _ := spelling.Nearest(name.Domain, domains)
	return name.Domain, domain
}

// path returns how a selector reads the name.
func path(name expr.Name) string {
	if name.Capacity {
		return fmt.Sprintf("device.capacity[%q].%s", name.Domain, name.ID)
	}
	return fmt.Sprintf("device.attributes[%q].%s", name.Domain, name.ID)
}

// withSpelling adds a suggestion to the error of a selector that read a name near one that the device has.
func withSpelling(err error, reasons []reason.Reason) error {
	if len(reasons) == 0 {
		return err
	}
	return &reasonedError{fmt.Errorf("%w; did you mean %s?", err, reasons[len(reasons)-1].Want), reasons}
}

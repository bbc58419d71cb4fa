// Package taintrule reads DeviceTaintRules. It stands apart from package newer, so that only the
// packages for devices link their API group.
package taintrule

import (
	"errors"

	resourcev1 "k8s.io/api/resource/v1"

	"github.com/kubematch/kubematch/internal/api/newer"
)

// Rule adds a taint to the devices that it selects. A nil rule selects none.
type Rule struct {
	Name     string
	Taint    resourcev1.DeviceTaint
	selector *deviceTaintSelector
}

type deviceTaintSelector struct {
	Driver *string `json:"driver"`
	Pool   *string `json:"pool"`
	Device *string `json:"device"`
	// Only the alpha of 1.34 has these two.
	DeviceClassName string                      `json:"deviceClassName"`
	Selectors       []resourcev1.DeviceSelector `json:"selectors"`
}

// Of reads a DeviceTaintRule of any version.
func Of(object any) (rule Rule, err error) {
	var errs [4]error
	rule.Name, errs[0] = newer.Field[string](object, "metadata", "name")
	rule.Taint, errs[1] = newer.Field[resourcev1.DeviceTaint](object, "spec", "taint")
	rule.selector, errs[2] = newer.Field[*deviceTaintSelector](object, "spec", "deviceSelector")
	if s := rule.selector; s != nil && (s.DeviceClassName != "" || len(s.Selectors) > 0) {
		errs[3] = errors.New("spec.deviceSelector: deviceClassName and selectors, which 1.35 removed, are not supported")
	}
	return rule, errors.Join(errs[:]...)
}

// SelectsPool reports whether the rule may select devices of a pool.
func (r *Rule) SelectsPool(driver, pool string) bool {
	return r != nil && r.selector != nil && allows(r.selector.Driver, driver) && allows(r.selector.Pool, pool)
}

// SelectsDevice reports whether the rule selects a device of a pool that it selects.
func (r *Rule) SelectsDevice(name string) bool { return allows(r.selector.Device, name) }

func allows(wanted *string, name string) bool { return wanted == nil || *wanted == name }

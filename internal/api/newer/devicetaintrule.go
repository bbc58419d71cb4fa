package newer

import (
	"errors"

	resourcev1 "k8s.io/api/resource/v1"
)

// DeviceTaintRule adds a taint to the devices that it selects. A nil rule selects none.
type DeviceTaintRule struct {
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

// DeviceTaintRuleOf reads a DeviceTaintRule of any version.
func DeviceTaintRuleOf(object any) (rule DeviceTaintRule, err error) {
	var errs [4]error
	rule.Name, errs[0] = Field[string](object, "metadata", "name")
	rule.Taint, errs[1] = Field[resourcev1.DeviceTaint](object, "spec", "taint")
	rule.selector, errs[2] = Field[*deviceTaintSelector](object, "spec", "deviceSelector")
	if s := rule.selector; s != nil && (s.DeviceClassName != "" || len(s.Selectors) > 0) {
		errs[3] = errors.New("spec.deviceSelector: deviceClassName and selectors, which 1.35 removed, are not supported")
	}
	return rule, errors.Join(errs[:]...)
}

// SelectsPool reports whether the rule may select devices of a pool.
func (r *DeviceTaintRule) SelectsPool(driver, pool string) bool {
	return r != nil && r.selector != nil && allows(r.selector.Driver, driver) && allows(r.selector.Pool, pool)
}

// SelectsDevice reports whether the rule selects a device of a pool that it selects.
func (r *DeviceTaintRule) SelectsDevice(name string) bool { return allows(r.selector.Device, name) }

func allows(wanted *string, name string) bool { return wanted == nil || *wanted == name }

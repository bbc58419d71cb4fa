package ec2

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
	"github.com/kubematch/kubematch/internal/api/distinct"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/internal/label/nodeterm"
	"github.com/kubematch/kubematch/reason"
)

// ForNodeClass returns the catalog as the pools of one class see it. The class, typed or
// Unstructured, is an EC2NodeClass, or a NodeClass of EKS Auto Mode.
//
// Each type keeps its cpu, memory and devices, and gets the class's pods, disk and reserves. What the
// class cannot launch stays listed, but is not available: a zone without a subnet, or a type that
// lacks a feature. Only the class's own reservations are left.
//
// notChecked names what could change the result: a field that no rule has looked at, an expression in the
// kubelet's settings, a placement group, a reservation whose free count the catalog lacks, or a trait that it lacks.
func ForNodeClass(catalog *instancetype.Catalog, class runtime.Object) (view *instancetype.Catalog, notChecked []reason.Reason, err error) {
	c := new(nodeClass)
	if err := jsonfile.Object(class, &c.classObject); err != nil {
		return nil, nil, err
	}
	c.Kind = cmp.Or(c.Kind, ec2Kind)
	if c.Kind != ec2Kind && c.Kind != autoModeKind {
		return nil, nil, fmt.Errorf("kind: must be %s or %s, but is %.40q", ec2Kind, autoModeKind, c.Kind)
	}
	c.notChecked = jsonfile.Unread(class, c.Kind+"/"+c.Metadata.Name, knownFields)
	if err := c.readSettings(); err != nil {
		return nil, nil, err
	}
	if c.Spec.PlacementGroupSelector != nil {
		c.leaveOut("spec.placementGroupSelector", "the placement group")
	}
	types := catalog.Types()
	c.reserve(types)
	for i := range types {
		c.shape(&types[i])
	}
	view, err = instancetype.NewCatalog(types)
	return view, c.notChecked, err
}

type nodeClass struct {
	classObject
	settings
	notChecked []reason.Reason
}

func (c *nodeClass) leaveOut(field, subject string) {
	r := reason.Reason{Code: reason.NotChecked, Object: c.Kind + "/" + c.Metadata.Name, Field: field, Subject: subject}
	c.notChecked = distinct.Append(c.notChecked, r)
}

func (c *nodeClass) shape(t *instancetype.Type) {
	c.apply(t)
	if !c.launches(hardware{t}) {
		endSale(t)
	}
	if c.autoMode {
		t.Labels = autoModeLabels(t.Labels)
	}
	if len(c.Status.Subnets) > 0 {
		c.keepInSubnets(t)
	}
}

func (c *nodeClass) launches(h hardware) bool {
	spec := &c.Spec
	return c.hasImageFor(h) && (!c.autoMode || largeEnoughForAutoMode(h)) &&
		(!spec.EnclaveOptions.Enabled || c.finds(h, enclavesFeature, "spec.enclaveOptions")) &&
		(spec.CPUOptions.NestedVirtualization != "enabled" || c.finds(h, nestedFeature, "spec.cpuOptions")) &&
		(spec.ConnectionTracking == nil || c.onNitro(h)) &&
		(c.interfaces == nil || c.takesInterfaces(h))
}

// hasImageFor asks the images in the status, if there are any.
func (c *nodeClass) hasImageFor(h hardware) bool {
	for _, ami := range c.Status.AMIs {
		if len(ami.Requirements) == 0 || nodeterm.Matches(&corev1.NodeSelectorTerm{MatchExpressions: ami.Requirements}, "", h.Labels) {
			return true
		}
	}
	_, described := h.Labels[corev1.LabelArchStable]
	return len(c.Status.AMIs) == 0 || !described || c.autoMode
}

func largeEnoughForAutoMode(h hardware) bool {
	_, size, _ := strings.Cut(h.Name, ".")
	return resources.Of(h.Capacity)[corev1.ResourceCPU] > 1000 && size != "nano" && size != "micro" && size != "small"
}

// finds reports whether a type has a feature. One without traits passes unchecked.
func (c *nodeClass) finds(h hardware, feature, field string) bool {
	if !h.hasTraits() {
		c.leaveOut(field, "which types support "+feature+", as the catalog does not say")
		return true
	}
	return h.has(feature)
}

func (c *nodeClass) onNitro(h hardware) bool {
	hypervisor, known := h.Labels[labelPrefix+"hypervisor"]
	if !known {
		c.leaveOut("spec.connectionTracking", "which types run on Nitro, as the catalog does not say")
	}
	return !known || hypervisor == "nitro"
}

func (c *nodeClass) takesInterfaces(h hardware) bool {
	efas, _ := c.efaOnly()
	missing := func(i networkInterface) bool { return int64(i.DeviceIndex) >= h.cardInterfaces(i.NetworkCardIndex) }
	return c.finds(h, enaFeature, "spec.networkInterfaces") &&
		(!h.hasTraits() || efas <= h.trait(efasTrait) && !slices.ContainsFunc(c.interfaces, missing))
}

func autoModeLabels(labels map[string]string) map[string]string {
	renamed := map[string]string{machines.AutoModeDomain + "/compute-type": "auto"}
	for key, value := range labels {
		if name, found := strings.CutPrefix(key, labelPrefix); found {
			key = machines.AutoModeDomain + "/instance-" + name
		}
		renamed[key] = value
	}
	return renamed
}

func (c *nodeClass) keepInSubnets(t *instancetype.Type) {
	for i := range t.Offerings {
		o := &t.Offerings[i]
		if o.Zone == "" {
			c.leaveOut("status.subnets", "the subnets' zones, as the catalog names no zone")
			continue
		}
		served := false
		for _, subnet := range c.Status.Subnets {
			if subnet.Zone == o.Zone {
				served, o.ZoneID = true, cmp.Or(subnet.ZoneID, o.ZoneID)
			}
		}
		o.Available = o.Available && served
	}
}

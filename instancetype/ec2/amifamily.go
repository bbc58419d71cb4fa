package ec2

import (
	"fmt"
	"slices"
	"strings"
)

// amiFamily is what Karpenter assumes of the nodes of one family of images.
type amiFamily struct {
	name string
	// device holds ephemeral storage, and has size bytes by default. Empty stands for the last mapping.
	device string
	size   int64
	// reservesByInterfaces sizes the memory reserve by the pods that the interfaces allow, whatever maxPods is.
	reservesByInterfaces bool
	ignoresPodsPerCore   bool
	// windowsBuild is empty for Linux.
	windowsBuild string
}

const (
	al2023       = "AL2023"
	bottlerocket = "Bottlerocket"
	customFamily = "Custom"
)

var amiFamilies = []amiFamily{
	{name: "AL2", device: "/dev/xvda", size: 20 * gibibyte, reservesByInterfaces: true},
	{name: al2023, device: "/dev/xvda", size: 20 * gibibyte, reservesByInterfaces: true},
	{name: bottlerocket, device: "/dev/xvdb", size: 20 * gibibyte, ignoresPodsPerCore: true},
	{name: customFamily, size: 20 * gibibyte, reservesByInterfaces: true},
	{name: "Windows2019", device: "/dev/sda1", size: 50 * gibibyte, windowsBuild: "10.0.17763"},
	{name: "Windows2022", device: "/dev/sda1", size: 50 * gibibyte, windowsBuild: "10.0.20348"},
	{name: "Windows2025", device: "/dev/sda1", size: 50 * gibibyte, windowsBuild: "10.0.26100"},
}

// familyNamed ignores case, as an alias has the name in lower case.
func familyNamed(name string) (amiFamily, error) {
	i := slices.IndexFunc(amiFamilies, func(f amiFamily) bool { return strings.EqualFold(f.name, name) })
	if i < 0 {
		return amiFamily{}, fmt.Errorf("%.40q is no AMI family; it must be AL2, AL2023, Bottlerocket, Custom, or Windows2019, 2022 or 2025", name)
	}
	return amiFamilies[i], nil
}

func (f amiFamily) windows() bool { return f.windowsBuild != "" }

package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// allocate gives a Service its addresses, and then its node ports. before is empty for a new Service.
func (c *checker) allocate(at *path, spec, before *corev1.ServiceSpec) {
	if spec.Type != corev1.ServiceTypeExternalName {
		c.clusterAddresses(at, spec, before)
	}
	if len(c.Errors) == 0 && hasNodePorts(spec) {
		c.nodePorts(at, spec, before)
	}
}

func (c *checker) clusterAddresses(at *path, spec, before *corev1.ServiceSpec) {
	addresses := at.Child("clusterIPs")
	switch address := spec.ClusterIP; {
	case len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] != address:
		c.invalid(addresses, spec.ClusterIPs, "must start with clusterIP")
	case address != corev1.ClusterIPNone && address != "":
		c.ip(addresses.Index(0), address)
		c.correctTypo(at.Child("clusterIP"), address, []string{corev1.ClusterIPNone})
		if len(c.Errors) == 0 && address != before.ClusterIP {
			c.notChecked(at.Child("clusterIP"), "whether the address is free, and in the cluster's range")
		}
	}
	oneOfIfGiven(c, at.Child("ipFamilyPolicy"), spec.IPFamilyPolicy, corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)
	for i, family := range spec.IPFamilies {
		oneOf(c, at.Child("ipFamilies").Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)
	}
	// A cluster is taken to have IPv4.
	needsMore := is(spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack) && len(before.IPFamilies) < 2 ||
		len(spec.ClusterIPs) > 1 && !slices.Equal(spec.ClusterIPs, before.ClusterIPs) ||
		len(spec.IPFamilies) > 0 && !slices.Equal(spec.IPFamilies, before.IPFamilies) &&
			(len(before.IPFamilies) > 0 || !slices.Equal(spec.IPFamilies, []corev1.IPFamily{corev1.IPv4Protocol}))
	if needsMore {
		c.notChecked(at.Child("ipFamilies"), "whether the cluster has these IP families")
	}
}

// nodePorts stops at the first port that cannot be had. Those that the Service has already are its own.
func (c *checker) nodePorts(at *path, spec, before *corev1.ServiceSpec) {
	const first, last = 30000, 32767 // With the server's default flags.
	own := sets.New(0, before.HealthCheckNodePort)
	for _, p := range before.Ports {
		own.Insert(p.NodePort)
	}
	take := func(at *path, port int32, repeated bool) {
		switch {
		case len(c.Errors) > 0 || own.Has(port):
		case repeated || c.isTaken(port):
			// The other Service is not named, as it may be another tenant's.
			c.invalid(at, port, "is already allocated")
		default:
			inRange(c, at, &port, first, last)
		}
	}
	// In a new Service, only ports of the same number may share a node port.
	numbers := map[int32]int32{}
	for i, p := range spec.Ports {
		number, shared := numbers[p.NodePort]
		take(at.Child("ports").Index(i).Child("nodePort"), p.NodePort, shared && number != p.Port && before.Type == "")
		numbers[p.NodePort] = p.Port
	}
	if _, shared := numbers[spec.HealthCheckNodePort]; hasHealthCheck(spec) {
		take(at.Child("healthCheckNodePort"), spec.HealthCheckNodePort, shared)
	}
}

package validate

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
)

// The node ports of a server with default flags.
const firstNodePort, lastNodePort = 30000, 32767

func (c *checker) service(service, old *corev1.Service) {
	at, spec := fieldpath.New("spec"), service.Spec.DeepCopy()
	before := &corev1.ServiceSpec{}
	if old != nil {
		before = &old.Spec
		carryOver(spec, before)
		c.serviceUpdate(at, spec, before)
	}
	oneOf(c, at.Child("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	c.labels(at.Child("selector"), spec.Selector)
	c.servicePorts(at.Child("ports"), spec)
	if spec.Type == corev1.ServiceTypeExternalName {
		c.externalName(at, spec)
	} else {
		c.clusterAddresses(at, spec, before)
	}
	c.loadBalancer(at, spec)
	c.traffic(at, spec)
	for _, key := range []string{corev1.AnnotationLoadBalancerSourceRangesKey, corev1.DeprecatedAnnotationTopologyAwareHints} {
		if _, set := service.Annotations[key]; set {
			c.notChecked(fieldpath.New("metadata").Child("annotations").Key(key), "the annotation "+key)
		}
	}
}

func hasNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer
}

func hasHealthCheck(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// carryOver keeps the address that an update leaves out, and clears what only the earlier type needed.
func carryOver(spec, before *corev1.ServiceSpec) {
	if spec.ClusterIP == "" || spec.ClusterIP == before.ClusterIP && len(spec.ClusterIPs) == 0 {
		spec.ClusterIP, spec.ClusterIPs = before.ClusterIP, before.ClusterIPs
	} else if slices.Equal(spec.ClusterIPs, before.ClusterIPs) && spec.ClusterIP != before.ClusterIP {
		spec.ClusterIPs = nil
	}
	if spec.Type == corev1.ServiceTypeExternalName && spec.ClusterIP == before.ClusterIP {
		spec.ClusterIP, spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy = "", nil, nil, nil
	}
	if hasHealthCheck(before) && !hasHealthCheck(spec) && spec.HealthCheckNodePort == before.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if before.Type == corev1.ServiceTypeLoadBalancer && spec.Type != before.Type {
		spec.AllocateLoadBalancerNodePorts, spec.LoadBalancerClass = nil, nil
	}
	if !hasNodePorts(before) || hasNodePorts(spec) {
		return
	}
	if spec.ExternalTrafficPolicy == before.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
	for i := range spec.Ports {
		if slices.ContainsFunc(before.Ports, func(old corev1.ServicePort) bool { return old.NodePort == spec.Ports[i].NodePort }) {
			spec.Ports[i].NodePort = 0
		}
	}
}

func (c *checker) serviceUpdate(at *path, spec, before *corev1.ServiceSpec) {
	if spec.Type != corev1.ServiceTypeExternalName && before.Type != corev1.ServiceTypeExternalName {
		immutable(c, at.Child("clusterIPs").Index(0), spec.ClusterIP, before.ClusterIP)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer && before.Type == spec.Type {
		immutable(c, at.Child("loadBalancerClass"), spec.LoadBalancerClass, before.LoadBalancerClass)
	}
	if hasHealthCheck(spec) && hasHealthCheck(before) && spec.HealthCheckNodePort != 0 && spec.HealthCheckNodePort != before.HealthCheckNodePort {
		c.forbidden(at.Child("healthCheckNodePort"), apivalidation.FieldImmutableErrorMsg)
	}
}

func (c *checker) servicePorts(at *path, spec *corev1.ServiceSpec) {
	if len(spec.Ports) == 0 && spec.ClusterIP != corev1.ClusterIPNone && spec.Type != corev1.ServiceTypeExternalName {
		c.required(at, "")
	}
	type port struct {
		protocol corev1.Protocol
		number   int32
	}
	names, ports, nodePorts := sets.New[string](), sets.New[port](), sets.New[port]()
	for i, p := range spec.Ports {
		here := at.Index(i)
		if p.Name != "" {
			c.dnsLabel(here.Child("name"), p.Name)
			if !firstTime(names, p.Name) {
				c.add(field.Duplicate(here.Child("name").Field(), p.Name))
			}
		} else if len(spec.Ports) > 1 {
			c.required(here.Child("name"), "as the Service has several ports")
			c.correct(here.Child("name"), fmt.Sprintf("%s-%d", strings.ToLower(string(p.Protocol)), p.Port))
		}
		c.portNumber(here.Child("port"), p.Port)
		c.portNumberOrName(here.Child("targetPort"), p.TargetPort)
		oneOf(c, here.Child("protocol"), p.Protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
		if p.AppProtocol != nil {
			c.qualifiedName(here.Child("appProtocol"), *p.AppProtocol)
		}
		if !firstTime(ports, port{p.Protocol, p.Port}) {
			c.add(field.Duplicate(here.Field(), p.Port))
		}
		switch nodePort := here.Child("nodePort"); {
		case p.NodePort == 0:
		case spec.Type == corev1.ServiceTypeClusterIP:
			c.forbidden(nodePort, "may not be set when the type is ClusterIP")
			c.remove(nodePort)
		case !firstTime(nodePorts, port{p.Protocol, p.NodePort}):
			c.add(field.Duplicate(nodePort.Field(), p.NodePort))
		case hasNodePorts(spec):
			inRange(c, nodePort, &p.NodePort, firstNodePort, lastNodePort)
		}
	}
}

func (c *checker) externalName(at *path, spec *corev1.ServiceSpec) {
	for _, f := range []choice{{"clusterIPs", spec.ClusterIP != "" || len(spec.ClusterIPs) > 0}, {"ipFamilies", len(spec.IPFamilies) > 0}, {"ipFamilyPolicy", spec.IPFamilyPolicy != nil}} {
		if f.set {
			c.forbidden(at.Child(f.name), "may not be set when the type is ExternalName")
		}
	}
	if name := strings.TrimSuffix(spec.ExternalName, "."); c.given(at.Child("externalName"), name) {
		c.subdomain(at.Child("externalName"), name)
	}
}

func (c *checker) clusterAddresses(at *path, spec, before *corev1.ServiceSpec) {
	addresses, errs := at.Child("clusterIPs"), len(c.Errors)
	switch address := spec.ClusterIP; {
	case len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] != address:
		c.invalid(addresses, spec.ClusterIPs, "must start with clusterIP")
	case address == corev1.ClusterIPNone && hasNodePorts(spec):
		c.invalid(addresses.Index(0), address, "may not be None when the type is "+string(spec.Type))
	case address != corev1.ClusterIPNone && address != "":
		c.ip(addresses.Index(0), address)
		c.correctTypo(at.Child("clusterIP"), address, []string{corev1.ClusterIPNone})
		if len(c.Errors) == errs && address != before.ClusterIP {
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

// loadBalancer has the server's own paths, capitals included.
func (c *checker) loadBalancer(at *path, spec *corev1.ServiceSpec) {
	for _, f := range []choice{
		{"LoadBalancerSourceRanges", len(spec.LoadBalancerSourceRanges) > 0},
		{"allocateLoadBalancerNodePorts", spec.AllocateLoadBalancerNodePorts != nil},
		{"loadBalancerClass", spec.LoadBalancerClass != nil},
	} {
		if f.set && spec.Type != corev1.ServiceTypeLoadBalancer {
			c.forbidden(at.Child(f.name), "may be set only when the type is LoadBalancer")
		}
	}
	for i, text := range spec.LoadBalancerSourceRanges {
		here := at.Child("LoadBalancerSourceRanges").Index(i).Field()
		c.add(validation.IsValidCIDRForLegacyField(here, strings.TrimSpace(text), c.release.AtLeast(strictAddresses), nil)...)
	}
	if spec.LoadBalancerClass != nil {
		c.qualifiedName(at.Child("loadBalancerClass"), *spec.LoadBalancerClass)
	}
	if port := spec.HealthCheckNodePort; port != 0 && !hasHealthCheck(spec) {
		c.invalid(at.Child("healthCheckNodePort"), port, "needs the type LoadBalancer and externalTrafficPolicy: Local")
	} else if port != 0 {
		inRange(c, at.Child("healthCheckNodePort"), &port, firstNodePort, lastNodePort)
	}
}

func (c *checker) traffic(at *path, spec *corev1.ServiceSpec) {
	const longestAffinity = 86400
	oneOf(c, at.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if config := spec.SessionAffinityConfig; spec.SessionAffinity == corev1.ServiceAffinityClientIP && config != nil && config.ClientIP != nil {
		inRange(c, at.Child("sessionAffinityConfig").Child("clientIP").Child("timeoutSeconds"), config.ClientIP.TimeoutSeconds, 1, longestAffinity)
	}
	external := at.Child("externalTrafficPolicy")
	if hasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0 {
		oneOfIfSet(c, external, spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if spec.ExternalTrafficPolicy != "" {
		c.invalid(external, spec.ExternalTrafficPolicy, "may be set only for a Service that is reached from outside")
		c.remove(external)
	}
	oneOfIfGiven(c, at.Child("internalTrafficPolicy"), spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	distributions := []string{"PreferClose", "PreferSameZone", "PreferSameNode"}
	if !c.release.AtLeast(34) {
		distributions = distributions[:1]
	}
	oneOfIfGiven(c, at.Child("trafficDistribution"), spec.TrafficDistribution, distributions...)
}

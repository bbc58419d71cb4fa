package validate

import (
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/fieldpath"
)

func (c *checker) service(service, old *corev1.Service) {
	at, spec := fieldpath.New("spec"), service.Spec.DeepCopy()
	before := &corev1.ServiceSpec{}
	if old != nil {
		before = &old.Spec
		carryOver(spec, before)
	}
	// The server allocates first, and validates nothing else if that fails.
	allocation := &checker{release: c.release, isTaken: c.isTaken}
	allocation.allocate(at, spec, before)
	if len(allocation.Errors) > 0 {
		c.Report = allocation.Report
		return
	}
	c.Add(allocation.Report)
	if old != nil {
		c.serviceUpdate(at, spec, before)
	}
	oneOf(c, at.Child("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	c.labels(at.Child("selector"), spec.Selector)
	c.servicePorts(at.Child("ports"), spec)
	if spec.Type == corev1.ServiceTypeExternalName {
		c.externalName(at, spec)
	}
	if spec.ClusterIP == corev1.ClusterIPNone && hasNodePorts(spec) {
		c.invalid(at.Child("clusterIPs").Index(0), spec.ClusterIP, "may not be None when the type is "+string(spec.Type))
	}
	c.externalIPs(at.Child("externalIPs"), spec.ExternalIPs)
	c.loadBalancer(at, spec)
	c.traffic(at, spec)
	c.serviceAnnotations(fieldpath.New("metadata").Child("annotations"), service)
}

func (c *checker) serviceAnnotations(at *path, service *corev1.Service) {
	hints, hasHints := service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if mode, set := service.Annotations[corev1.AnnotationTopologyMode]; set && hasHints && mode != hints {
		c.invalid(at.Key(corev1.AnnotationTopologyMode), mode, "must be the same as "+corev1.DeprecatedAnnotationTopologyAwareHints)
	}
	ranges, set := service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]
	switch here := at.Key(corev1.AnnotationLoadBalancerSourceRangesKey); {
	case !set || len(service.Spec.LoadBalancerSourceRanges) > 0:
	case service.Spec.Type != corev1.ServiceTypeLoadBalancer:
		c.forbidden(here, "may be set only when the type is LoadBalancer")
	case strings.TrimSpace(ranges) != "":
		for text := range strings.SplitSeq(ranges, ",") {
			c.cidr(here, text)
		}
	}
}

func (c *checker) cidr(at *path, text string) {
	c.add(validation.IsValidCIDRForLegacyField(at.Field(), strings.TrimSpace(text), c.release.AtLeast(strictAddresses), nil)...)
}

func (c *checker) externalIPs(at *path, addresses []string) {
	for i, text := range addresses {
		c.ip(at.Index(i), text)
		if ip := net.ParseIP(text); ip.IsUnspecified() || ip.IsLoopback() || ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() {
			c.invalid(at.Index(i), text, "may not be unspecified, loopback or link-local")
		}
	}
}

func isExternallyAccessible(spec *corev1.ServiceSpec) bool {
	return hasNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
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
	if isExternallyAccessible(before) && !isExternallyAccessible(spec) && spec.ExternalTrafficPolicy == before.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
	if !hasNodePorts(before) || hasNodePorts(spec) {
		return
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
			unique(c, here.Child("name"), names, p.Name)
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
		}
	}
}

func (c *checker) externalName(at *path, spec *corev1.ServiceSpec) {
	c.forbidSet(at, "may not be set when the type is ExternalName", choice{"clusterIPs", spec.ClusterIP != "" || len(spec.ClusterIPs) > 0},
		choice{"ipFamilies", len(spec.IPFamilies) > 0}, choice{"ipFamilyPolicy", spec.IPFamilyPolicy != nil})
	c.requiredSubdomain(at.Child("externalName"), strings.TrimSuffix(spec.ExternalName, "."))
}

// loadBalancer has the server's own paths, capitals included.
func (c *checker) loadBalancer(at *path, spec *corev1.ServiceSpec) {
	if spec.Type != corev1.ServiceTypeLoadBalancer {
		c.forbidSet(at, "may be set only when the type is LoadBalancer",
			choice{"LoadBalancerSourceRanges", len(spec.LoadBalancerSourceRanges) > 0},
			choice{"allocateLoadBalancerNodePorts", spec.AllocateLoadBalancerNodePorts != nil},
			choice{"loadBalancerClass", spec.LoadBalancerClass != nil})
	}
	for i, text := range spec.LoadBalancerSourceRanges {
		c.cidr(at.Child("LoadBalancerSourceRanges").Index(i), text)
	}
	if spec.LoadBalancerClass != nil {
		c.qualifiedName(at.Child("loadBalancerClass"), *spec.LoadBalancerClass)
	}
	if port := spec.HealthCheckNodePort; port != 0 && !hasHealthCheck(spec) {
		c.invalid(at.Child("healthCheckNodePort"), port, "needs the type LoadBalancer and externalTrafficPolicy: Local")
	}
}

func (c *checker) traffic(at *path, spec *corev1.ServiceSpec) {
	const longestAffinity = 86400
	oneOf(c, at.Child("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if config := spec.SessionAffinityConfig; spec.SessionAffinity == corev1.ServiceAffinityClientIP && config != nil && config.ClientIP != nil {
		inRange(c, at.Child("sessionAffinityConfig").Child("clientIP").Child("timeoutSeconds"), config.ClientIP.TimeoutSeconds, 1, longestAffinity)
	}
	external := at.Child("externalTrafficPolicy")
	if isExternallyAccessible(spec) {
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

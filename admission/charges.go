package admission

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/pod/quota"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/release"
	"github.com/kubematch/kubematch/volume"
)

// chargeOfKind returns the charge of a stored object of the kind, typed or Unstructured.
func (c *Chain) chargeOfKind(o runtime.Object, kind schema.GroupKind) (charge quota.Charge, err error) {
	switch r := c.config.Release; kind {
	case kinds.Pod:
		err = object.With(o, func(pod *corev1.Pod) { charge = quota.OfPod(pod, r) })
	case kinds.PersistentVolumeClaim:
		err = object.With(o, func(claim *corev1.PersistentVolumeClaim) { charge = ofClaim(claim, r) })
	case kinds.Service:
		err = object.With(o, func(service *corev1.Service) { charge = ofService(service) })
	case kinds.ResourceClaim:
		err = object.With(o, func(claim *resourcev1.ResourceClaim) { charge = ofResourceClaim(claim) })
	default:
		charge = counted(c.resourceOf(kind))
	}
	return charge, err
}

// counted returns the charge of one object under count/, and under the older name of some kinds.
func counted(of schema.GroupResource) quota.Charge {
	c := quota.Charge{Usage: corev1.ResourceList{corev1.ResourceName("count/" + of.String()): quota.Count(1)}, Resource: of}
	switch name := corev1.ResourceName(of.String()); name {
	case corev1.ResourceConfigMaps, corev1.ResourceQuotas, corev1.ResourceReplicationControllers, corev1.ResourceSecrets,
		corev1.ResourceServices, corev1.ResourcePersistentVolumeClaims:
		c.Usage[name] = quota.Count(1)
	}
	return c
}

// ofClaim returns the charge of a claim that has its storage class.
func ofClaim(claim *corev1.PersistentVolumeClaim, r release.Release) quota.Charge {
	const perClass = ".storageclass.storage.k8s.io/"
	c := counted(corev1.Resource("persistentvolumeclaims"))
	size := amount.Tame(claim.Spec.Resources.Requests[corev1.ResourceStorage])
	// A volume that has grown stays charged when its request is taken back.
	if allocated := amount.Tame(claim.Status.AllocatedResources[corev1.ResourceStorage]); amount.Compare(allocated, size) > 0 {
		size = allocated
	}
	size.RoundUp(0)
	c.Usage[corev1.ResourceRequestsStorage] = size
	if class := corev1.ResourceName(volume.ClassName(claim)); class != "" {
		c.Usage[class+perClass+corev1.ResourcePersistentVolumeClaims], c.Usage[class+perClass+corev1.ResourceRequestsStorage] = quota.Count(1), size
	}
	c.AlsoTracks = func(name corev1.ResourceName) bool {
		return strings.HasSuffix(string(name), perClass+"persistentvolumeclaims") || strings.HasSuffix(string(name), perClass+"requests.storage")
	}
	if r.Enabled(release.VolumeAttributesClass) {
		c.Meets = func(scope corev1.ScopedResourceSelectorRequirement) bool {
			return scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass &&
				slices.ContainsFunc(attributesClasses(claim), func(class string) bool { return quota.ClassMeets(class, scope) })
		}
	}
	return c
}

// attributesClasses returns the classes that a claim has or is moving to, or else one empty name.
func attributesClasses(claim *corev1.PersistentVolumeClaim) []string {
	named := []*string{claim.Spec.VolumeAttributesClassName, claim.Status.CurrentVolumeAttributesClassName}
	if moving := claim.Status.ModifyVolumeStatus; moving != nil {
		named = append(named, &moving.TargetVolumeAttributesClassName)
	}
	var classes []string
	for _, class := range named {
		if class != nil && *class != "" {
			classes = append(classes, *class)
		}
	}
	if classes == nil {
		return []string{""}
	}
	return classes
}

func ofService(service *corev1.Service) quota.Charge {
	var balancers, nodePorts int64
	spec := &service.Spec
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		balancers = 1
	}
	allocates := spec.AllocateLoadBalancerNodePorts == nil || *spec.AllocateLoadBalancerNodePorts
	for _, port := range spec.Ports {
		if spec.Type == corev1.ServiceTypeNodePort || balancers > 0 && (allocates || port.NodePort != 0) {
			nodePorts++
		}
	}
	c := counted(corev1.Resource("services"))
	c.Usage[corev1.ResourceServicesLoadBalancers], c.Usage[corev1.ResourceServicesNodePorts] = quota.Count(balancers), quota.Count(nodePorts)
	return c
}

// ofResourceClaim charges the most devices of each class that the claim could be given.
func ofResourceClaim(claim *resourcev1.ResourceClaim) quota.Charge {
	c := counted(resourcev1.Resource("resourceclaims"))
	for _, request := range claim.Spec.Devices.Requests {
		most := map[string]int64{}
		for _, option := range request.FirstAvailable {
			most[option.DeviceClassName] = max(most[option.DeviceClassName], mostDevices(option.AllocationMode, option.Count))
		}
		if exact := request.Exactly; exact != nil {
			most[exact.DeviceClassName] = mostDevices(exact.AllocationMode, exact.Count)
		}
		for class, devices := range most {
			resources.Add(c.Usage, corev1.ResourceName(class+corev1.ResourceClaimsPerClass), quota.Count(devices))
		}
	}
	c.AlsoTracks = func(name corev1.ResourceName) bool {
		return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
	}
	return c
}

func mostDevices(mode resourcev1.DeviceAllocationMode, n int64) int64 {
	if mode == resourcev1.DeviceAllocationModeAll {
		return resourcev1.AllocationResultsMaxSize
	}
	return max(n, 1)
}

package plugins

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/internal/api/newer"
	"github.com/kubematch/kubematch/internal/api/object"
	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
	"github.com/kubematch/kubematch/reason"
	"github.com/kubematch/kubematch/release"
)

var _ framework.ObjectIndexer = (*dynamicResources)(nil)

// dynamicResources says that a pod's devices are not checked. Package fit/dra takes its place.
type dynamicResources struct {
	served cow.Map[string, corev1.ResourceName] // the extended resource of each class that has one
}

func (p *dynamicResources) Fork() framework.Plugin { return &dynamicResources{p.served.Fork()} }

func (*dynamicResources) AppendKey(key []byte, pod *corev1.Pod) []byte {
	return framework.AppendMessages(key, pod.Spec.ResourceClaims)
}

func (*dynamicResources) Kinds() []schema.GroupKind {
	return []schema.GroupKind{kinds.DeviceClass}
}

func (p *dynamicResources) Set(_ schema.GroupKind, given runtime.Object) error {
	return object.With(given, func(class *resourcev1.DeviceClass) {
		p.served.Delete(class.Name)
		if name := class.Spec.ExtendedResourceName; name != nil {
			p.served.Set(class.Name, corev1.ResourceName(*name))
		}
	})
}

func (p *dynamicResources) Delete(_ schema.GroupKind, _, name string) { p.served.Delete(name) }

func (p *dynamicResources) PreFilter(c *framework.Cycle) framework.Filter {
	if len(c.Pod.Spec.ResourceClaims) > 0 {
		c.NotChecked(reason.Reason{Code: reason.NotChecked, Field: "spec.resourceClaims", Subject: "the devices of resource claims"})
	}
	for _, s := range c.Demand.Scalars {
		if newer.Follows(c.GivenRelease, release.DRAExtendedResource) && p.serves(s.Name) {
			c.Doubt(reason.Reason{Code: reason.NotChecked, Field: allContainers, Subject: "the devices that can serve " + string(s.Name)})
		}
	}
	return nil
}

func (p *dynamicResources) serves(name corev1.ResourceName) bool {
	for _, served := range p.served.All() {
		if served == name {
			return true
		}
	}
	return resources.IsDeviceClass(name)
}

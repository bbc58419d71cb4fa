package admission

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kubematch/kubematch/internal/api/kinds"
	"github.com/kubematch/kubematch/release"
)

// checkAdminAccess lets a resource claim ask for admin access only in a namespace that is labelled for it.
func (c *Chain) checkAdminAccess(s *submission) error {
	var requests []resourcev1.DeviceRequest
	at := "spec.devices"
	switch o := s.object.(type) {
	case *resourcev1.ResourceClaim:
		requests = o.Spec.Devices.Requests
	case *resourcev1.ResourceClaimTemplate:
		requests, at = o.Spec.Spec.Devices.Requests, "spec.spec.devices"
	}
	i := slices.IndexFunc(requests, func(r resourcev1.DeviceRequest) bool {
		return r.Exactly != nil && r.Exactly.AdminAccess != nil && *r.Exactly.AdminAccess
	})
	if i < 0 || !c.config.Release.Enabled(release.DRAAdminAccess) {
		return nil
	}
	here := field.NewPath(at, "requests").Index(i).Child("adminAccess")
	switch n := c.namespace(s.namespace).object; {
	case n == nil && !c.complete(kinds.Namespace):
		s.doubt(here.String(), "whether the namespace, which was not given, allows admin access")
	case n == nil || n.Labels[resourcev1.DRAAdminNamespaceLabelKey] != "true":
		fault := field.Forbidden(here, "admin access needs the label "+resourcev1.DRAAdminNamespaceLabelKey+"=true on the namespace")
		return invalidFirst(s.kind.GroupKind(), s.object, field.ErrorList{fault}, nil)
	}
	return nil
}

package azure

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/instancetype/internal/jsonfile"
	"github.com/kubematch/kubematch/instancetype/internal/resources"
	"github.com/kubematch/kubematch/internal/index/machines"
	"github.com/kubematch/kubematch/reason"
)

const (
	classKind  = "AKSNodeClass"
	azureLinux = "AzureLinux"
)

// nodeClass is the part of an AKSNodeClass that shapes a node.
type nodeClass struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		OSDiskSizeGB, MaxPods int32
		ImageFamily, FIPSMode string
		Security              struct{ EncryptionAtHost bool }
		GPU, LocalDNS         struct{ Mode string }
		ArtifactStreaming     struct{ Enabled bool }
	}
	Status struct{ LocalDNSState string }
}

// ForNodeClass returns the catalog as the pools of one AKSNodeClass, typed or Unstructured, see it:
// with its disk, its pods and the labels of its image, and without the sizes that it cannot launch.
// notChecked names what the class asks of a size and the catalog does not tell.
func ForNodeClass(catalog *instancetype.Catalog, class runtime.Object) (view *instancetype.Catalog, notChecked []reason.Reason, err error) {
	var c nodeClass
	switch err := jsonfile.Object(class, &c); {
	case err != nil:
		return nil, nil, err
	case c.Kind != "" && c.Kind != classKind:
		return nil, nil, fmt.Errorf("kind: must be %s, but is %.40q", classKind, c.Kind)
	case c.Spec.OSDiskSizeGB < 0 || c.Spec.MaxPods < 0:
		return nil, nil, errors.New("spec.osDiskSizeGB and spec.maxPods must not be negative")
	}
	types := slices.DeleteFunc(catalog.Types(), func(t instancetype.Type) bool { return !c.launches(&t) })
	for i := range types {
		c.shape(&types[i])
	}
	if c.Spec.Security.EncryptionAtHost && slices.ContainsFunc(types, func(t instancetype.Type) bool { return t.Traits[encryptionTrait] == "" }) {
		notChecked = []reason.Reason{{
			Code: reason.NotChecked, Object: classKind + "/" + c.Metadata.Name, Field: "spec.security.encryptionAtHost",
			Subject: "which sizes support encryption at host, as the catalog does not say",
		}}
	}
	view, err = instancetype.NewCatalog(types)
	return view, notChecked, err
}

func (c *nodeClass) launches(t *instancetype.Type) bool {
	const localDNSMillicores = 4000
	spec := &c.Spec
	size, _ := parseSize(t.Name)
	localDNS := spec.LocalDNS.Mode == "Required" || c.Status.LocalDNSState == "Enabled"
	switch maker := size.gpuMaker(); {
	case maker != "" && spec.ImageFamily == azureLinux && !size.gpuRunsOnAzureLinux(),
		maker == "amd" && spec.GPU.Mode != "None", // AKS installs no driver for it
		spec.Security.EncryptionAtHost && t.Traits[encryptionTrait] == "false",
		spec.ArtifactStreaming.Enabled && t.Labels[corev1.LabelArchStable] == "arm64",
		localDNS && resources.Of(t.Capacity)[corev1.ResourceCPU] < localDNSMillicores:
		return false
	}
	return true
}

func (c *nodeClass) shape(t *instancetype.Type) {
	own := resources.Amounts{corev1.ResourceEphemeralStorage: int64(cmp.Or(c.Spec.OSDiskSizeGB, defaultDiskGB)) * 1e9}
	if c.Spec.MaxPods > 0 {
		own[corev1.ResourcePods] = int64(c.Spec.MaxPods)
	}
	t.Capacity, t.Allocatable = resources.Of(t.Capacity).With(own).List(), resources.Of(t.Allocatable).With(own).List()
	if t.Labels == nil {
		t.Labels = map[string]string{}
	}
	t.Labels[machines.OSSKULabel] = "Ubuntu"
	if c.Spec.ImageFamily == azureLinux {
		t.Labels[machines.OSSKULabel] = azureLinux
	}
	if c.Spec.FIPSMode == "FIPS" {
		t.Labels[aksPrefix+"fips_enabled"] = "true"
	}
}

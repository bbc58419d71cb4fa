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

	// knownFields are those that are read here, or that do not bear on which pods a node takes.
	knownFields = `osDiskSizeGB maxPods imageFamily fipsMode gpu.mode localDNS artifactStreaming.enabled
		security.encryptionAtHost security.trustedLaunch.vtpm security.trustedLaunch.secureBoot

		vnetSubnetID tags linuxOSConfig kubelet.cpuManagerPolicy kubelet.cpuCFSQuota kubelet.cpuCFSQuotaPeriod kubelet.topologyManagerPolicy
		kubelet.imageGCHighThresholdPercent kubelet.imageGCLowThresholdPercent kubelet.allowedUnsafeSysctls kubelet.containerLogMaxSize
		kubelet.containerLogMaxFiles kubelet.podPidsLimit kubelet.failSwapOn`
)

// nodeClass is the part of an AKSNodeClass that shapes a node.
type nodeClass struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		OSDiskSizeGB, MaxPods int32
		ImageFamily, FIPSMode string
		Security              struct {
			EncryptionAtHost bool
			TrustedLaunch    struct{ VTPM, SecureBoot bool }
		}
		GPU, LocalDNS     struct{ Mode string }
		ArtifactStreaming struct{ Enabled bool }
	}
	Status struct{ LocalDNSState string }
}

// ForNodeClass returns the catalog as the pools of one AKSNodeClass, typed or Unstructured, see it:
// with its disk, its pods and the labels of its image, and without the sizes that it cannot launch.
// notChecked names what the class asks of a size and the catalog does not tell, and the fields that
// no rule has looked at.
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
	object, security := classKind+"/"+c.Metadata.Name, c.Spec.Security
	notChecked = jsonfile.Unread(class, object, knownFields)
	types := slices.DeleteFunc(catalog.Types(), func(t instancetype.Type) bool { return !c.launches(&t) })
	require := func(asked bool, trait, words string) {
		types = slices.DeleteFunc(types, func(t instancetype.Type) bool { return asked && t.Traits[trait] == "false" })
		if asked && slices.ContainsFunc(types, func(t instancetype.Type) bool { return t.Traits[trait] == "" }) {
			subject := "which sizes support " + words + ", as the catalog does not say"
			notChecked = append(notChecked, reason.Reason{Code: reason.NotChecked, Object: object, Field: "spec.security." + trait, Subject: subject})
		}
	}
	require(security.EncryptionAtHost, encryptionTrait, "encryption at host")
	require(security.TrustedLaunch.VTPM || security.TrustedLaunch.SecureBoot, trustedLaunchTrait, "trusted launch")
	for i := range types {
		c.shape(&types[i])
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

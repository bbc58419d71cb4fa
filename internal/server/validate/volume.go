package validate

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// volumeSources holds the volumes of a pod that are valid, by name.
type volumeSources map[string]*corev1.VolumeSource

func (c *checker) volumes(at *path, volumes []corev1.Volume) volumeSources {
	valid := make(volumeSources, len(volumes))
	for i := range volumes {
		v, here, before := &volumes[i], at.Index(i), len(c.Errors)
		c.volumeSource(here, &v.VolumeSource)
		c.requiredLabel(here.Child("name"), v.Name)
		if valid[v.Name] != nil {
			c.add(field.Duplicate(here.Child("name").Field(), v.Name))
		}
		if len(c.Errors) == before {
			valid[v.Name] = &v.VolumeSource
		}
	}
	return valid
}

// volumeSource checks the first source that is set, in the server's order. None means an emptyDir.
func (c *checker) volumeSource(at *path, v *corev1.VolumeSource) {
	found := false
	isFirst := func(name string, set bool) bool {
		if set && found {
			c.forbidden(at.Child(name), "only one type of volume may be given")
		}
		first := set && !found
		found = found || set
		return first
	}
	if isFirst("emptyDir", v.EmptyDir != nil) && v.EmptyDir.SizeLimit != nil && v.EmptyDir.SizeLimit.Sign() < 0 {
		c.forbidden(at.Child("emptyDir").Child("sizeLimit"), "must not be negative")
	}
	if isFirst("hostPath", v.HostPath != nil) {
		c.hostPath(at.Child("hostPath"), v.HostPath)
	}
	if isFirst("secret", v.Secret != nil) {
		c.given(at.Child("secret").Child("secretName"), v.Secret.SecretName)
		c.files(at.Child("secret"), v.Secret.Items, v.Secret.DefaultMode)
	}
	if isFirst("nfs", v.NFS != nil) {
		c.nfs(at.Child("nfs"), v.NFS)
	}
	if isFirst("persistentVolumeClaim", v.PersistentVolumeClaim != nil) {
		c.given(at.Child("persistentVolumeClaim").Child("claimName"), v.PersistentVolumeClaim.ClaimName)
	}
	if isFirst("downwardAPI", v.DownwardAPI != nil) {
		c.mode(at.Child("downwardAPI").Child("defaultMode"), v.DownwardAPI.DefaultMode)
		c.downwardFiles(at.Child("downwardAPI"), v.DownwardAPI.Items)
	}
	if isFirst("configMap", v.ConfigMap != nil) {
		c.given(at.Child("configMap").Child("name"), v.ConfigMap.Name)
		c.files(at.Child("configMap"), v.ConfigMap.Items, v.ConfigMap.DefaultMode)
	}
	if isFirst("projected", v.Projected != nil) {
		c.projected(at.Child("projected"), v.Projected)
	}
	if isFirst("csi", v.CSI != nil) {
		c.csi(at.Child("csi"), v.CSI)
	}
	if isFirst("ephemeral", v.Ephemeral != nil) {
		c.ephemeral(at.Child("ephemeral").Child("volumeClaimTemplate"), v.Ephemeral.VolumeClaimTemplate)
	}
	switch {
	case v.Image != nil && !c.release.AtLeast(35):
		c.notChecked(at.Child("image"), "an image volume, which releases before 1.35 drop by default")
	case isFirst("image", v.Image != nil):
		c.pullPolicy(at.Child("image").Child("pullPolicy"), v.Image.PullPolicy)
		if v.Image.Reference == "" {
			c.notChecked(at.Child("image").Child("reference"), "an image volume without a reference, which something must add to each pod")
		}
	}
}

// ephemeralClaims checks the names of the claims that a pod's ephemeral volumes get.
func (c *checker) ephemeralClaims(at *path, pod *corev1.Pod) {
	claims := sets.New[string]()
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral != nil && pod.Name != "" {
			claims.Insert(pod.Name + "-" + v.Name)
			if len(pod.Name+"-"+v.Name) > validation.DNS1123SubdomainMaxLength {
				c.invalid(at.Index(i).Child("name"), v.Name, "is too long to name a claim, together with the pod's name")
			}
		}
	}
	for i, v := range pod.Spec.Volumes {
		if source := v.PersistentVolumeClaim; source != nil && claims.Has(source.ClaimName) {
			c.invalid(at.Index(i).Child("persistentVolumeClaim").Child("claimName"), source.ClaimName, "is the claim of one of the pod's ephemeral volumes")
		}
	}
}

func (c *checker) nfs(at *path, v *corev1.NFSVolumeSource) {
	c.given(at.Child("server"), v.Server)
	c.given(at.Child("path"), v.Path)
	if !strings.HasPrefix(v.Path, "/") {
		c.invalid(at.Child("path"), v.Path, "must be absolute")
	}
}

func (c *checker) hostPath(at *path, v *corev1.HostPathVolumeSource) {
	if !c.given(at.Child("path"), v.Path) {
		return
	}
	c.noBacksteps(at.Child("path"), v.Path)
	oneOfIfGiven(c, at.Child("type"), v.Type, corev1.HostPathUnset, corev1.HostPathBlockDev, corev1.HostPathCharDev, corev1.HostPathDirectory,
		corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket)
}

func (c *checker) csi(at *path, v *corev1.CSIVolumeSource) {
	c.requiredSubdomain(at.Child("driver"), strings.ToLower(v.Driver))
	if len(v.Driver) > validation.DNS1123LabelMaxLength {
		c.add(field.TooLong(at.Child("driver").Field(), "", validation.DNS1123LabelMaxLength))
	}
	if ref := v.NodePublishSecretRef; ref != nil {
		c.requiredSubdomain(at.Child("nodePublishSecretRef").Child("name"), ref.Name)
	}
}

func (c *checker) ephemeral(at *path, t *corev1.PersistentVolumeClaimTemplate) {
	if t == nil {
		c.required(at, "")
		return
	}
	c.labelsAndAnnotations(at.Child("metadata"), t.Labels, t.Annotations)
	c.forbidAndRemove(at.Child("metadata"), "may not be set", choice{"name", t.Name != ""}, choice{"generateName", t.GenerateName != ""},
		choice{"namespace", t.Namespace != ""}, choice{"finalizers", len(t.Finalizers) > 0}, choice{"ownerReferences", len(t.OwnerReferences) > 0})
	c.claimSpec(at.Child("spec"), &t.Spec)
}

func (c *checker) files(at *path, items []corev1.KeyToPath, defaultMode *int32) {
	c.mode(at.Child("defaultMode"), defaultMode)
	for i, item := range items {
		here := at.Child("items").Index(i)
		c.given(here.Child("key"), item.Key)
		c.filePath(here.Child("path"), item.Path)
		c.mode(here.Child("mode"), item.Mode)
	}
}

// downwardFiles gives no item an index, as the server does not.
func (c *checker) downwardFiles(at *path, items []corev1.DownwardAPIVolumeFile) {
	for _, item := range items {
		c.filePath(at.Child("path"), item.Path)
		c.mode(at.Child("mode"), item.Mode)
		switch {
		case item.FieldRef != nil:
			c.fieldRef(at.Child("fieldRef"), item.FieldRef, fileFields)
			if item.ResourceFieldRef != nil {
				c.invalidHere(at, "may not have both fieldRef and resourceFieldRef")
			}
		case item.ResourceFieldRef == nil:
			c.required(at, "fieldRef or resourceFieldRef must be given")
		case c.given(at.Child("resourceFieldRef").Child("containerName"), item.ResourceFieldRef.ContainerName):
			c.resourceFieldRef(at.Child("resourceFieldRef"), item.ResourceFieldRef)
		}
	}
}

func (c *checker) projected(at *path, v *corev1.ProjectedVolumeSource) {
	c.mode(at.Child("defaultMode"), v.DefaultMode)
	var paths []string
	for i, source := range v.Sources {
		here, sources := at.Child("sources").Index(i), 0
		keyed := func(kind, name string, items []corev1.KeyToPath) {
			sources++
			c.given(here.Child(kind).Child("name"), name)
			c.files(here.Child(kind), items, nil)
			for _, item := range items {
				paths = append(paths, item.Path)
			}
		}
		if s := source.Secret; s != nil {
			keyed("secret", s.Name, s.Items)
		}
		if s := source.ConfigMap; s != nil {
			keyed("configMap", s.Name, s.Items)
		}
		if s := source.DownwardAPI; s != nil {
			sources++
			c.downwardFiles(here.Child("downwardAPI"), s.Items)
			for _, item := range s.Items {
				paths = append(paths, item.Path)
			}
		}
		if s := source.ServiceAccountToken; s != nil {
			sources++
			inRange(c, here.Child("serviceAccountToken").Child("expirationSeconds"), s.ExpirationSeconds, 600, 1<<32)
			c.filePath(at.Child("path"), s.Path)
		}
		if sources > 1 {
			c.forbidden(here, "only one type of source may be given")
		}
	}
	slices.Sort(paths)
	for i := 1; i < len(paths); i++ {
		if paths[i] == paths[i-1] && paths[i] != "" {
			c.invalid(at, paths[i], "two files have this path")
		}
	}
}

func (c *checker) mode(at *path, mode *int32) {
	const all = 0o777
	if mode == nil || *mode >= 0 && *mode <= all {
		return
	}
	c.invalid(at, *mode, "must be from 0 to 0777 in octal, which is 511")
	if meant, err := strconv.ParseInt(strconv.Itoa(int(*mode)), 8, 32); err == nil && meant > 0 && meant <= all {
		c.correct(at, meant)
	}
}

// filePath checks the path of a file in a volume.
func (c *checker) filePath(at *path, text string) {
	c.given(at, text)
	c.relativePath(at, text)
	if strings.HasPrefix(text, "..") && !strings.HasPrefix(text, "../") {
		c.invalid(at, text, "must not start with '..'")
	}
}

func (c *checker) relativePath(at *path, text string) {
	if strings.HasPrefix(text, "/") {
		c.invalid(at, text, "must be a relative path")
	}
	c.noBacksteps(at, text)
}

func (c *checker) noBacksteps(at *path, text string) {
	if strings.Contains(text, "..") && slices.Contains(strings.Split(text, "/"), "..") {
		c.invalid(at, text, "must not contain '..'")
	}
}

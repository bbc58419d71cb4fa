package podcheck

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// podResourceClaim prints as the server's own type does, which has no JSON names.
type podResourceClaim struct {
	Name                                         string
	ResourceClaimName, ResourceClaimTemplateName *string
}

func (c *checker) resourceClaims(spec *corev1.PodSpec, at *field.Path) {
	declared := sets.New[string]()
	for i, claim := range spec.ResourceClaims {
		here := at.Child("resourceClaims").Index(i)
		switch {
		case claim.Name == "":
			c.add(field.Required(here.Child("name"), ""))
		case declared.Has(claim.Name):
			c.add(field.Duplicate(here.Child("name"), claim.Name))
		default:
			c.invalid(here.Child("name"), claim.Name, validation.IsDNS1123Label(claim.Name))
			declared.Insert(claim.Name)
		}
		c.claimSource(podResourceClaim{claim.Name, claim.ResourceClaimName, claim.ResourceClaimTemplateName}, here)
	}
	hint := "must be one of the names in pod.spec.resourceClaims which is empty"
	if len(declared) > 0 {
		hint = "must be one of the names in pod.spec.resourceClaims: " + strings.Join(sets.List(declared), ", ")
	}
	for i := range spec.Containers {
		c.claimUses(spec.Containers[i].Resources.Claims, declared, hint, at.Child("containers").Index(i))
	}
	for i := range spec.InitContainers {
		c.claimUses(spec.InitContainers[i].Resources.Claims, declared, hint, at.Child("initContainers").Index(i))
	}
}

func (c *checker) claimSource(claim podResourceClaim, at *field.Path) {
	switch byName, byTemplate := claim.ResourceClaimName != nil, claim.ResourceClaimTemplateName != nil; {
	case byName && byTemplate:
		c.add(field.Invalid(at, claim, "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified"))
	case !byName && !byTemplate:
		c.add(field.Invalid(at, claim, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`"))
	}
	if claim.ResourceClaimName != nil {
		c.objectName(*claim.ResourceClaimName, at.Child("resourceClaimName"))
	}
	if claim.ResourceClaimTemplateName != nil {
		c.objectName(*claim.ResourceClaimTemplateName, at.Child("resourceClaimTemplateName"))
	}
}

// claimUses lets a container use a claim whole, or each of its requests once.
func (c *checker) claimUses(uses []corev1.ResourceClaim, declared sets.Set[string], hint string, container *field.Path) {
	requestsOf := map[string]sets.Set[string]{}
	for i, use := range uses {
		here, used := container.Child("resources", "claims").Index(i), requestsOf[use.Name]
		switch {
		case use.Name == "":
			c.add(field.Required(here, ""))
			continue
		case used.Has(""):
			c.add(field.Duplicate(here, use.Name))
		case use.Request == "":
			for range used {
				c.add(field.Duplicate(here, use.Name))
			}
		default:
			c.invalid(here.Child("request"), use.Request, validation.IsDNS1123Label(use.Request))
			if used.Has(use.Request) {
				c.add(field.Duplicate(here, use.Name+"/"+use.Request))
			}
		}
		if used == nil {
			requestsOf[use.Name] = sets.New[string]()
		}
		requestsOf[use.Name].Insert(use.Request)
		if !declared.Has(use.Name) {
			unknown := field.NotFound(here, use.Name)
			unknown.Detail = hint
			c.add(unknown)
		}
	}
}

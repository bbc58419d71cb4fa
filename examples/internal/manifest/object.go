package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"
)

// object is what every API type is.
type object interface {
	runtime.Object
	metav1.Object
}

// decoded is an object with what is known of its kind.
type decoded struct {
	object
	kind  kind
	known bool
	// written is the text of an object that is not stored.
	written []byte
}

// isStored tells an object of a dump from one that is only written.
func isStored(o metav1.Object) bool {
	created := o.GetCreationTimestamp()
	return o.GetUID() != "" || !created.IsZero()
}

func (d *decoder) readObject(e *entry, text []byte, t metav1.TypeMeta) error {
	s, err := measure(text)
	if err != nil {
		return err
	}
	if err := d.spend(s.entries * entrySize); err != nil {
		return err
	}
	k, known := kindOf(t)
	var o object
	switch {
	case !known:
		d.notes = append(d.notes, misspelt(t)...)
		o, err = decodeUntyped(text, s)
	case t.APIVersion == "":
		return fmt.Errorf("%w; a %s's is %s", lacking("apiVersion", text), t.Kind, k.apiVersion)
	case k.empty == nil || slices.Contains(k.untypedVersions, t.APIVersion):
		o, err = decodeUntyped(text, s)
	default:
		o, err = d.decodeTyped(text, s, t, k)
		t.APIVersion = k.apiVersion
	}
	if err != nil {
		return fmt.Errorf("%s: %w", t.Kind, err)
	}
	if found := o.GetObjectKind().GroupVersionKind().Kind; found != "" && found != t.Kind {
		return errTwoKinds
	}
	o.GetObjectKind().SetGroupVersionKind(t.GroupVersionKind())
	o.SetManagedFields(nil)
	if isStored(o) || !known {
		text = nil
	}
	e.objects = append(e.objects, decoded{o, k, known, text})
	return nil
}

func decodeUntyped(text []byte, s shape) (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &u.Object); err != nil {
		return nil, err
	}
	if u.GetAPIVersion() == "v1" {
		// Secrets and ConfigMaps are only counted.
		delete(u.Object, "data")
		delete(u.Object, "stringData")
		delete(u.Object, "binaryData")
	}
	if s.hugeNumber {
		return u, findHugeAmount(text, false, nil)
	}
	return u, nil
}

// asWritten returns a manifest in the form that tells a field that is absent from one that is zero
// or null, as a merge needs it.
func asWritten(o object, text []byte) object {
	u, err := decodeUntyped(text, shape{})
	if err != nil {
		return o
	}
	u.SetGroupVersionKind(o.GetObjectKind().GroupVersionKind())
	u.SetNamespace(o.GetNamespace())
	u.SetName(o.GetName())
	return u
}

// decodeTyped fills the kind's Go type as the API server would. An object with a field that is
// newer than that type comes back as an Unstructured, so that the library can read the field.
func (d *decoder) decodeTyped(text []byte, s shape, t metav1.TypeMeta, k kind) (object, error) {
	o := k.empty()
	if s.entries > maxEntries {
		return nil, errEntries
	}
	if s.hugeNumber && json.Valid(text) {
		if err := findFault(text, reflect.TypeOf(o), nil); err != nil {
			return nil, err
		}
	}
	ignored, err := kjson.UnmarshalStrict(text, o)
	if err != nil {
		return nil, withPath(err, text, o)
	}
	if t.APIVersion != k.apiVersion {
		d.noteOn(o, t, fmt.Errorf("apiVersion %s is not served, and was read as %s", t.APIVersion, k.apiVersion))
	}
	hasNewer := false
	for _, fault := range ignored {
		if isNewerField(t.Kind, fault) {
			hasNewer = true
		} else {
			d.noteOn(o, t, fault)
		}
	}
	if hasNewer {
		return decodeUntyped(text, shape{})
	}
	return o, nil
}

// noteOn records what the server would refuse. In a dump it is a sign of another version, which
// all objects of the kind will show.
func (d *decoder) noteOn(o metav1.Object, t metav1.TypeMeta, fault error) {
	n := note{message: fmt.Sprintf("%s %s: %v", t.Kind, o.GetName(), fault), invalid: !isStored(o)}
	if !n.invalid {
		n.topic = t.Kind + listIndex.ReplaceAllString(fault.Error(), "")
	}
	d.notes = append(d.notes, n)
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func isNewerField(kind string, fault error) bool {
	var field kjson.FieldError
	if !errors.As(fault, &field) || !strings.HasPrefix(fault.Error(), "unknown field") {
		return false
	}
	path := "." + kind + "." + field.FieldPath()
	if strings.Contains(path, "[") {
		path = listIndex.ReplaceAllString(path, "")
	}
	return slices.ContainsFunc(newerFields, func(end string) bool { return strings.HasSuffix(path, end) })
}

// newerFields holds how the paths end of the fields that Kubernetes 1.35 to 1.37 added to the
// kinds that have a Go type here. A path starts with its kind.
var newerFields = strings.Fields(`
	.Pod.status.resources .Pod.status.allocatedResources .Pod.status.nodeAllocatableResourceClaimStatuses .Pod.status.volumeHealth
	.volumeMounts.volumeStatus .allocatedResourcesStatus.resources.message
	.spec.workloadRef .spec.schedulingGroup .spec.evictionResponders .volumeMounts.bindMountOptions .httpGet.protocol .grpc.mode
	.emptyDir.mode .secret.defaultUser .configMap.defaultUser .projected.defaultUser .downwardAPI.defaultUser
	.items.user .serviceAccountToken.user .clusterTrustBundle.user .podCertificate.user .podCertificate.userAnnotations
	.Node.status.declaredFeatures .Node.spec.podPreemptionPolicy .nodeInfo.runningInUserNamespace
	.Job.spec.scheduling .jobTemplate.spec.scheduling .HorizontalPodAutoscaler.status.conditions.observedGeneration
	.status.healthStatus .CSINode.status .CSIDriver.spec.preventPodSchedulingIfMissing .CSIDriver.spec.serviceAccountTokenInSecrets
	.ResourceSlice.spec.partitionTypeAttribute .skipNodeOperations .devices.nodeAllocatableResourceMappings .devices.nodeAllocatableResources
	.bools .ints .strings .versions .consumesCounters.compatibilityGroups .exactly.derivedAttributes .firstAvailable.derivedAttributes`)

package manifest

import (
	"bytes"
	"sync"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// mostShared is how much text is remembered for each type whose values are shared.
const mostShared = 16 << 20

// typedOptions says how to fill a Go type. For strict, the type must have every field.
type typedOptions struct{ strict, lenient json.Options }

// sharingOptions leaves out managedFields.
//
// Most of a dump is what the pods of one controller have in common, so each such part is decoded once,
// and the objects share it. A whole container is never the same twice: it mounts its pod's own token.
func sharingOptions(strict bool) json.Options {
	own := json.JoinUnmarshalers(
		json.UnmarshalFunc(func([]byte, *[]metav1.ManagedFieldsEntry) error { return nil }),
		json.UnmarshalFunc(func(text []byte, q *resource.Quantity) (err error) {
			*q, err = amount.Parse(string(bytes.TrimSpace(bytes.Trim(text, `"`))))
			return err
		}),
	)
	plain := json.JoinOptions(json.RejectUnknownMembers(strict), json.WithUnmarshalers(own))
	return json.JoinOptions(plain, json.WithUnmarshalers(json.JoinUnmarshalers(own,
		shared[map[string]string](plain), shared[[]metav1.OwnerReference](plain),
		shared[[]corev1.EnvVar](plain), shared[corev1.ResourceRequirements](plain), shared[corev1.ResourceList](plain),
		shared[corev1.Probe](plain), shared[corev1.SecurityContext](plain), shared[corev1.ProjectedVolumeSource](plain),
		shared[[]corev1.Toleration](plain), shared[corev1.Affinity](plain), shared[[]corev1.TopologySpreadConstraint](plain),
	)))
}

// shared gives the same value for the same text. It is safe for concurrent use.
func shared[T any](options json.Options) *json.Unmarshalers {
	var lock sync.Mutex
	seen, size := map[string]T{}, 0
	return json.UnmarshalFunc(func(text []byte, into *T) error {
		lock.Lock()
		defer lock.Unlock()
		value, found := seen[string(text)]
		if !found {
			if err := json.Unmarshal(text, &value, options); err != nil {
				return err
			}
			size += len(text)
			if size > mostShared {
				seen, size = map[string]T{}, len(text)
			}
			seen[string(text)] = value
		}
		*into = value
		return nil
	})
}

package kubectl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// dryRunLimit is the longest that the server waits for a webhook.
const dryRunLimit = 30 * time.Second

// DryRun returns what the server would store if asked to create, apply or update an object, which is
// the verb. A refusal is an *apierrors.StatusError with the server's own message. Any other error
// means that there was no answer. Calls may run at the same time.
func (c *Cluster) DryRun(ctx context.Context, verb string, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	command, known := map[string]string{"create": "create", "apply": "apply", "update": "replace"}[verb]
	if !known {
		return nil, fmt.Errorf("there is no dry run of %q", verb)
	}
	text, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	// To wait as long for each object of a chart could take an hour.
	if c.timedOut.Load() {
		return nil, errors.New("an earlier dry run timed out")
	}
	ctx, cancel := context.WithTimeout(ctx, dryRunLimit)
	defer cancel()
	stored := &unstructured.Unstructured{}
	err = c.decode(ctx, stored, text, command, "--dry-run=server", "--validate=strict", "--output=json", "--filename=-")
	var f *failure
	switch version := o.GroupVersionKind().GroupVersion(); {
	case err == nil:
		return stored, nil
	case !errors.As(err, &f):
		c.timedOut.CompareAndSwap(false, errors.Is(err, context.DeadlineExceeded))
		return nil, err
	// Helm and server-side apply keep no copy of the manifest in an annotation, so they may succeed.
	case verb == "apply" && f.hasLongAnnotations():
		return nil, errors.New("the object is too large for kubectl apply without --server-side")
	case f.lacksKind() && slices.Contains(c.down, version):
		return nil, fmt.Errorf("the API %s is down", version)
	}
	return nil, f.refusal()
}

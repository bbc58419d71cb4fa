package kubectl

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubematch/kubematch/internal/api/kinds"
)

// Reader takes a list of objects as JSON. The name is for messages.
type Reader func(name string, r io.Reader) error

// Read hands over the objects of some kinds. A kind that cannot be listed across the cluster is
// tried in the one namespace. An empty kubeContext or namespace means kubectl's own.
func Read(ctx context.Context, kubeContext, namespace string, wanted []schema.GroupKind, read Reader) (*Cluster, error) {
	c := &Cluster{Context: kubeContext, Namespace: namespace, Unlisted: map[schema.GroupKind][]string{}}
	if err := c.connect(ctx); err != nil {
		return nil, err
	}
	// The add-ons go apart, so that one which is broken does not have the pods listed again.
	var builtIn, addOns []schema.GroupKind
	for _, kind := range wanted {
		switch info, _ := kinds.Lookup(kind); {
		case c.served.Has(resourceOf(kind)) && info.BuiltIn:
			builtIn = append(builtIn, kind)
		case c.served.Has(resourceOf(kind)):
			addOns = append(addOns, kind)
		case slices.ContainsFunc(c.down, func(v schema.GroupVersion) bool { return v.Group == kind.Group }):
			c.Unlisted[kind] = nil
		}
	}
	unlisted, err := c.list(ctx, read, "--all-namespaces", builtIn, addOns)
	if err != nil {
		return nil, err
	}
	var namespaced []schema.GroupKind
	for _, kind := range unlisted {
		c.Unlisted[kind] = nil
		if info, _ := kinds.Lookup(kind); info.Namespaced {
			namespaced = append(namespaced, kind)
		}
	}
	failed, err := c.list(ctx, read, "--namespace="+c.Namespace, namespaced)
	if err != nil {
		return nil, err
	}
	for _, kind := range namespaced {
		if !slices.Contains(failed, kind) {
			c.Unlisted[kind] = []string{c.Namespace}
		}
	}
	return c, nil
}

// list reads each batch of kinds in one call, and returns the kinds that it could not read. Only a lack of
// rights is sure to name its kind, so a batch that fails in another way is asked again in halves.
func (c *Cluster) list(ctx context.Context, read Reader, scope string, batches ...[]schema.GroupKind) (failed []schema.GroupKind, _ error) {
	for len(batches) > 0 {
		batch := batches[0]
		batches = batches[1:]
		if len(batch) == 0 {
			continue
		}
		resources := make([]string, len(batch))
		for i, kind := range batch {
			resources[i] = resourceOf(kind)
		}
		stdout, err := c.run(ctx, nil, "get", strings.Join(resources, ","), scope, "--output=json")
		var f *failure
		if err != nil && (!errors.As(err, &f) || !f.isFromServer()) {
			return nil, err
		}
		switch refused, nothingElse := f.forbidden(batch); {
		case nothingElse:
			failed = append(failed, refused...)
			if err := read("kubectl get "+scope, bytes.NewReader(stdout)); err != nil {
				return nil, err
			}
		case len(batch) == 1:
			failed = append(failed, batch[0])
		default:
			batches = append(batches, batch[:len(batch)/2], batch[len(batch)/2:])
		}
	}
	return failed, nil
}

func resourceOf(kind schema.GroupKind) string { return kinds.Resource(kind).String() }

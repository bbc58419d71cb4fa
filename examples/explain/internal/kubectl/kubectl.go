// Package kubectl asks a live cluster by running the user's own kubectl, which knows the kubeconfig
// and its credentials. It never writes: all that it sends is a dry run.
package kubectl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
)

// callLimit leaves time for a login in a browser, and for the pods of the largest cluster.
const callLimit = 15 * time.Minute

// Cluster is a cluster that kubectl reaches, and how much of it was read.
type Cluster struct {
	// Context is empty if kubectl has no kubeconfig, as in a pod.
	Context string
	// Namespace is the one that was asked for, or else the one that kubectl takes.
	Namespace string
	// Version is the server's own, such as v1.36.2-eks-1a2b3c.
	Version string
	// Unlisted holds the kinds that were not read in full, each with the namespaces in which it was. A kind
	// that is not served has no objects, and so counts as read.
	Unlisted map[schema.GroupKind][]string

	served sets.Set[string] // resources, such as deployments.apps
	down   []schema.GroupVersion
	// timedOut says that a dry run has had no answer in time.
	timedOut atomic.Bool
}

// connect asks what does not depend on the kinds.
func (c *Cluster) connect(ctx context.Context) error {
	if c.Context == "" {
		name, _ := c.run(ctx, nil, "config", "current-context") // If one is needed, the next call says so.
		c.Context = strings.TrimSpace(string(name))
	}
	var versions struct{ ServerVersion version.Info }
	if err := c.decode(ctx, &versions, nil, "version", "--output=json"); err != nil {
		return err
	}
	c.Version = versions.ServerVersion.GitVersion
	if err := c.discover(ctx); err != nil || c.Namespace != "" {
		return err
	}
	// The kubeconfig does not tell: in a pod, kubectl falls back on the pod's own namespace.
	var placed metav1.PartialObjectMetadata
	err := c.decode(ctx, &placed, []byte(`{"apiVersion":"v1","kind":"ConfigMap"}`), "create", "--dry-run=client", "--validate=false", "--output=json", "--filename=-")
	c.Namespace = placed.Namespace
	return err
}

// discover finds what is served. kubectl leaves out an API that is down without a word, so that
// shows only beside the server's own list.
func (c *Cluster) discover(ctx context.Context) error {
	resources, incomplete := c.run(ctx, nil, "api-resources", "--output=name")
	c.served = sets.New(strings.Fields(string(resources))...)
	if !c.served.Has("pods") {
		return errors.Join(errors.New("kubectl api-resources names no pods"), incomplete)
	}
	versions, err := c.run(ctx, nil, "api-versions")
	if err != nil {
		return err
	}
	up := sets.New(strings.Fields(string(versions))...)
	var registered metav1.APIGroupList
	err = c.decode(ctx, &registered, nil, "get", "--raw=/apis")
	for _, group := range registered.Groups {
		for _, v := range group.Versions {
			if incomplete != nil || !up.Has(v.GroupVersion) {
				c.down = append(c.down, schema.GroupVersion{Group: group.Name, Version: v.Version})
			}
		}
	}
	return err
}

func (c *Cluster) decode(ctx context.Context, into any, stdin []byte, args ...string) error {
	stdout, err := c.run(ctx, stdin, args...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(stdout, into); err != nil {
		return fmt.Errorf("kubectl %s: %w", args[0], err)
	}
	return nil
}

// run returns what kubectl printed, even if it failed. The error is then a *failure. The time limit
// is not kubectl's --request-timeout, with which it would no longer find the cluster from inside a pod.
func (c *Cluster) run(ctx context.Context, stdin []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	if c.Context != "" {
		cmd.Args = append(cmd.Args, "--context="+c.Context)
	}
	var stderr strings.Builder
	// A credential plugin that outlives kubectl may hold its pipes open.
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(stdin), &stderr, time.Second
	stdout, err := cmd.Output()
	switch {
	case err == nil, errors.Is(err, exec.ErrWaitDelay):
		return stdout, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("kubectl %s gave no answer: %w", args[0], ctx.Err())
	case errors.As(err, new(*exec.ExitError)):
		return stdout, &failure{command: args[0], exit: err, stderr: stderr.String()}
	}
	return nil, fmt.Errorf("-cluster needs kubectl: %w", err)
}

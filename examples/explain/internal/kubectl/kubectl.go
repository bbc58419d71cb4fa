// Package kubectl reads a live cluster by running the user's own kubectl, which knows the
// kubeconfig and its credentials. It runs only "kubectl version" and "kubectl get".
package kubectl

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// runsAhead is how many kinds are fetched while an earlier one is read.
const runsAhead = 3

// Cluster says how much of a cluster was read.
type Cluster struct {
	// Version is the server's own, such as v1.36.2-eks-1a2b3c.
	Version string
	// Complete holds the kinds of which every object was read, those that are not served too.
	Complete []schema.GroupKind
	// Forbidden holds the kinds that the user may not list in all namespaces.
	Forbidden []schema.GroupKind
}

// Read hands the objects of each kind to read, as JSON. An empty kubeContext means the current one.
func Read(ctx context.Context, kubeContext string, kinds []schema.GroupKind, read func(name string, r io.Reader) error) (*Cluster, error) {
	ctx, cancel := context.WithCancel(ctx)
	var ahead []*run
	defer func() {
		cancel()
		for _, r := range ahead {
			_ = r.wait() // An earlier error is why it was stopped.
		}
	}()
	serverVersion, err := readVersion(start(ctx, kubeContext, "version"))
	if err != nil {
		return nil, err
	}
	c := &Cluster{Version: serverVersion}
	for i, kind := range kinds {
		for _, next := range kinds[i+len(ahead) : min(i+1+runsAhead, len(kinds))] {
			ahead = append(ahead, start(ctx, kubeContext, "get", next.String(), "--all-namespaces"))
		}
		r := ahead[0]
		if r.prints() {
			if err := read("kubectl get "+kind.String(), r.stdout); err != nil {
				return nil, err
			}
		}
		ahead = ahead[1:]
		if err := c.record(kind, r.wait()); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func readVersion(r *run) (string, error) {
	var reply struct{ ServerVersion version.Info }
	var err error
	if r.prints() {
		err = json.NewDecoder(r.stdout).Decode(&reply)
	}
	if err := r.wait(); err != nil {
		return "", err
	}
	if err != nil || reply.ServerVersion.GitVersion == "" {
		return "", fmt.Errorf("%s named no version of the server", r.name)
	}
	return reply.ServerVersion.GitVersion, nil
}

// record goes by kubectl's words, since it has one exit code for all failures.
func (c *Cluster) record(kind schema.GroupKind, failure error) error {
	switch {
	case failure == nil:
		c.Complete = append(c.Complete, kind)
	case strings.Contains(failure.Error(), "(Forbidden)"):
		c.Forbidden = append(c.Forbidden, kind)
	// Every server has the core group, so there it is discovery that failed.
	case strings.Contains(failure.Error(), "doesn't have a resource type") && kind.Group != "":
		c.Complete = append(c.Complete, kind)
	default:
		return failure
	}
	return nil
}

// run is one process of kubectl.
type run struct {
	name   string
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
	err    error // of starting it
}

func start(ctx context.Context, kubeContext string, args ...string) *run {
	r := &run{name: "kubectl " + strings.Join(args, " ")}
	args = append(slices.Clip(args), "--output=json")
	if kubeContext != "" {
		args = append(args, "--context="+kubeContext)
	}
	r.cmd = exec.CommandContext(ctx, "kubectl", args...)
	// A credential plugin that outlives kubectl may hold its pipes open.
	r.cmd.Stderr, r.cmd.WaitDelay = &r.stderr, 5*time.Second
	stdout, err := r.cmd.StdoutPipe()
	if err == nil {
		err = r.cmd.Start()
	}
	r.stdout, r.err = bufio.NewReader(stdout), err
	return r
}

func (r *run) prints() bool {
	if r.err != nil {
		return false
	}
	_, err := r.stdout.Peek(1)
	return err == nil
}

// wait returns an error with the last line that kubectl wrote, which comes after its log.
func (r *run) wait() error {
	if r.err != nil {
		return fmt.Errorf("-cluster needs kubectl: %w", r.err)
	}
	err := r.cmd.Wait()
	if err == nil {
		return nil
	}
	said := strings.TrimSpace(r.stderr.String())
	return fmt.Errorf("%s: %s", r.name, cmp.Or(said[strings.LastIndex(said, "\n")+1:], err.Error()))
}

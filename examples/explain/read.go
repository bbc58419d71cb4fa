package main

import (
	"bufio"
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/kubematch/kubematch/examples/explain/internal/kubectl"
	"github.com/kubematch/kubematch/examples/explain/internal/report"
	"github.com/kubematch/kubematch/examples/internal/cli"
	"github.com/kubematch/kubematch/examples/internal/manifest"
	"github.com/kubematch/kubematch/fit"
	"github.com/kubematch/kubematch/instancetype"
	"github.com/kubematch/kubematch/simulate"
)

var (
	//go:embed sample/*.yaml
	sample embed.FS
	//go:embed catalog.json
	sampleCatalog []byte
)

// pipePatience is how long a pipe that was not named may stay silent. Some job runners never close theirs.
var pipePatience = 5 * time.Second

// chooseInput decides what to read if no file is named: a pipe that has content, or else the sample.
// A question is answered from the sample only if -sample is given.
func (o *options) chooseInput(stdin io.Reader, stderr io.Writer) (io.Reader, error) {
	isPiped := cli.HasInput(stdin) && o.readersOfStdin() == 0
	if len(o.paths) > 0 || o.Sample {
		// The pipe may be a calling script's own, so it is not even looked into.
		if isPiped {
			cli.Say(stderr, "explain", "standard input is not read; add - to read it too")
		}
		return stdin, nil
	}
	if isPiped {
		buffered, peeked := bufio.NewReader(stdin), make(chan error, 1)
		go func() {
			_, err := buffered.Peek(1)
			peeked <- err
		}()
		select {
		case err := <-peeked:
			if err == nil {
				o.paths = []string{"-"}
				return buffered, nil
			}
		case <-time.After(pipePatience):
			const silent = "standard input is a pipe that has sent nothing yet: add - to wait for it"
			switch {
			case !o.cluster:
				return nil, errors.New(silent + ", or -sample for the sample")
			// A gate would otherwise pass on the cluster alone, while the manifests are still being rendered.
			case o.strict && !o.hasQuestion():
				return nil, errors.New(silent + ", or </dev/null to check the cluster as it is")
			}
			cli.Say(stderr, "explain", silent)
		}
	}
	if o.cluster {
		return stdin, nil
	}
	if o.strict || o.hasQuestion() {
		return nil, errors.New("there is no input: name files, or give - for standard input, -cluster or -sample")
	}
	o.Sample = true
	return stdin, nil
}

// read gathers all that the options name.
func (o options) read(ctx context.Context, stdin io.Reader, p *progress) (q report.Question, err error) {
	q = o.Question
	q.ManifestsAreBackground = o.Only != nil || o.Sample && o.paths == nil && o.hasQuestion()
	q.Progress = func(dryRuns int) { p.say("asked the server for %s", cli.Count(dryRuns, "dry run")) }
	q.SampleCatalog = o.catalog == "sample" || o.catalog == "" && o.Sample
	if q.SampleCatalog {
		q.Catalog, err = instancetype.Read(bytes.NewReader(sampleCatalog))
	} else if o.catalog != "" {
		q.Catalog, err = manifest.ReadWith(instancetype.Read, o.catalog, stdin)
	}
	if err == nil && o.schedulerConfig != "" {
		q.Profiles, err = manifest.ReadWith(fit.ReadProfiles, o.schedulerConfig, stdin)
	}

	loader := manifest.Loader{Namespace: o.namespace, Progress: func(objects int) { p.say("read %d objects", objects) }}
	if err == nil && o.cluster {
		q.Cluster, err = kubectl.Read(ctx, o.kubeContext, o.namespace, simulate.Kinds(), loader.Read)
	}
	if err == nil && o.cluster {
		loader.Namespace = q.Cluster.Namespace
	}
	if err == nil && o.Sample {
		err = readSample(&loader)
	}
	if err == nil {
		err = loader.ReadPaths(o.paths, stdin)
	}
	if err != nil {
		return q, err
	}
	q.Set = loader.Set()
	if q.SchedulerConfig != nil && o.schedulerConfig == "" {
		if q.Profiles, err = fit.ReadProfiles(bytes.NewReader(q.SchedulerConfig)); err != nil {
			return q, fmt.Errorf("%s: %w", q.SchedulerConfigAt, err)
		}
	}
	return q, nil
}

func readSample(loader *manifest.Loader) error {
	folder, err := fs.Sub(sample, "sample")
	if err != nil {
		return err
	}
	return loader.ReadFolder("sample", folder)
}

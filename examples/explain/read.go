package main

import (
	"bytes"
	"context"
	"embed"
	"io"
	"io/fs"

	"github.com/kubematch/kubematch/examples/explain/internal/kubectl"
	"github.com/kubematch/kubematch/examples/explain/internal/report"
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

func (o options) showsSample() bool { return len(o.paths) == 0 && !o.cluster }

// read gathers all that the options name.
func (o options) read(ctx context.Context, stdin io.Reader, p *progress) (q report.Question, err error) {
	q = report.Question{Release: o.release, Drain: o.drain, Lose: o.lose, Now: o.now}
	q.SampleCatalog = o.catalog == "sample" || o.catalog == "" && o.showsSample()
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
	if err == nil && o.showsSample() {
		err = readSample(&loader)
	}
	if err == nil {
		err = loader.ReadPaths(o.paths, stdin)
	}
	if err == nil {
		q.Set = loader.Set()
	}
	return q, err
}

func readSample(loader *manifest.Loader) error {
	folder, err := fs.Sub(sample, "sample")
	if err != nil {
		return err
	}
	return loader.ReadFolder("sample", folder)
}

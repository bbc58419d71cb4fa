package main

import (
	"fmt"
	"io"
	"time"

	"github.com/kubematch/kubematch/examples/internal/cli"
)

const progressInterval = 2 * time.Second

// progress says what a long run is doing, and nothing during a short one.
type progress struct {
	w     io.Writer
	clock func() time.Time
	last  time.Time
}

func newProgress(w io.Writer, clock func() time.Time) *progress {
	return &progress{w, clock, clock()}
}

func (p *progress) say(format string, args ...any) {
	if now := p.clock(); now.Sub(p.last) >= progressInterval {
		p.last = now
		cli.Say(p.w, "explain", fmt.Sprintf(format, args...))
	}
}

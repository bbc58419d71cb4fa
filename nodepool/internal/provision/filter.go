package provision

import "slices"

// filters is the sequence that every new node passes. Each removes the types that fail it, and
// reports whether enough are left. With a diagnosis, it also records its steps and its reasons.
var filters = [...]func(filter) bool{
	filter.taints,
	filter.ownLabels,
	filter.typeLabels,
	filter.hostPorts,
	filter.antiAffinity,
	filter.size,
	filter.available,
	filter.otherRules,
	filter.limits,
	filter.minValues,
}

// Request is what pods ask of one new node. A part that is left out asks nothing, so an option can be
// narrowed by one part after another.
type Request struct {
	// Pod brings its tolerations, its host ports, its conflicts and the scheduler's other rules.
	// Lenient lets PreferNoSchedule taints pass.
	Pod     *PodData
	Lenient bool
	// Requirements are added to the option's.
	Requirements []Requirement
	// Resources is the sum over all the node's pods.
	Resources Resources
	// Remaining is what is left of the pool's limits. It marks a request as the last for its node,
	// so minValues is judged with it.
	Remaining *Remaining
	// FirstPod says that the node has no other, so the BestEffort policy may lower minValues for it.
	// Lowered is what earlier pods have lowered them to.
	FirstPod bool
	Lowered  []MinValues
}

// filter is one run of the sequence. It is passed by value, which keeps it off the heap.
type filter struct {
	pool *Pool
	Request
	option    Option
	diagnosis *Diagnosis // nil for the verdict alone
}

// Filter narrows the option in place, and reports whether it serves the request.
func (o *Option) Filter(r Request) bool {
	if len(o.Requirements) == 0 {
		o.Requirements = r.Requirements
	} else {
		o.Requirements = append(slices.Clip(o.Requirements), r.Requirements...)
	}
	return filter{o.Pool, r, *o, nil}.run() == len(filters)
}

// Diagnose takes the whole catalog through the pool's requirements and the request.
func (p *Pool) Diagnose(r Request) *Diagnosis {
	d := &Diagnosis{Left: p.Index.All()}
	d.passed = filter{p, r, Option{p, r.Requirements, d.Left}, d}.run()
	return d
}

func (f filter) run() (passed int) {
	for passed < len(filters) && filters[passed](f) {
		passed++
	}
	return passed
}

// Package limits answers for a pod's resources as the API server does: defaults, totals, QoS, and
// admission by LimitRanges and ResourceQuotas.
//
// Its functions are pure. They change no argument, their results share no memory with the
// arguments, and equal inputs give equal results. Verdicts and messages are those of Kubernetes
// 1.34, or of the release given to [Ranges.For] or in [Totals], rounding included. But amounts of
// 2^63 and more are compared exactly where the server wraps around, and those beyond 1e300 saturate.
//
// The server takes a pod's resources through five steps: its own defaults, the defaults of the
// ranges, validation, the bounds of the ranges, and quota. [Compile] prepares the ranges of a
// namespace, [Ranges.Admit] takes the first four steps, and [CheckQuota] the last. A refusal is a
// [*Refusal], which is the server's error together with typed violations. Package admission has the
// server's whole chain.
//
// [Ranges.Trace] says where each value came from, [Ranges.Repair] and [Ranges.Fix] say what to
// change, and [Ranges.Resize] gives an autoscaler the nearest requests that are allowed. [Lint] finds
// faults in the ranges themselves, and [Slips] amounts in the wrong unit.
//
// [Add], [Sub], [Max], [Min], [Exceeds] and [Copies] are exact arithmetic on resource lists.
//
// Ranges may be given as written or as stored. The server takes ranges and quotas in an arbitrary
// order, and this package in the order given, but stored ranges by name. Those of another namespace
// than the pod's are skipped, and one without a namespace is in all. A pod without a namespace is in
// that of the ranges or quotas; if they come from several, that is an error.
package limits

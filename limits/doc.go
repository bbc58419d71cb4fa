// Package limits treats a pod's resources as the API server does: it applies defaults, works out totals
// and the QoS class, and checks LimitRanges and ResourceQuotas.
//
// No function changes its arguments, and results share no memory with them. Verdicts and messages are those
// of Kubernetes 1.34, with its rounding, unless you give another release to [Ranges.For] or in [Totals].
// Amounts of 2^63 and more are the exception. The server wraps them around, but this package compares them
// exactly, up to 1e300.
//
// The server takes a pod's resources through five steps: its own defaults, the defaults of the LimitRanges,
// validation, the bounds of the LimitRanges, and quotas. [Compile] prepares the LimitRanges of a namespace,
// [Ranges.Admit] takes the first four steps, and [CheckQuota] takes the last. They return a [*Refusal], which
// is the server's error together with typed reasons. Package admission has the server's other checks.
//
// [Ranges.Trace] says where each value came from. [Ranges.Repair] and [Ranges.Fix] say what to change, and
// [Ranges.Resize] gives an autoscaler the nearest requests that are allowed. [Lint] finds faults in the
// LimitRanges themselves, and [Slips] finds amounts that are probably in the wrong unit.
//
// [Add], [Sub], [Max], [Min], [Exceeds] and [Copies] do arithmetic on resource lists.
//
// # Several LimitRanges or quotas
//
// The server takes them in an arbitrary order. This package takes them in the order given, except that
// LimitRanges which all come from a cluster are taken by name.
//
// Those of another namespace than the pod's are skipped, and one without a namespace applies everywhere. A pod
// without a namespace is taken to be in the namespace of the LimitRanges or quotas. If they come from several
// namespaces, that is an error.
package limits

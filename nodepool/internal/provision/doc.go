// Package provision decides which machines of a pool serve some pods, as Karpenter's provisioner does.
//
// A [Pool] is compiled once against its catalog and the daemons. An [Option] is what one new node of
// it may still be, and [Option.Filter] narrows that by a [Request]. Every question about new nodes goes
// through that one sequence of filters, which filter.go lists. [Pool.Diagnose] runs it too, and
// records what each step removed.
package provision

// Package volume matches claims against persistent volumes and storage classes, with the answers of
// the scheduler and of the PV controller. It needs no cluster. No function changes or keeps its
// arguments, or panics on a nil one.
//
// [Match] picks the volume that a claim would be bound to. [Suits] and [Explain] ask about one
// volume. Where none suits, [CanProvision] says whether the claim's class can make one for a node.
//
// [NodeRules], [ZoneRules] and [ClassRules] give the nodes that a volume or a class allows, and
// [AttachmentOf] what a volume counts as against a node's attach limit. Package fit applies all of
// this to whole pods.
package volume

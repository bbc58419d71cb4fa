// Package volume matches PersistentVolumeClaims against PersistentVolumes and StorageClasses, with the
// answers of the scheduler and of the PV controller. No function changes or keeps its arguments, or panics
// on a nil one.
//
// [Match] picks the volume that a claim would be bound to. [Suits] and [Explain] ask about one volume. If no
// volume suits, [CanProvision] says whether the claim's class can make one for a node.
//
// [NodeRules], [ZoneRules] and [ClassRules] give the nodes that a volume or a class allows. [AttachmentOf]
// says how a volume counts against a node's attach limit. Package fit applies all of this to whole pods.
package volume

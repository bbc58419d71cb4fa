package simulate

// World is a cluster at one moment. It is immutable and safe to share.
type World struct{}

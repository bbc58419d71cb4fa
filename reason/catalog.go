package reason

// Codes for a catalog of instance types, and for what shapes a pool's view of it.
const (
	// EmptyCatalog: the catalog has no instance type.
	EmptyCatalog Code = "EmptyCatalog"
	// OverlayInvalid: Karpenter ignores the NodeOverlay Object, as its Field is invalid. Found says how.
	OverlayInvalid Code = "OverlayInvalid"
	// OverlayConflict: Karpenter ignores the NodeOverlay Object, as it sets Subject on a type for
	// which the overlay Found, of the same weight, does too.
	OverlayConflict Code = "OverlayConflict"
)

var catalogPhrases = map[Code]phrase{
	EmptyCatalog:    {claim: "the catalog has no instance type"},
	OverlayInvalid:  {claim: "{object} is invalid, and has no effect", finding: ": {found}"},
	OverlayConflict: {claim: "{object} has no effect, as another overlay of its weight sets the same {subject}", finding: ": {found}"},
}

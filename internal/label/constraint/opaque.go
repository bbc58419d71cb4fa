package constraint

// Opaque is a [Conjunction] without its methods. selector.Selector embeds it, so that other packages
// of the library can reach the clauses through [Of] and [Wrap], and its users cannot.
type Opaque Conjunction

func (o Opaque) unwrap() Conjunction { return Conjunction(o) }
func (o *Opaque) wrap(c Conjunction) { *o = Opaque(c) }

// Of returns the conjunction of a selector.Selector. It does not allocate.
func Of[S interface{ unwrap() Conjunction }](selector S) Conjunction { return selector.unwrap() }

// Wrap is the inverse of [Of].
func Wrap[S any, P interface {
	*S
	wrap(Conjunction)
}](c Conjunction) S {
	var selector S
	P(&selector).wrap(c)
	return selector
}

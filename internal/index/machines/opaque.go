package machines

// OpaqueIndex is embedded in instancetype.Catalog. It has no exported method, so only this module can
// reach what a catalog holds.
type OpaqueIndex struct{ index *Index }

// OpaqueSelection does the same for instancetype.Candidates.
type OpaqueSelection struct{ selection Selection }

func (o *OpaqueIndex) held() **Index { return &o.index }

func (o OpaqueSelection) unwrap() Selection { return o.selection }
func (o *OpaqueSelection) wrap(s Selection) { o.selection = s }

type catalog[C any] interface {
	*C
	held() **Index
}

// IndexOf returns the index of an instancetype.Catalog. That of a nil or zero one is empty.
func IndexOf[C any, P catalog[C]](c P) *Index {
	if c == nil || *c.held() == nil {
		return new(Index)
	}
	return *c.held()
}

// WrapIndex is the inverse of [IndexOf].
func WrapIndex[C any, P catalog[C]](x *Index) *C {
	c := new(C)
	*P(c).held() = x
	return c
}

// SelectionOf returns the selection of an instancetype.Candidates, which the caller must not change.
func SelectionOf[C interface{ unwrap() Selection }](candidates C) Selection {
	return candidates.unwrap()
}

// Wrap is the inverse of [SelectionOf].
func Wrap[C any, P interface {
	*C
	wrap(Selection)
}](s Selection) C {
	var candidates C
	P(&candidates).wrap(s)
	return candidates
}

// Opaque is [Wrap] for the package that embeds the result. It does not allocate.
func (s Selection) Opaque() OpaqueSelection { return OpaqueSelection{s} }

package framework

import "sync"

// Store is a [State] that changes, behind a lock. The zero Store has no state.
type Store struct {
	mu    sync.RWMutex
	state *State
}

// Read runs a short query, during which writers wait. It reports false if there is no state.
func (s *Store) Read(use func(*State)) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.state != nil {
		use(s.state)
	}
	return s.state != nil
}

// Borrow is [Store.Read] for a query that may be long, which isLong decides. If it is, a writer that comes
// meanwhile does not wait, but works on a fork. Unlike a snapshot, that costs later writers nothing.
func (s *Store) Borrow(isLong func(*State) bool, use func(*State)) bool {
	var borrowed *State
	found := s.Read(func(state *State) {
		if isLong(state) {
			borrowed = state
			state.borrowers.Add(1)
		} else {
			use(state)
		}
	})
	if borrowed != nil {
		defer borrowed.borrowers.Add(-1)
		use(borrowed)
	}
	return found
}

// Snapshot returns the state as it is now, which never changes. The next writer works on a fork.
func (s *Store) Snapshot() *State {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.state != nil {
		s.state.frozen.Store(true)
	}
	return s.state
}

// Write runs an update. empty gives the state of a Store that has none.
func (s *Store) Write(empty func() *State, update func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == nil {
		s.state = empty().Fork()
	} else if s.state.frozen.Load() || s.state.borrowers.Load() > 0 {
		s.state = s.state.Fork()
	}
	update(s.state)
}

// Handle is embedded in fit.Cluster, so that the library's other packages can reach its Store
// through [Open], and its users cannot.
type Handle struct{ store Store }

func (h *Handle) open() *Store { return &h.store }

// NewHandle returns a handle that starts from a state, which must not be written any more.
func NewHandle(s *State) Handle {
	s.frozen.Store(true)
	return Handle{Store{state: s}}
}

// Open returns the Store of a fit.Cluster that is not nil. One from fit.New or Clone has a state.
func Open(cluster interface{ open() *Store }) *Store { return cluster.open() }

// Extension is embedded in fit.Extension, for the same purpose.
type Extension struct{ registration *Registration }

func (e Extension) unwrap() *Registration { return e.registration }
func (e *Extension) wrap(r *Registration) { e.registration = r }

// Wrap returns the fit.Extension that adds a plugin.
func Wrap[E any, P interface {
	*E
	wrap(*Registration)
}](r Registration) E {
	var extension E
	P(&extension).wrap(&r)
	return extension
}

// Unwrap is the inverse of [Wrap], and nil for a zero fit.Extension.
func Unwrap(extension interface{ unwrap() *Registration }) *Registration { return extension.unwrap() }

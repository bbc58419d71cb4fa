package pack

// Each question to the filters takes time for every pod that the rules count, so asking once for each
// replica would take quadratic time. But the moves of replicas soon fall into a cycle.

// cycleOf returns the shortest run of moves that the later half of these repeats, or nil.
func cycleOf(recent []move) []move {
	for period := 1; 2*period <= len(recent); period++ {
		first := min(len(recent)/2, len(recent)-2*period) + period
		i := len(recent) - 1
		for i >= first && recent[i].repeats(recent[i-period]) && (recent[i].before == nil || recent[i].placeholder == recent[i-1].placeholder) {
			i--
		}
		if i < first {
			return recent[len(recent)-period:]
		}
	}
	return nil
}

func (m move) repeats(earlier move) bool {
	if m.placeholder == nil || earlier.placeholder == nil || m.group != earlier.group || m.placeholder.site != earlier.placeholder.site {
		return false
	}
	return m.after == nil || earlier.after != nil && m.after.size == earlier.after.size
}

// repeat carries on a cycle while there are pods for it, and asks the filters only in the last round.
// That is enough: each count grows by the same amount in every round, so a skew is convex in the
// number of rounds, and a conflict never goes away.
func (s *simulation) repeat(cycle []move) {
	start, rounds, needs := len(s.moves), len(s.call.pods), map[*podGroup]int{}
	for _, m := range cycle {
		needs[m.group]++
		rounds = min(rounds, len(m.group.waiting())/needs[m.group])
	}
	for i := 0; i < rounds*len(cycle) && s.call.ctx.Err() == nil; i++ {
		m := cycle[i%len(cycle)]
		m.inferred, m.period = i/len(cycle) < rounds-1, len(cycle)
		switch {
		case m.before != nil:
			m.placeholder = s.moves[len(s.moves)-1].placeholder
		case m.after != nil:
			m.placeholder = s.openShared(m.placeholder)
		}
		refused := !m.inferred && !s.accepts(m.group, m.placeholder.name)
		s.bind(m)
		if refused {
			s.undo(start)
			return
		}
	}
}

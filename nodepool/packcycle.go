package nodepool

// Each question to the filters takes time for every pod that the rules count, so asking once for each
// replica would take quadratic time. But the moves of replicas soon fall into a cycle.

// cycleOf returns the shortest run of moves that the later half of these repeats, or nil.
func cycleOf(recent []move) []move {
	for period := 1; 2*period <= len(recent); period++ {
		first := min(len(recent)/2, len(recent)-2*period) + period
		i := len(recent) - 1
		for i >= first && recent[i].echoes(recent[i-period]) && (recent[i].before == nil || recent[i].standIn == recent[i-1].standIn) {
			i--
		}
		if i < first {
			return recent[len(recent)-period:]
		}
	}
	return nil
}

func (m move) echoes(earlier move) bool {
	if m.standIn == nil || earlier.standIn == nil || m.cohort != earlier.cohort || m.standIn.site != earlier.standIn.site {
		return false
	}
	return m.after == nil || earlier.after != nil && m.after.size == earlier.after.size
}

// repeat carries on a cycle while there are pods for it, and asks the filters only in the last round.
// That is enough: each count grows by the same amount in every round, so a skew is convex in the
// number of rounds, and a conflict never goes away.
func (r *dryRun) repeat(cycle []move) {
	start, rounds, needs := len(r.moves), len(r.pods), map[*cohort]int{}
	for _, m := range cycle {
		needs[m.cohort]++
		rounds = min(rounds, len(m.cohort.waiting())/needs[m.cohort])
	}
	for i := 0; i < rounds*len(cycle) && r.ctx.Err() == nil; i++ {
		m := cycle[i%len(cycle)]
		m.inferred = i/len(cycle) < rounds-1
		switch {
		case m.before != nil:
			m.standIn = r.moves[len(r.moves)-1].standIn
		case m.after != nil:
			m.standIn = r.openShared(m.standIn)
		}
		refused := !m.inferred && !r.accepts(m.cohort, m.standIn.name)
		if r.bind(m); refused {
			r.undo(start)
			return
		}
	}
}

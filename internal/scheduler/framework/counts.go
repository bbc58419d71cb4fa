package framework

import (
	"iter"
	"slices"

	"github.com/kubematch/kubematch/internal/index/postings"
)

// Counts counts pods by the domains of a topology key. Pods are added first, and then summed, once.
type Counts struct {
	// Key is nil if no node has it.
	Key *postings.Key
	// Levels groups the domains that have pods by their number. There are few levels, even among hostnames.
	Levels []Level

	c      *Cycle
	digits []postings.Bits // of each node's number, as in [Hosts]
}

// Level is the domains that have the same number of pods.
type Level struct {
	Pods, Domains int
	Nodes         postings.Bits
}

// NewCounts returns counts without pods, which are valid until the cycle ends.
func (c *Cycle) NewCounts(topologyKey string) *Counts {
	if c.countsUsed == len(c.counts) {
		c.counts = append(c.counts, &Counts{c: c})
	}
	k := c.counts[c.countsUsed]
	c.countsUsed++
	k.Key, k.Levels, k.digits = c.NodeLabels.Key(topologyKey), k.Levels[:0], k.digits[:0]
	return k
}

// AddGroup adds the bound pods of a group.
func (k *Counts) AddGroup(g *LabelGroup) { k.AddHosts(&g.hosts, g == k.c.ownGroup) }

// AddHosts adds pods. withOwn says that [Cycle.Own] is among them, which is then left out.
func (k *Counts) AddHosts(h *Hosts, withOwn bool) {
	for i := range h.digits {
		if set := &h.digits[i]; k.c.isSmall(set) {
			for _, slot := range k.c.slotsOf(set) {
				k.carry(int(slot), i, true)
			}
		} else {
			k.carryAll(set, i)
		}
	}
	if withOwn && k.c.ownSlot != NoSlot {
		k.carry(k.c.ownSlot, 0, false)
	}
}

func (k *Counts) digit(i int) postings.Bits {
	for len(k.digits) <= i {
		k.digits = append(k.digits, k.c.NewBits())
	}
	return k.digits[i]
}

// carry adds one to a digit of a node's number, or else takes one off.
func (k *Counts) carry(slot, i int, more bool) {
	for again := true; again; i++ {
		digit := k.digit(i)
		again = digit.Has(slot) == more
		digit[slot>>6] ^= 1 << (slot & 63)
	}
}

// carryAll adds one to a digit of the number of each node in a set.
func (k *Counts) carryAll(set *postings.Set, i int) {
	carry := k.c.spare[0]
	clear(carry)
	set.AddTo(carry)
	for ; carry.Count() > 0; i++ {
		digit := k.digit(i)[:len(carry)]
		for w := range carry {
			digit[w], carry[w] = digit[w]^carry[w], digit[w]&carry[w]
		}
	}
}

func (k *Counts) on(slot int) (pods int) {
	for i, digit := range k.digits {
		if digit.Has(slot) {
			pods += 1 << i
		}
	}
	return pods
}

// Within returns how many of the added pods are on some nodes.
func (k *Counts) Within(nodes postings.Bits) (pods int) {
	both := k.c.spare[0]
	for i, digit := range k.digits {
		copy(both, digit)
		both.And(nodes)
		pods += both.Count() << i
	}
	return pods
}

func (k *Counts) inDomain(nodes *postings.Set) (pods int) {
	if !k.c.isSmall(nodes) {
		domain := k.c.spare[1]
		clear(domain)
		nodes.AddTo(domain)
		return k.Within(domain)
	}
	for _, slot := range k.c.slotsOf(nodes) {
		pods += k.on(int(slot))
	}
	return pods
}

// hosts returns the nodes with pods and the key. It forgets the pods of nodes that are not eligible.
func (k *Counts) hosts(eligible postings.Bits) postings.Bits {
	hosts := k.c.spare[2]
	clear(hosts)
	for _, digit := range k.digits {
		if eligible != nil {
			digit.And(eligible)
		}
		hosts.Or(digit)
	}
	k.KeepKeyed(hosts)
	return hosts
}

// Sum fills Levels with the pods on the eligible nodes, or on all for nil.
func (k *Counts) Sum(eligible postings.Bits) {
	if k.Key != nil && k.Key.Unique() {
		k.SumByNode(eligible)
		return
	}
	for domain := range k.domains(k.hosts(eligible)) {
		level := k.level(k.inDomain(domain))
		level.Domains++
		domain.AddTo(level.Nodes)
	}
}

// SumByNode is [Counts.Sum] with each node that has the key as a domain of its own.
func (k *Counts) SumByNode(eligible postings.Bits) {
	hosts := k.hosts(eligible)
	for slot := first(hosts); slot != NoSlot; slot = first(hosts) {
		alike := k.c.CloneBits(hosts)
		for _, digit := range k.digits {
			if digit.Has(slot) {
				alike.And(digit)
			} else {
				alike.AndNot(digit)
			}
		}
		k.Levels = append(k.Levels, Level{k.on(slot), alike.Count(), alike})
		hosts.AndNot(alike)
	}
}

func (k *Counts) level(pods int) *Level {
	at := slices.IndexFunc(k.Levels, func(l Level) bool { return l.Pods == pods })
	if at < 0 {
		at, k.Levels = len(k.Levels), append(k.Levels, Level{Pods: pods, Nodes: k.c.NewBits()})
	}
	return &k.Levels[at]
}

// domains yields all the nodes of each domain that some nodes are in. Those must have the key, and are removed.
func (k *Counts) domains(nodes postings.Bits) iter.Seq[*postings.Set] {
	return func(yield func(*postings.Set) bool) {
		for slot := range nodes.All() {
			if !nodes.Has(slot) { // its domain came after the loop read this word
				continue
			}
			domain := k.domainOf(slot)
			domain.RemoveFrom(nodes)
			if !yield(domain) {
				return
			}
		}
	}
}

func (k *Counts) domainOf(slot int) *postings.Set {
	return &k.Key.Value(k.c.NodeLabels.Row(slot).Get(k.Key).Text).Holders
}

// DomainsOf returns the number of domains that some nodes are in. It may stop once it has found enough.
func (k *Counts) DomainsOf(nodes postings.Bits, enough int) (found int) {
	rest := k.c.spare[2]
	copy(rest, nodes)
	k.KeepKeyed(rest)
	if k.Key == nil || k.Key.Unique() {
		return rest.Count()
	}
	for range k.domains(rest) {
		found++
		if found >= enough {
			break
		}
	}
	return found
}

// Keyed reports whether the node in a slot is in a domain.
func (k *Counts) Keyed(slot int) bool { return k.Key != nil && k.Key.Holders.Has(slot) }

// KeepKeyed removes the nodes that are in no domain.
func (k *Counts) KeepKeyed(nodes postings.Bits) {
	if k.Key == nil {
		clear(nodes)
	} else {
		k.Key.Holders.KeepIn(nodes)
	}
}

// RemoveOccupied removes the nodes whose domain has pods.
func (k *Counts) RemoveOccupied(nodes postings.Bits) {
	for _, level := range k.Levels {
		nodes.AndNot(level.Nodes)
	}
}

// Pods returns the sum over all domains.
func (k *Counts) Pods() (pods int) {
	for _, level := range k.Levels {
		pods += level.Pods * level.Domains
	}
	return pods
}

// At returns the sum in the domain of the node in a slot.
func (k *Counts) At(slot int) int {
	for i := range k.Levels {
		if level := &k.Levels[i]; level.Nodes.Has(slot) {
			return level.Pods
		}
	}
	return 0
}

// Raise adds pods to the sum in the domain of the node in a slot, if it is in one.
func (k *Counts) Raise(slot, pods int) {
	if !k.Keyed(slot) || pods == 0 {
		return
	}
	domain, before := k.domainOf(slot), k.At(slot)
	if before > 0 {
		from := k.level(before)
		from.Domains--
		domain.RemoveFrom(from.Nodes)
		if from.Domains == 0 {
			k.c.FreeBits(from.Nodes)
			k.Levels = slices.DeleteFunc(k.Levels, func(l Level) bool { return l.Domains == 0 })
		}
	}
	to := k.level(before + pods)
	to.Domains++
	domain.AddTo(to.Nodes)
}

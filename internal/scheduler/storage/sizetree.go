package storage

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
)

// sizeTree is a treap of volumes, in the order of size and then of name. It never changes, so forks share it.
// Nil is empty.
type sizeTree struct {
	pv   *corev1.PersistentVolume
	size resource.Quantity
	// No node has a higher rank than its parent. Ranks are as good as random, which keeps the tree shallow.
	rank            uint64
	smaller, larger *sizeTree
}

func storageIn(list corev1.ResourceList) resource.Quantity {
	return amount.Tame(list[corev1.ResourceStorage])
}

// put returns the tree with a volume, or without it.
func (t *sizeTree) put(v *Volume, present bool) *sizeTree {
	sum := sha256.Sum256([]byte(v.Object.Name))
	leaf := &sizeTree{pv: v.Object, size: storageIn(v.Object.Spec.Capacity), rank: binary.LittleEndian.Uint64(sum[:])}
	smaller, larger := t.split(leaf)
	if present {
		smaller = join(smaller, leaf)
	}
	return join(smaller, larger)
}

// split returns the volumes before one and those after it.
func (t *sizeTree) split(at *sizeTree) (smaller, larger *sizeTree) {
	if t == nil {
		return nil, nil
	}
	root := *t
	switch order := cmp.Or(amount.Compare(t.size, at.size), cmp.Compare(t.pv.Name, at.pv.Name)); {
	case order < 0:
		root.larger, larger = t.larger.split(at)
		return &root, larger
	case order > 0:
		smaller, root.smaller = t.smaller.split(at)
		return smaller, &root
	}
	return t.smaller, t.larger
}

func join(smaller, larger *sizeTree) *sizeTree {
	if smaller == nil || larger == nil {
		return cmp.Or(smaller, larger)
	}
	if smaller.rank > larger.rank {
		root := *smaller
		root.larger = join(smaller.larger, larger)
		return &root
	}
	root := *larger
	root.smaller = join(smaller, larger.smaller)
	return &root
}

// first returns the first volume of at least a size that is wanted, or nil.
func (t *sizeTree) first(size resource.Quantity, wanted func(*corev1.PersistentVolume) bool) *corev1.PersistentVolume {
	for ; t != nil; t = t.larger {
		if amount.Compare(t.size, size) < 0 {
			continue
		}
		if pv := t.smaller.first(size, wanted); pv != nil {
			return pv
		}
		if wanted(t.pv) {
			return t.pv
		}
	}
	return nil
}

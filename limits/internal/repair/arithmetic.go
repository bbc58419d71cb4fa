package repair

import "math/big"

// Amounts are thousandths, held as big integers that are never changed once made.

func orZero(n *big.Int) *big.Int {
	if n == nil {
		return new(big.Int)
	}
	return n
}

// larger, smaller and plus pass over an argument that is nil.
func larger(a, b *big.Int) *big.Int {
	if a == nil || b != nil && b.Cmp(a) > 0 {
		return b
	}
	return a
}

func smaller(a, b *big.Int) *big.Int {
	if a == nil || b != nil && b.Cmp(a) < 0 {
		return b
	}
	return a
}

func plus(a, b *big.Int) *big.Int {
	if a == nil || b == nil {
		return larger(a, b)
	}
	return new(big.Int).Add(a, b)
}

func minus(a, b *big.Int) *big.Int {
	return new(big.Int).Sub(a, b)
}

func times(a, b *big.Int) *big.Int {
	return new(big.Int).Mul(a, b)
}

// exceeds is false if either argument is nil.
func exceeds(a, b *big.Int) bool {
	return a != nil && b != nil && a.Cmp(b) > 0
}

func divideDown(n, unit *big.Int) *big.Int {
	return new(big.Int).Div(n, unit)
}

func divideUp(n, unit *big.Int) *big.Int {
	quotient, remainder := new(big.Int).DivMod(n, unit, new(big.Int))
	return quotient.Add(quotient, big.NewInt(int64(remainder.Sign())))
}

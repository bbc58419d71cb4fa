package amount_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubematch/kubematch/internal/api/amount"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

// exactly is the slow model of Of.
func exactly(t require.TestingT, q resource.Quantity, unitsPerWhole int64) int64 {
	value, ok := new(big.Rat).SetString(q.AsDec().String())
	require.True(t, ok)
	value.Mul(value, big.NewRat(unitsPerWhole, 1))
	units := new(big.Int).Neg(value.Num())
	units.Neg(units.Div(units, value.Denom())) // rounds up
	switch {
	case units.Sign() < 0:
		return 0
	case !units.IsInt64():
		return math.MaxInt64
	}
	return units.Int64()
}

func requireExact(t require.TestingT, q resource.Quantity) {
	tamed := amount.Tame(q)
	for name, unitsPerWhole := range map[corev1.ResourceName]int64{corev1.ResourceCPU: 1000, corev1.ResourceMemory: 1} {
		want := exactly(t, q.DeepCopy(), unitsPerWhole)
		require.Equal(t, want, amount.Of(name, q), name)
		require.Equal(t, want, amount.Of(name, tamed), name)
		require.Equal(t, want, amount.Of(name, *amount.Quantity(name, want)), name)
	}
}

func TestOfIsExact(t *testing.T) {
	draw := func(r *rand.Rand) string {
		digits := proptest.Pick(r, fmt.Sprint(r.Int63()>>r.Intn(63)), "9223372036854775", "9223372036854775807", "9223372036854775806", "4611686018427387904", "0")
		return proptest.Pick(r, "", "", "", "-") + digits + proptest.Pick(r, "", "", ".5", ".000000001", ".807", ".8071") +
			proptest.Pick(r, "", "", "n", "m", "k", "Ki", "Gi", "E", "Ei", "e-20", "e18", "e300")
	}
	proptest.ForAll(t, 5000, draw, func(t require.TestingT, text string) {
		q, err := amount.Parse(text)
		require.NoError(t, err)
		requireExact(t, q)
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"500m", "2Gi", "1e300", "1e-300", "1e999999999", "1E", "0.1e+2", "1e99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		q, err := amount.Parse(text)
		if err != nil {
			return
		}
		require.Zero(t, q.Cmp(resource.MustParse(text)))
		requireExact(t, q)
	})
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"1e301": "between -300 and 300", "1E-301": "between -300 and 300", "1e99999999999999999999": "between -300 and 300",
		strings.Repeat("1", 129): "at most 128 characters", "2GB": `"2GB" is not a quantity`, "": "is not a quantity",
	} {
		_, err := amount.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestVastExponents(t *testing.T) {
	for _, c := range []struct {
		digits   int64
		exponent resource.Scale
		tamed    string
		units    int64
	}{
		{1, 999999999, "1e300", math.MaxInt64}, {-1, 999999999, "-1e300", 0}, {0, 999999999, "0", 0},
		{1, -999999999, "1n", 1}, {-1, -999999999, "-1n", 0}, {15, -1, "1500m", 2},
	} {
		q := *resource.NewScaledQuantity(c.digits, c.exponent)
		tamed := amount.Tame(q)
		assert.Equal(t, c.tamed, tamed.String())
		assert.Equal(t, c.units, amount.Of(corev1.ResourceMemory, q))
	}
}

func TestTameSharesNoMemory(t *testing.T) {
	q := resource.MustParse("100000000000000000000.5")
	tamed := amount.Tame(q)
	tamed.Neg()
	assert.Equal(t, 1, q.Sign())
}

func TestQuantity(t *testing.T) {
	for name, want := range map[corev1.ResourceName]string{
		"cpu": "2048m", "memory": "2Ki", "ephemeral-storage": "2Ki", "storage": "2Ki", "hugepages-2Mi": "2Ki", "example.com/gpu": "2048",
	} {
		assert.Equal(t, want, amount.Quantity(name, 2048).String())
	}
}

func TestAddSaturates(t *testing.T) {
	assert.Equal(t, []int64{0, 5, math.MaxInt64, math.MaxInt64}, []int64{
		amount.Add(0, 0), amount.Add(2, 3), amount.Add(math.MaxInt64, 1), amount.Add(math.MaxInt64, math.MaxInt64),
	})
}

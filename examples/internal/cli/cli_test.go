package cli

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlagsMayFollowOperands(t *testing.T) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	output := flags.String("o", "", "")
	operands, err := Parse(flags, []string{"a", "-", "-o", "json", "b", "--", "-c", "-d"})
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "-", "b", "-c", "-d"}, operands)
	assert.Equal(t, "json", *output)
}

func TestEscapeKeepsTheMeaningOfJSON(t *testing.T) {
	const text = "é →\x1b[2J\r\n\x7f\u009b\u202e\U000e0001"
	escaped := Escape(text)
	assert.Equal(t, `é →\u001b[2J\u000d\u000a\u007f\u009b\u202e\udb40\udc01`, escaped)
	var back string
	require.NoError(t, json.Unmarshal([]byte(`"`+escaped+`"`), &back))
	assert.Equal(t, text, back)
}

func TestHasInput(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	file, err := os.Create(filepath.Join(t.TempDir(), "f"))
	require.NoError(t, err)
	null, err := os.Open(os.DevNull)
	require.NoError(t, err)
	assert.True(t, HasInput(r))
	assert.False(t, HasInput(null))
	assert.False(t, HasInput(nil))
	assert.False(t, HasInput(file))
	_, err = file.WriteString("x")
	require.NoError(t, err)
	assert.True(t, HasInput(file))
	for _, f := range []*os.File{r, w, file, null} {
		require.NoError(t, f.Close())
	}
}

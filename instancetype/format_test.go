package instancetype_test

import (
	"encoding/json"
	"errors"
	"io"
	"math/rand"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubematch/kubematch/instancetype"
	pt "github.com/kubematch/kubematch/internal/testing/pooltest"
	"github.com/kubematch/kubematch/internal/testing/proptest"
)

func read(t require.TestingT, text string) *instancetype.Catalog {
	catalog, err := instancetype.Read(strings.NewReader(text))
	require.NoError(t, err)
	return catalog
}

func written(t require.TestingT, catalog *instancetype.Catalog) string {
	var text strings.Builder
	require.NoError(t, catalog.Write(&text))
	return text.String()
}

func fileText(t require.TestingT, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// Never edit version1.json: it stands for the files that users have.
func TestVersion1AlwaysOpens(t *testing.T) {
	text := fileText(t, "testdata/version1.json")
	catalog := read(t, text)
	assert.Equal(t, text, written(t, catalog))

	gpu, ok := catalog.Type("gpu.large")
	require.True(t, ok)
	assert.Equal(t, map[string]string{"example.com/family": "gpu", "example.com/storage": "", "kubernetes.io/arch": "arm64"}, gpu.Labels)
	assert.Equal(t, []int64{8000, 7910}, []int64{gpu.Capacity.Cpu().MilliValue(), gpu.Allocatable.Cpu().MilliValue()})
	assert.Equal(t, []instancetype.Offering{
		{Zone: "a", CapacityType: "on-demand", Price: 1.25, Available: true},
		{Zone: "a", CapacityType: "spot", Price: 0.4},
		{Zone: "b", CapacityType: "spot", PriceUnknown: true, Available: true},
	}, gpu.Offerings)
	metal, _ := catalog.Type("metal")
	assert.Equal(t, []instancetype.Offering{{Free: true, Available: true}}, metal.Offerings, "a price of 0 is known")
}

// Never edit version2.json either.
func TestVersion2AlwaysOpens(t *testing.T) {
	text := fileText(t, "testdata/version2.json")
	catalog := read(t, text)
	assert.Equal(t, text, written(t, catalog))

	m5, _ := catalog.Type("m5.large")
	assert.Equal(t, map[string]string{"interfaces": "3"}, m5.Traits)
	assert.Equal(t, instancetype.Offering{
		Zone: "us-east-1b", ZoneID: "use1-az2", CapacityType: instancetype.Reserved, Available: true,
		ReservationID: "cr-1", ReservationType: "default", ReservationCapacity: 3, Interruptible: true,
	}, m5.Offerings[1])
}

func TestCatalogSurvivesJSON(t *testing.T) {
	var got struct{ Catalog *instancetype.Catalog }
	file := fileText(t, "testdata/version2.json")
	require.NoError(t, json.Unmarshal([]byte(`{"Catalog": `+file+`}`), &got))
	text, err := json.Marshal(got.Catalog)
	require.NoError(t, err)
	assert.JSONEq(t, file, string(text))
	require.ErrorContains(t, json.Unmarshal([]byte(`{}`), got.Catalog), "this is not a kubematch catalog")
}

func TestTheManualsCatalogOpens(t *testing.T) {
	sample := regexp.MustCompile("(?s)```json\n(.*?)```").FindStringSubmatch(fileText(t, "../docs/catalogs.md"))
	require.NotNil(t, sample)
	assert.Equal(t, 1, read(t, sample[1]).Len())
}

func TestReadTakesFilesAsPeopleSaveThem(t *testing.T) {
	clean := `{"version":1,"instanceTypes":[
{"name":"a","capacity":{"cpu":"2"},"allocatable":{"cpu":"2"},"offerings":[{"available":true}]}
]}
`
	for name, text := range map[string]string{
		"a byte order mark and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"no version, and defaults":   `{"instanceTypes": [{"name": "a", "capacity": {"cpu": 2}, "offerings": [{}]}]}`,
		"allocatable alone":          `{"version": "1", "instanceTypes": [{"name": "a", "labels": null, "allocatable": {"cpu": "2000m"}, "offerings": [{"price": null}]}]}`,
		"fields of other tools":      `{"region": "x", "instanceTypes": [{"name": "a", "names": [1], "capacity": {"cpu": "2"}, "offerings": [{"currency": 7}]}]}`,
		"names in another case":      `{"Version": 1, "InstanceTypes": [{"Name": "a", "note": "", "Capacity": {"cpu": "2"}, "Offerings": [{"Available": true}]}]}`,
	} {
		assert.Equal(t, clean, written(t, read(t, text)), name)
	}
}

func TestReadNamesTheFault(t *testing.T) {
	one := func(fields string) string { return `{"instanceTypes": [{"name": "a", ` + fields + `}]}` }
	for text, want := range map[string]string{
		"":                                    "the file is empty",
		`{"instanceTyps": []}`:                `"instanceTyps" is no field of a catalog; did you mean instanceTypes?`,
		`{"verzion": 2, "instanceTypes": []}`: "did you mean version?",
		one(`"allocateable": {}`):             `instanceTypes[0]: "allocateable" is no field of a catalog; did you mean allocatable?`,
		one(`"offerings": [{}, {"availabel": false}]`):  `instanceTypes[0].offerings[1]: "availabel" is no field`,
		one(`"offerings": [{"capacity_type": "spot"}]`): "did you mean capacityType?",
		one(`"traits": {}`):                             `instanceTypes[0]: traits is a field of version 2; add "version": 2`,
		one(`"offerings": [{"reservationID": "r"}]`):    "instanceTypes[0].offerings[0]: reservationID is a field of version 2",
		"{\n\"instanceTypes\": [\n{]}":                  "line 3: not valid JSON",
		"\xff\xfe{\x00}\x00":                            "save it as UTF-8",
		`[]`:                                            "must be an object, but is a JSON array",
		`{"items": []}`:                                 "instanceTypes: Required value: this is not a kubematch catalog",
		`{"version": 3, "instanceTypes": {}}`:           `catalog format "3" is unknown; this release reads versions 1 and 2`,
		`{"instanceTypes": {}}`:                         "instanceTypes: must be a list",
		`{"instanceTypes": [7]}`:                        "instanceTypes[0]: must be an object, but is a JSON number",
		`{"instanceTypes": [{}]}`:                       "instanceTypes[0].name: Required value",
		one(`"labels": {"cores": 2}`):                   "must be text in quotes, but is a JSON number",
		one(`"capacity": {"cpu": "two"}`):               `instanceTypes[0].capacity["cpu"]`,
		one(`"allocatable": {"cpu": -1}`):               "instanceTypes[0].allocatable[cpu]: Invalid value",
		one(`"offerings": [{"price": "0.1"}]`):          "instanceTypes[0].offerings[0].price: must be a finite number",
		one(`"offerings": [{"price": 1e999}]`):          "instanceTypes[0].offerings[0].price: must be a finite number",
		one(`"offerings": [{"available": 1}]`):          "available: must be true or false",
		one(`"capacity": {"cpu": 1e999999999}`):         `instanceTypes[0].capacity["cpu"]`,
	} {
		_, err := instancetype.Read(strings.NewReader(text))
		assert.ErrorContains(t, err, want, text)
	}
}

type endlessSpaces struct{}

func (endlessSpaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func TestReadStopsAtItsLimits(t *testing.T) {
	for want, r := range map[string]io.Reader{
		"the reader is nil":   nil,
		"unplugged":           iotest.ErrReader(errors.New("unplugged")),
		"reader is nil":       (*strings.Reader)(nil),
		"at most 64 MiB":      endlessSpaces{},
		"at most 50000 types": strings.NewReader(`{"instanceTypes": [` + strings.Repeat("{},", 50_000) + `{}]}`),
		"offerings: must have at most 1024 items": strings.NewReader(`{"instanceTypes": [{"offerings": [` + strings.Repeat("{},", 1024) + `{}]}]}`),
	} {
		_, err := instancetype.Read(r)
		assert.ErrorContains(t, err, want)
	}
}

func TestWriteThenReadLosesNothing(t *testing.T) {
	proptest.ForAll(t, 100, func(r *rand.Rand) []instancetype.Type { return pt.DrawTypes(r, 9) }, func(t require.TestingT, types []instancetype.Type) {
		want, err := json.Marshal(types)
		require.NoError(t, err)
		got, err := json.Marshal(read(t, written(t, pt.Catalog(t, types))).Types())
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got))
	})
}

func FuzzRead(f *testing.F) {
	f.Add(fileText(f, "testdata/version1.json"))
	f.Add(fileText(f, "testdata/version2.json"))
	f.Add(`{"instanceTypes": [{"name": "a", "capacity": {"cpu": 1.5, "memory": "1e30", "pods": "9Ei"}, "offerings": [{"price": -0}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		catalog, err := instancetype.Read(strings.NewReader(text))
		if err != nil {
			return
		}
		first := written(t, catalog)
		require.Equal(t, first, written(t, read(t, first)))
	})
}

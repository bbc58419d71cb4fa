// Command gates rewrites the library's table of feature gates from the source of Kubernetes, which the go
// command downloads. It keeps the table's head and its third column.
//
//	go -C tools run ./gates -from 32 -to 37 ../release/gates.txt
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

func main() {
	from, to := flag.Int("from", 0, "the oldest minor version"), flag.Int("to", 0, "the newest minor version")
	flag.Parse()
	if *from < 1 || *to < *from || flag.NArg() != 1 {
		log.Fatal("usage: gates -from MINOR -to MINOR FILE")
	}
	if err := rewrite(flag.Arg(0), *from, *to); err != nil {
		log.Fatal(err)
	}
}

func rewrite(file string, from, to int) error {
	old, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	states := map[string][]byte{}
	for minor := from; minor <= to; minor++ {
		gates, err := gatesOf(minor)
		if err != nil {
			return fmt.Errorf("1.%d: %w", minor, err)
		}
		for _, g := range gates {
			if states[g.Name] == nil {
				states[g.Name] = []byte(strings.Repeat("-", to-from+1))
			}
			states[g.Name][minor-from] = g.stateIn(minor)
		}
	}
	return os.WriteFile(file, []byte(table(string(old), states)), 0o600)
}

func table(old string, states map[string][]byte) (text string) {
	areas := map[string]string{}
	for line := range strings.Lines(old) {
		if columns := strings.Fields(line); strings.HasPrefix(line, "#") {
			text += line
		} else if len(columns) == 3 {
			areas[columns[0]] = " " + columns[2]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(states)) {
		text += fmt.Sprintf("%s %s%s\n", name, states[name], areas[name])
	}
	return text
}

// gate is an entry of upstream's list, with a spec for each version that changed it.
type gate struct {
	Name           string
	VersionedSpecs []struct {
		Default, LockToDefault bool
		Version                string
	}
}

func (g gate) stateIn(minor int) byte {
	state := byte('-')
	for _, spec := range g.VersionedSpecs {
		var since int
		_, _ = fmt.Sscanf(spec.Version, "1.%d", &since) // A spec without a version holds in all.
		if since <= minor {
			state = map[[2]bool]byte{{false, false}: '0', {true, false}: '1', {false, true}: 'X', {true, true}: 'L'}[[2]bool{spec.Default, spec.LockToDefault}]
		}
	}
	return state
}

// gatesOf reads the lists of the version's last patch.
func gatesOf(minor int) (all []gate, err error) {
	var module struct{ Dir string }
	output, err := exec.Command("go", "mod", "download", "-json", fmt.Sprintf("k8s.io/kubernetes@v1.%d", minor)).Output()
	if err = errors.Join(err, json.Unmarshal(output, &module)); err != nil {
		return nil, fmt.Errorf("%w: %s", err, output)
	}
	// The folder differs between versions, and up to 1.33 a few gates are in an unversioned list.
	files, _ := filepath.Glob(filepath.Join(module.Dir, "test", "*", "*", "*versioned_feature_list.yaml")) // The pattern is valid.
	for _, file := range files {
		var gates []gate
		text, err := os.ReadFile(file)
		if err = errors.Join(err, yaml.Unmarshal(text, &gates)); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		all = append(all, gates...)
	}
	if all == nil {
		return nil, fmt.Errorf("no versioned_feature_list.yaml under %s/test", module.Dir)
	}
	return all, nil
}

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// dump is a List as kubectl prints it. Each Deployment has 30 pods, and every tenth is too large to run.
func dump(nodes int) string {
	var list strings.Builder
	add := func(object string) { list.WriteString("- " + strings.ReplaceAll(object, "\n", "\n  ") + "\n") }
	list.WriteString("apiVersion: v1\nitems:\n")
	add(pool("general"))
	for i := range nodes {
		add(node(fmt.Sprint("node-", i), "8"))
		app := fmt.Sprint("app-", i)
		for replica := range podsPerNode {
			spec := podSpec("100m", fmt.Sprint("nodeName: node-", (i+replica)%nodes))
			if i%10 == 0 {
				spec = podSpec("7")
			}
			add(storedPod(fmt.Sprint(app, "-", replica), app, "ReplicaSet", app+"-abc", spec))
		}
	}
	return list.String() + "kind: List\n"
}

func TestADumpExplainsOnlyItsPendingPods(t *testing.T) {
	a := ask(t, dump(40))
	assert.Equal(t, 36*podsPerNode, a.Input.BoundPods)
	assert.Len(t, a.Workloads, 4*podsPerNode)
	assert.Equal(t, "0/40 nodes are available: 40 Insufficient cpu.", a.about(t, "app-0-0").Nodes.Message)
}

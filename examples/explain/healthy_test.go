package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const podsPerNode = 30

// The objects of a dump, with the fields that the servers fill in. APP, NODE and POD vary.
const (
	dumpedSpec = `"containers": [{"name": "app", "image": "example.com/APP:1.4.2", "imagePullPolicy": "IfNotPresent",
		"env": [{"name": "LOG_LEVEL", "value": "info"}], "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
		"resources": {"limits": {"memory": "256Mi"}, "requests": {"cpu": "100m", "memory": "256Mi"}},
		"terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File"}],
		"dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler", "securityContext": {}, "terminationGracePeriodSeconds": 30`
	dumpedTime = `"2026-01-29T09:00:00Z"`

	dumpedNode = `{"apiVersion": "v1", "kind": "Node",
		"metadata": {"name": "NODE", "uid": "NODE", "creationTimestamp": ` + dumpedTime + `,
			"labels": {"kubernetes.io/arch": "amd64", "kubernetes.io/hostname": "NODE", "kubernetes.io/os": "linux", "topology.kubernetes.io/zone": "ZONE"}},
		"status": {"allocatable": {"cpu": "7910m", "memory": "29317Mi", "pods": "58"}, "capacity": {"cpu": "8", "memory": "32Gi", "pods": "58"},
			"conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": ` + dumpedTime + `}],
			"nodeInfo": {"kubeletVersion": "v1.34.3"}}}`
	dumpedDeployment = `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"name": "APP", "namespace": "TEAM", "uid": "APP", "creationTimestamp": ` + dumpedTime + `},
		"spec": {"replicas": 30, "selector": {"matchLabels": {"app": "APP"}}, "template": {"metadata": {"labels": {"app": "APP"}}, "spec": {` + dumpedSpec + `}}},
		"status": {"replicas": 30, "readyReplicas": 30, "availableReplicas": 30, "updatedReplicas": 30}}`
	dumpedReplicaSet = `{"apiVersion": "apps/v1", "kind": "ReplicaSet",
		"metadata": {"name": "APP-abc", "namespace": "TEAM", "uid": "APP-abc", "creationTimestamp": ` + dumpedTime + `, "labels": {"app": "APP", "pod-template-hash": "abc"},
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "APP", "uid": "APP", "controller": true}]},
		"spec": {"replicas": 30, "selector": {"matchLabels": {"app": "APP", "pod-template-hash": "abc"}},
			"template": {"metadata": {"labels": {"app": "APP", "pod-template-hash": "abc"}}, "spec": {` + dumpedSpec + `}}},
		"status": {"replicas": 30, "readyReplicas": 30, "availableReplicas": 30}}`
	dumpedPod = `{"apiVersion": "v1", "kind": "Pod",
		"metadata": {"name": "POD", "namespace": "TEAM", "uid": "POD", "creationTimestamp": ` + dumpedTime + `, "labels": {"app": "APP", "pod-template-hash": "abc"},
			"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "APP-abc", "uid": "APP-abc", "controller": true}]},
		"spec": {` + dumpedSpec + `, "nodeName": "NODE", "priority": 0, "serviceAccountName": "default", "tolerations": [
			{"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
			{"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}]},
		"status": {"phase": "Running", "qosClass": "Burstable", "startTime": ` + dumpedTime + `,
			"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ` + dumpedTime + `}, {"type": "PodScheduled", "status": "True", "lastTransitionTime": ` + dumpedTime + `}],
			"containerStatuses": [{"name": "app", "image": "example.com/APP:1.4.2", "ready": true, "restartCount": 0, "state": {"running": {"startedAt": ` + dumpedTime + `}}}]}}`
)

// listFormat is how kubectl prints a List in one format.
type listFormat struct {
	name                        string
	opening, separator, closing string
	item                        func(t require.TestingT, object string) string
}

var (
	jsonList = listFormat{"json", "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n", "\n    ],\n    \"kind\": \"List\"\n}\n", func(t require.TestingT, object string) string {
		item := bytes.NewBufferString("        ")
		require.NoError(t, json.Indent(item, []byte(object), "        ", "    "))
		return item.String()
	}}
	yamlList = listFormat{"yaml", "apiVersion: v1\nitems:\n", "", "kind: List\n", func(t require.TestingT, object string) string {
		item, err := yaml.JSONToYAML([]byte("[" + object + "]"))
		require.NoError(t, err)
		return string(item)
	}}
)

// healthyDump has, for each node, a Deployment with its ReplicaSet and 30 pods.
func healthyDump(t require.TestingT, format listFormat, nodes int) string {
	node, deployment, replicaSet, pod := format.item(t, dumpedNode), format.item(t, dumpedDeployment), format.item(t, dumpedReplicaSet), format.item(t, dumpedPod)
	var items []string
	for i := range nodes {
		app := fmt.Sprint("app-", i)
		named := strings.NewReplacer("APP", app, "TEAM", fmt.Sprint("team-", i/10), "ZONE", fmt.Sprint("zone-", i%3))
		items = append(items, named.Replace(strings.ReplaceAll(node, "NODE", fmt.Sprint("node-", i))), named.Replace(deployment), named.Replace(replicaSet))
		for replica := range podsPerNode {
			bound := strings.ReplaceAll(named.Replace(pod), "NODE", fmt.Sprint("node-", (i+replica)%nodes))
			items = append(items, strings.ReplaceAll(bound, "POD", fmt.Sprint(app, "-abc-", replica)))
		}
	}
	return format.opening + strings.Join(items, format.separator) + format.closing
}

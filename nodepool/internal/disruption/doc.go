// Package disruption finds the nodes that Karpenter may remove or replace: by consolidation, and for drift.
package disruption

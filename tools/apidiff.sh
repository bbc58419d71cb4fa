#!/usr/bin/env bash
# Compares the exported API with that of a commit. It fails on each incompatible change that the newest
# release in CHANGELOG.md does not name under "Upgrading", as in `nodepool.Planner.Pack`.
set -euo pipefail
cd "$(dirname "$0")/.."
base=${1:?Give the commit of the latest release.}

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
module=$(go list -m)
go -C tools build -o "$folder/apidiff" golang.org/x/exp/cmd/apidiff
git archive --prefix=base/ "$base" | tar -xf - -C "$folder"

# The tool names each internal package that it skips, which would bury its errors.
apidiff() {
	{ "$folder/apidiff" -m "$@" 2>&1 >&3 | sed '/^Ignoring internal package/d' >&2; } 3>&1
}
(cd "$folder/base" && apidiff -w ../base.api "$module")
apidiff -incompatible "$folder/base.api" "$module" >"$folder/breaks"

awk '/^## [0-9]/ { releases++ } /^#/ { inside = releases == 1 && /^### Upgrading/ } inside' CHANGELOG.md >"$folder/steps"
status=0
while read -r change; do
	# "- ./fit.(*Cluster).Check: removed" is about fit.Cluster.Check.
	name=$(sed -E 's/^- (\.\/|package )?//; s/:.*//; s/[(*)]//g' <<<"$change")
	if grep -qF "\`$name\`" "$folder/steps"; then
		echo "has its upgrade step: ${change#- }"
	else
		echo "CHANGELOG.md does not name \`$name\` under Upgrading: ${change#- }"
		status=1
	fi
done <"$folder/breaks"
exit $status

#!/usr/bin/env bash
# Runs each Fuzz function of the root module for the given time, one after another: go test takes only one at once.
# A failing input is saved in the package's testdata/fuzz, where it runs as an ordinary test from then on.
set -euo pipefail
cd "$(dirname "$0")/.."

fuzztime=$1
shift

# Reading the source spares compiling the tests of the packages that have none.
files=$(go list -f '{{range .TestGoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{range .XTestGoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}' "$@")
failed=()
while IFS= read -r file; do
	folder=$(dirname "$file")
	for target in $(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$file"); do
		echo "fuzz: $target in .${folder#"$PWD"}"
		# By default each input that reaches new code is shrunk for up to a minute, which leaves little time to fuzz.
		go test -vet=off -run='^$' -fuzz="^$target\$" -fuzztime="$fuzztime" -fuzzminimizetime=200x "$folder" </dev/null ||
			failed+=("$target")
	done
done <<<"$files"

if ((${#failed[@]})); then
	echo "Failed: ${failed[*]}" >&2
	exit 1
fi

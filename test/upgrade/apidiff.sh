#!/usr/bin/env bash
# usage: test/upgrade/apidiff.sh [record FOLDER]
# Fails if the exported API breaks a program written against the release. The
# release's API is a stored file, so no git history is needed. `record` writes
# that file from a copy of the release's source in FOLDER.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
released=$root/test/upgrade/testdata/272a565/api.zip
apidiff=${MUSTER_TOOLS:-$HOME/.cache/muster/tools}/apidiff/bin/apidiff
module=github.com/muster/muster

if [ "${1:-}" = record ]; then
  copy=$(mktemp -d)
  trap 'rm -rf "$copy"' EXIT
  # Nothing under test/ is promised. apidiff leaves internal/ out by itself.
  tar -C "$2" --exclude=./test --exclude=./.git -c . | tar -C "$copy" -x --no-same-permissions
  cd "$copy"
  GOFLAGS=-trimpath "$apidiff" -m -w "$released" $module
  exit
fi

cd "$root"
# apidiff exits 0 whatever it finds, and names each internal package on stderr.
breaks=$("$apidiff" -m -incompatible "$released" $module 2> >(grep -v '^Ignoring internal package' >&2))
if [ -n "$breaks" ]; then
  printf 'These changes break programs written against the release:\n%s\n' "$breaks" >&2
  exit 1
fi

#!/usr/bin/env bash
# usage: systemd/packaging/dist.sh FOLDER [OS/ARCH...]
# Builds an archive for each platform, a .deb and an .rpm for each Linux one,
# and their checksums. VERSION overrides the one that git gives.
set -euo pipefail

mkdir -p "$1"
out=$(cd "$1" && pwd)
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
cd "$(dirname "$0")/../.."
root=$PWD
nfpm=${MUSTER_TOOLS:-$HOME/.cache/muster/tools}/nfpm/bin/nfpm

if [ -z "${VERSION:-}" ]; then
  VERSION=$(git describe --tags --match 'v[0-9]*' 2>/dev/null || echo "0.0.0-dev.g$(git rev-parse --short HEAD)")
fi
export VERSION=${VERSION#v} CGO_ENABLED=0

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

build() { go build -trimpath -buildvcs=false -ldflags "-s -w -X main.release=$VERSION" -o "$1" ./cmd/muster; }

# notices prints the licences of all that is linked for the platform in GOOS and GOARCH.
notices() {
  echo "muster contains the software below. The source of each module, as the Mozilla"
  echo "Public License asks, is published under its path and version:"
  echo "go mod download PATH@VERSION"
  {
    echo "Go $(go env GOVERSION) $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/muster | sort -u
  } | while read -r module version dir; do
    files=$(find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -name PATENTS \) | sort)
    if [ -z "$files" ]; then
      echo "dist: $module $version has no licence file in $dir; find its terms before shipping it" >&2
      exit 1
    fi
    printf '\n======== %s %s\n' "$module" "$version"
    while read -r file; do
      echo
      cat "$file"
    done <<<"$files"
  done
}

build "$work/native"
"$work/native" generate "$work/generated"
gzip -9n "$work"/generated/man/*.1

built=()
for platform in "$@"; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=muster_${VERSION}_${GOOS}_$GOARCH
  echo "Building $name" >&2
  mkdir "$work/$name"
  build "$work/$name/muster"
  notices >"$work/$name/THIRD-PARTY-NOTICES"
  cp -R README.md docs "$work/generated/man" "$work/generated/completions" systemd/packaging/example.hcl "$work/$name/"
  if [ "$GOOS" = linux ]; then
    mkdir "$work/$name/systemd"
    cp systemd/muster.{service,sysusers,env} "$work/$name/systemd/"
  fi
  tar -C "$work" -czf "$out/$name.tar.gz" "$name"
  built+=("$name.tar.gz")
  if [ "$GOOS" = linux ]; then
    cp systemd/packaging/postinstall.sh "$work/$name/"
    for kind in deb rpm; do
      (cd "$work/$name" && "$nfpm" package -f "$root/systemd/packaging/nfpm.yaml" -p $kind -t "$out/$name.$kind" >/dev/null)
      built+=("$name.$kind")
    done
  fi
done

cd "$out"
if command -v sha256sum >/dev/null; then sha256sum "${built[@]}"; else shasum -a 256 "${built[@]}"; fi >SHA256SUMS
cat SHA256SUMS

#!/usr/bin/env bash
# usage: test/setup.sh demo|test|bench|lint|dist
# Installs the programs that a make target needs and that are missing. It
# leaves no system service running or enabled.
set -euo pipefail

tools=${MUSTER_TOOLS:-$HOME/.cache/muster/tools}
packages=()
missing=()

have() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }

# debian PROGRAM PACKAGE queues PACKAGE unless PROGRAM, a name or a path glob, is there.
debian() {
  case $1 in
    /*) compgen -G "$1" >/dev/null || packages+=("$2") ;;
    *) have "$1" || packages+=("$2") ;;
  esac
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_debian() {
  local policy=/usr/sbin/policy-rc.d status=0 before
  have apt-get || return 1
  [ "$(id -u)" = 0 ] || have sudo || return 1
  echo "Installing Debian packages: ${packages[*]}" >&2
  before=$(enabled_units)
  # Debian starts a server as it installs it, unless this file forbids that.
  if [ ! -e $policy ]; then
    printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null || return 1
    as_root chmod 755 $policy
    trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
  fi
  as_root apt-get update -qq &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      "${packages[@]}" >/dev/null || status=1
  # It also enables the server for the next boot.
  comm -13 <(echo "$before") <(enabled_units) | while read -r unit; do
    as_root systemctl disable --quiet "$unit" || echo "Could not disable $unit." >&2
  done
  return $status
}

enabled_units() {
  have systemctl || return 0
  systemctl list-unit-files --state=enabled --no-legend 'ssh*' 'postgresql*' 'prometheus*' 'containerd*' 'cni*' 'nginx*' 2>/dev/null |
    cut -d' ' -f1 | sort || true
}

# conda FOLDER PROGRAM SPEC... installs SPECs into a folder of their own unless it has PROGRAM.
conda() {
  local prefix=$tools/$1 program=$2
  shift 2
  [ -x "$prefix/bin/$program" ] && return
  if have micromamba; then
    echo "Installing from conda-forge into $prefix: $*" >&2
    micromamba create -q -y -p "$prefix" -c conda-forge "$@" >/dev/null && return
  fi
  missing+=("$program: install micromamba, then: micromamba create -p $prefix -c conda-forge $*")
}

lab() {
  debian sshd openssh-server
  debian sshpass sshpass
  debian ssh openssh-client
  debian ansible-playbook ansible-core
}

# A Kubernetes of one node.
kubernetes() {
  debian ip iproute2
  debian containerd containerd
  debian runc runc
  debian /usr/lib/cni/bridge containernetworking-plugins
  conda kubernetes kubelet etcd kubernetes-server=1.34 kubernetes-client=1.34
}

opentofu() { have tofu || conda opentofu tofu opentofu=1.11; }

# go_tool PROGRAM PACKAGE@VERSION installs a Go program into a folder of its own.
go_tool() {
  local bin=$tools/$1/bin
  [ -x "$bin/$1" ] && return
  echo "Installing $2 into $tools/$1" >&2
  GOBIN=$bin go install "$2" || missing+=("$1: GOBIN=$bin go install $2")
}

# Azurite needs a newer Node.js than Debian's, so both go into one folder.
azurite() {
  local prefix=$tools/azurite package=azurite@3.37.0
  conda azurite node nodejs=22
  [ -x "$prefix/bin/node" ] && [ ! -e "$prefix/bin/azurite-blob" ] || return 0
  echo "Installing $package into $prefix" >&2
  PATH=$prefix/bin:$PATH npm install --silent --ignore-scripts --global --prefix "$prefix" $package >/dev/null ||
    missing+=("azurite-blob: npm install --global --prefix $prefix $package")
}

nfpm() { go_tool nfpm github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0; }

case ${1:-} in
  demo)
    lab
    opentofu
    if [ ${#missing[@]} -gt 0 ]; then
      echo "No OpenTofu (${missing[0]}). The demo will use Terraform or its bundled states." >&2
      missing=()
    fi
    ;;
  bench)
    lab
    opentofu
    debian jq jq
    conda moto moto_server moto flask flask-cors
    conda terragrunt terragrunt terragrunt=1
    debian sudo sudo
    conda ansible ansible-playbook ansible-core=2.20
    debian /usr/lib/python3/dist-packages/ansible_mitogen ansible-mitogen
    kubernetes
    ;;
  test)
    lab
    opentofu
    debian ip iproute2
    debian sudo sudo
    debian rsync rsync
    debian setfacl acl
    debian sshpass sshpass
    debian git git
    debian gcc gcc
    debian '/usr/lib/postgresql/*/bin/postgres' postgresql
    debian systemd-analyze systemd
    debian promtool prometheus
    debian chromium chromium
    debian tini tini
    debian nginx nginx
    nfpm
    conda ansible ansible-playbook ansible-core=2.20
    conda collections ansible-community --no-pyc ansible=13
    conda seaweedfs weed seaweedfs
    conda moto moto_server moto flask flask-cors
    conda terragrunt terragrunt terragrunt=1
    conda consul consul consul
    conda vault vault vault
    conda sops sops go-sops
    debian jq jq
    debian cmark-gfm cmark-gfm
    conda actionlint actionlint actionlint
    azurite
    go_tool fake-gcs-server github.com/fsouza/fake-gcs-server@v1.56.1
    kubernetes
    ;;
  dist)
    nfpm
    ;;
  lint)
    conda lint golangci-lint golangci-lint ruff mypy
    go_tool apidiff golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
    ;;
  *)
    echo "usage: $0 demo|test|bench|lint|dist" >&2
    exit 2
    ;;
esac

if [ ${#packages[@]} -gt 0 ] && ! install_debian; then
  missing+=("${packages[*]}: as root, apt-get install ${packages[*]} (or your system's like packages)")
fi
if [ ${#missing[@]} -gt 0 ]; then
  echo "These programs are missing and could not be installed:" >&2
  printf '  %s\n' "${missing[@]}" >&2
  # Outside CI a test whose program is missing skips, and says so.
  [ "$1" = test ] && [ "${CI:-}" != true ] || exit 1
fi

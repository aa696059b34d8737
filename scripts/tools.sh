# shellcheck shell=bash
# Sourced by the other scripts, from the root of the checkout. Tools go into the ignored folder
# .tools, or into FISSION_TOOLS_DIR.

tools=${FISSION_TOOLS_DIR:-$PWD/.tools}

step() {
  printf '\n==> %s (at %d:%02d)\n' "$1" $((SECONDS / 60)) $((SECONDS % 60)) >&2
}

fail() {
  echo "error: $1" >&2
  exit 1
}

# use_conda NAME PACKAGE...: installs conda-forge packages into $tools/NAME, once.
use_conda() {
  local prefix=$tools/$1 installer
  shift
  [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]] || return 0
  installer=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "micromamba, mamba or conda is needed to install $*"
  step "installing $*"
  rm -rf "$prefix"
  "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  echo "$*" >"$prefix/.packages"
}

# use_debian PROGRAM PACKAGE...: installs Debian packages, unless PROGRAM is on the PATH.
use_debian() {
  local program=$1
  shift
  ! command -v "$program" >/dev/null || return 0
  if [[ $EUID != 0 ]] || ! command -v apt-get >/dev/null; then
    fail "$program is not on the PATH; on Debian, install $*"
  fi
  step "installing $*"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

use_kubernetes() {
  use_conda servers kubernetes-server=1.34 kubernetes-client=1.34 etcd terraform opentofu
  export FISSION_TEST_KUBE_BIN=$tools/servers/bin
}

# unpack_debian PACKAGE: its programs land in $tools/debian/usr/bin. Installing it would start a service.
unpack_debian() {
  local prefix=$tools/debian
  [[ ! -x $prefix/usr/bin/$1 ]] || return 0
  command -v apt-get >/dev/null || fail "install $1: see CONTRIBUTING.md"
  step "unpacking $1"
  mkdir -p "$prefix"
  [[ $EUID != 0 ]] || apt-get update -qq
  (cd "$prefix" && apt-get download -qq "$1" && dpkg --extract "$1"_*.deb . && rm "$1"_*.deb)
}

# Debian's build has promtool, which conda-forge's lacks. From Debian 13 on, that is a package of its own.
use_prometheus() {
  [[ -z ${FISSION_TEST_PROMETHEUS_BIN:-} ]] || return 0
  export FISSION_TEST_PROMETHEUS_BIN=$tools/debian/usr/bin
  unpack_debian prometheus
  unpack_debian promtool
}

use_registry() {
  if ! command -v docker-registry >/dev/null; then
    unpack_debian docker-registry
    PATH=$PATH:$tools/debian/usr/bin
  fi
}

use_node() {
  if ! command -v npm >/dev/null; then
    use_conda node nodejs=22
    PATH=$PATH:$tools/node/bin
  fi
}

use_flask() {
  if ! python3 -c 'import flask' 2>/dev/null; then
    use_conda python python=3.12 flask
    PATH=$tools/python/bin:$PATH
  fi
}

use_go() {
  if ! command -v go >/dev/null; then
    use_conda go go-nocgo
    PATH=$PATH:$tools/go/bin
  fi
}

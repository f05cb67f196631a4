# shellcheck shell=bash
# Shared by the scripts in this folder.
set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

die() {
  echo "poolbudget: $*" >&2
  exit 1
}

# need PROGRAM WHAT: stop, saying what to install, unless PROGRAM is on PATH.
need() { command -v "$1" >/dev/null || die "$1 is missing: install $2"; }

need_root() { ((EUID == 0)) || die "the real node needs root: run this with sudo"; }

# use GROUP...: install these groups of programs if need be, and put them on PATH.
use() {
  local group folder
  for group; do
    folder=$("$repo/hack/tools.sh" "$group")
    PATH=$folder/bin:$PATH
  done
}

#!/usr/bin/env bash
# released.sh COMMIT FOLDER: put a release's chart in FOLDER/charts and its manager
# in FOLDER/bin, built from this repository's history, for the upgrade test.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

commit=$1 folder=$2
need git git
git -C "$repo" cat-file -e "$commit^{commit}" 2>/dev/null ||
  die "the upgrade test needs commit $commit: use a clone, and run git fetch --unshallow if it is shallow"
rm -rf "$folder"
mkdir -p "$folder"
git -C "$repo" archive "$commit" | tar -x -C "$folder"
go -C "$folder" build -buildvcs=false -ldflags '-s -w' -o bin/manager ./cmd/manager

#!/usr/bin/env bash
# Usage: hack/dist.sh VERSION OS/ARCH...
# Writes the plugin's archives, the packaged charts and their checksums to dist/, or to $DIST.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$1
shift
mkdir -p "${DIST:=dist}"
out=$(cd "$DIST" && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -f "$out"/kubectl-poolbudget_* "$out"/{poolbudget,pgbouncer}-*.tgz "$out/checksums.txt"

for platform in "$@"; do
  os=${platform%/*} arch=${platform#*/}
  name=kubectl-poolbudget_${version}_${os}_$arch
  echo "building $name"
  GOOS=$os GOARCH=$arch go build -ldflags "$LDFLAGS" -o "$stage/$name/" ./cmd/kubectl-poolbudget
  cp LICENSE "$stage/$name/"
  if [[ $os == windows ]]; then
    # git writes a zip file on machines that have no zip program.
    git archive --format=zip --output="$out/$name.zip" --add-file="$stage/$name/kubectl-poolbudget.exe" HEAD LICENSE
  else
    cp hack/kubectl_complete-poolbudget "$stage/$name/"
    tar -czf "$out/$name.tar.gz" -C "$stage/$name" kubectl-poolbudget kubectl_complete-poolbudget LICENSE
  fi
done

# A chart's version must be a semantic one. Without such a tag, Chart.yaml's stands.
chart_version=()
if [[ $version =~ ^v?[0-9]+\.[0-9]+\.[0-9]+ ]]; then
  chart_version=(--version "${version#v}")
fi
"$(hack/tools.sh helm)/bin/helm" package charts/poolbudget charts/pgbouncer --app-version "$version" "${chart_version[@]}" --destination "$out"

cd "$out"
sha256sum kubectl-poolbudget_* {poolbudget,pgbouncer}-*.tgz | tee checksums.txt

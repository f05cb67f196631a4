#!/usr/bin/env bash
# Type-checks the Java, TypeScript and Python programs in test/clients.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
use java node-postgres sqlalchemy
cd "$repo/test/clients"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

javac -Xlint:all,-path -Werror -d "$scratch" --class-path "$("$repo/hack/tools.sh" hikari)/root/usr/share/java/HikariCP.jar" ./*.java
mypy --strict --no-error-summary --cache-dir "$repo/.run/mypy" ./*.py

ln -s "$("$repo/hack/tools.sh" node-postgres)/node_modules" "$scratch"
cp ./*.mts "$scratch"
cd "$scratch"
node_modules/.bin/tsc --strict --noEmit --skipLibCheck --module nodenext --types node ./*.mts

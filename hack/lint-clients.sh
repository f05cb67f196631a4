#!/usr/bin/env bash
# Checks the Java, TypeScript, Python and Ruby programs in test/clients.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
shopt -s extglob
use java node-postgres sqlalchemy rails
cd "$repo/test/clients"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

javac -Xlint:all,-path -Werror -d "$scratch" --class-path "$("$repo/hack/tools.sh" hikari)/root/usr/share/java/HikariCP.jar" ./*.java
check_python() {
  mypy --strict --no-error-summary --cache-dir "$repo/.run/mypy/$1" --python-executable "$("$repo/hack/tools.sh" "$1")/bin/python" "${@:2}"
}
check_python sqlalchemy ./sqlalchemy_*.py
check_python django ./!(sqlalchemy_*).py

# Ruby has no types to check. Given several files, it would read only the first.
for file in rails/config.ru rails/config/*.rb; do
  report=$(ruby -wc "$file" 2>&1 || true)
  [[ $report == "Syntax OK" ]] || die "$report"
done

ln -s "$("$repo/hack/tools.sh" knex-prisma)/node_modules" "$scratch"
cp ./*.mts "$scratch"
cd "$scratch"
"$("$repo/hack/tools.sh" node-postgres)/node_modules/.bin/tsc" --strict --noEmit --skipLibCheck --module nodenext --types node ./*.mts

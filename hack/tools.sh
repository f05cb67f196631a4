#!/usr/bin/env bash
# tools.sh GROUP...: install each group of programs into .tools/ unless it is
# there, and print its folder. Only the group "runtime" needs root.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

# One line for each group. Programs end up in $folder/bin, and Debian's files in $folder/root.
install_group() {
  case $1 in
    kubernetes-*) conda kubernetes-{server,node,client}="${1#*-}" ;;
    helm-*) conda kubernetes-helm="${1#*-}" ;;
    postgresql-*) conda postgresql="${1#*-}" ;;
    etcd) conda etcd=3.4 ;;
    shellcheck) conda shellcheck=0.11 ;;
    pgbouncer-1.18) debian bookworm pgbouncer "${pgbouncer_libraries[@]}" libc-ares2 libevent-2.1-7 libssl3 libgcrypt20 libgpg-error0 liblz4-1 liblzma5; launchers usr/sbin/pgbouncer ;;
    pgbouncer-1.24) debian trixie pgbouncer "${pgbouncer_libraries[@]}" libcares2 libevent-2.1-7t64 libssl3t64 zlib1g; launchers usr/sbin/pgbouncer ;;
    prometheus) debian bookworm prometheus libc6; launchers usr/bin/{prometheus,promtool} ;;
    hikari) debian bookworm libhikaricp-java libslf4j-java libpostgresql-jdbc-java ;;
    java) conda openjdk=21 ;;
    sqlalchemy) conda python=3.13 sqlalchemy=2 psycopg2=2.9 mypy ;;
    node-postgres) conda nodejs=24; node_modules {,@types/}pg@8.23.1 @types/node@24.19.3 typescript@7.1.2 ;;
    django) conda python=3.13 django=6 psycopg=3 psycopg-pool=3 asyncpg=0.31 ;;
    knex-prisma) conda nodejs=24; node_modules {,@types/}pg@8.23.1 @types/node@24.19.3 knex@3.3.0 {prisma,@prisma/client,@prisma/adapter-pg}@7.10.1; prisma_client ;;
    rails) debian --with-dependencies trixie ruby-{railties,activerecord,pg,sidekiq} puma valkey-server; launchers usr/bin/{ruby3.3,valkey-server}; ruby_launcher ;;
    busybox) debian trixie busybox-static; applets sh sleep cat env kill ;;
    *) die "hack/tools.sh has no group \"$1\"" ;;
  esac
}

pgbouncer_libraries=(libc6 libpam0g libaudit1 libcap-ng0 libsystemd0 libcap2 libzstd1)

conda() {
  need micromamba "micromamba (https://mamba.readthedocs.io)"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
}

node_modules() {
  PATH=$folder/bin:$PATH npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error "$@"
}

# Prisma's client has to be generated. That needs no schema engine, and naming one keeps Prisma from downloading it.
prisma_client() {
  printf '%s\n' 'generator client {' 'provider = "prisma-client-js"' '}' 'datasource db {' 'provider = "postgresql"' '}' >"$folder/schema.prisma"
  (cd "$folder" && CHECKPOINT_DISABLE=1 PRISMA_SCHEMA_ENGINE_BINARY=/bin/false bin/node node_modules/.bin/prisma generate --no-hints >/dev/null)
}

# debian [--with-dependencies] RELEASE PACKAGE...: unpack packages as a root folder, apart from the system's own.
debian() {
  local dependencies=
  [[ $1 != --with-dependencies ]] || { dependencies=yes; shift; }
  local release=$1 state=$tools/apt/$1 keyring=/usr/share/keyrings/debian-archive-keyring.gpg package
  shift
  need apt-get "apt (these programs come from Debian's packages)"
  [[ -f $keyring ]] || die "Debian's keys are missing: install debian-archive-keyring"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o Dir::State::Status=/dev/null
    -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$state"/{lists,cache/archives}/partial "$folder"/{debs,root/usr/{bin,lib,lib64}}
  local mirror=${DEBIAN_MIRROR:-$(system_mirror)}
  [[ $mirror ]] || die "apt knows no Debian mirror here: set DEBIAN_MIRROR to one"
  echo "deb [signed-by=$keyring] $mirror $release main" >"$state/sources.list"
  "${apt[@]}" update --error-on=any
  local packages=("$@")
  [[ ! $dependencies ]] || mapfile -t packages < <("${apt[@]}" install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }')
  (cd "$folder/debs" && "${apt[@]}" download "${packages[@]}")
  ln -s usr/{bin,lib,lib64} "$folder/root/"
  for package in "$folder"/debs/*.deb; do
    dpkg-deb --fsys-tarfile "$package" |
      tar -x -C "$folder/root" --keep-directory-symlink --exclude=./usr/share/{doc,man,locale} --exclude=gconv
  done
  rm -r "$folder/debs"
}

system_mirror() {
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
    awk '$1 ~ /^(bookworm|trixie|forky|stable|testing|sid)$/ && !found++ { print $2 }'
}

# launchers PATH...: make unpacked programs runnable here, on their own libraries.
launchers() {
  local program libraries
  libraries=$(cd "$folder" && echo root/usr/lib/*-linux-gnu)
  mkdir -p "$folder/bin"
  for program; do
    cat >"$folder/bin/${program##*/}" <<END
#!/bin/sh
group=\${0%/*}/..
exec "\$group/$libraries"/ld-linux-*.so.* --library-path "\$group/$libraries" "\$group/root/$program" "\$@"
END
    chmod +x "$folder/bin/${program##*/}"
  done
}

# Debian's Ruby looks for its libraries under /usr unless it is told otherwise.
ruby_launcher() {
  cat >"$folder/bin/ruby" <<'END'
#!/bin/sh
usr=$(cd "${0%/*}/../root/usr" && pwd)
folders() { printf %s: "$@"; }
RUBYLIB=$(folders "$usr"/lib/ruby/vendor_ruby "$usr"/lib/*/ruby/vendor_ruby/3.* "$usr"/lib/ruby/3.* "$usr"/lib/*/ruby/3.*)
GEM_PATH=$(folders "$usr"/share/rubygems-integration/* "$usr"/lib/*/rubygems-integration/* "$usr"/lib/ruby/gems/*)
export RUBYLIB GEM_PATH
exec "${0%/*}/ruby3.3" "$@"
END
  chmod +x "$folder/bin/ruby"
}

applets() {
  local applet
  for applet; do ln -s busybox "$folder/root/usr/bin/$applet"; done
}

# The container runtime is the system's own, since it must suit the kernel.
install_runtime() {
  need_root
  local missing=()
  command -v containerd >/dev/null || missing+=(containerd)
  command -v runc >/dev/null || missing+=(runc)
  command -v ip >/dev/null || missing+=(iproute2)
  command -v iptables >/dev/null || missing+=(iptables)
  command -v conntrack >/dev/null || missing+=(conntrack)
  command -v openssl >/dev/null || missing+=(openssl)
  [[ -x /usr/lib/cni/bridge ]] || missing+=(containernetworking-plugins)
  ((${#missing[@]})) || return 0
  need apt-get "${missing[*]} with your package manager"
  echo "Installing ${missing[*]}"
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

mkdir -p "$repo/.tools"
tools=$(cd "$repo/.tools" && pwd -P)
for group; do
  case $group in
    runtime) install_runtime >&2; continue ;;
    kubernetes) group+=-${KUBERNETES_VERSION:-1.34.3} ;;
    helm) group+=-${HELM_VERSION:-4} ;;
  esac
  folder=$tools/$group
  [[ -f $folder/.installed ]] || (
    flock 9
    [[ ! -f $folder/.installed ]] || exit 0
    echo "Installing $group into .tools/"
    rm -rf "$folder"
    install_group "$group"
    touch "$folder/.installed"
  ) 9>"$tools/.lock" >&2
  echo "$folder"
done

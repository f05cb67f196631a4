# shellcheck shell=bash
# What the scenes are written with. Each figure is read from PostgreSQL, and a
# scene that does not turn out as it says ends the demo with an error.

postgres_log=.run/cluster/logs/postgres.log
slots=97
scene_number=0
bold='' plain=''
[[ ! -t 1 || ${NO_COLOR:-} ]] || bold=$'\e[1m' plain=$'\e[0m'

scene() { printf '\n%s%d. %s%s\n\n' "$bold" $((++scene_number)) "$1" "$plain"; }
indent() { fold -s -w 76 | sed -e 's/ *$//' -e 's/^/   /'; }
say() { indent <<<"$*"; }
result() { printf '%s%s%s\n' "$bold" "$(say "$*")" "$plain"; }

# show COMMAND...: print a command, and run it.
show() {
  echo "   \$ $*"
  "$@" 2>&1 | indent
}

# expect CLAIM ARITHMETIC
expect() { (($2)) || die "the demo expected $1; see .run/cluster/logs"; }

start_postgres() {
  # PostgreSQL refuses to run as root, and nobody may not be able to reach this checkout.
  local unprivileged=(setpriv --reuid=65534 --regid=65534 --clear-groups --securebits=+no_setuid_fixup
    --inh-caps=+dac_override --ambient-caps=+dac_override)
  "${unprivileged[@]}" initdb --pgdata=/run/postgres --username=postgres --auth=trust --no-sync --no-locale >"$postgres_log"
  echo 'host all all all trust' >>/run/postgres/pg_hba.conf
  "${unprivileged[@]}" pg_ctl start --silent --pgdata=/run/postgres \
    --options="-h $POOLBUDGET_NODE -k /run/postgres -c max_connections=100 -c shared_buffers=16MB" &>>"$postgres_log"
  sql 'CREATE ROLE api LOGIN; CREATE ROLE worker LOGIN' >/dev/null
  kubectl create secret generic orders >/dev/null \
    --from-literal="api=postgres://api@$POOLBUDGET_NODE/postgres?sslmode=disable" \
    --from-literal="worker=postgres://worker@$POOLBUDGET_NODE/postgres?sslmode=disable"
}

# A replication connection takes none of the slots that are being counted.
sql() { psql -XAt "host=$POOLBUDGET_NODE user=postgres dbname=postgres replication=database" -c "$1"; }

# connections [ROLE]
connections() { sql "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND usename LIKE '${1:-%}'"; }

refusals() { grep -cE 'FATAL: +(sorry, too many clients|remaining connection slots)' "$postgres_log" || true; }

# pool_sizes ROLE: such as "10 pods with 7 each".
pool_sizes() {
  sql "SELECT string_agg(pods || ' pods with ' || size || ' each', ', ') FROM (
    SELECT size, count(*) AS pods FROM (
      SELECT count(*) AS size FROM pg_stat_activity WHERE usename = '$1' GROUP BY client_addr) AS pools
    GROUP BY size) AS sizes"
}

# await DEPLOYMENT: wait for its rollout, and show the server meanwhile. Sets $refused, $peak and $took.
await() {
  local before started=$SECONDS shown=-2 now bar full=########################################
  before=$(refusals) peak=0
  kubectl rollout status "deployment/$1" --timeout=90s >/dev/null &
  local rollout=$! running=true
  while $running; do
    kill -0 "$rollout" 2>/dev/null || running=false
    now=$(connections) refused=$(($(refusals) - before)) took=$((SECONDS - started))
    peak=$((now > peak ? now : peak))
    printf -v bar '   %3d s  [%-40s] %2d of %d slots, %d refused' "$took" "${full:0:now*40/slots}" "$now" "$slots" "$refused"
    if [[ -t 1 ]]; then
      printf '\r%s ' "$bar"
    elif ((took >= shown + 2)) || ! $running; then
      echo "$bar"
      shown=$took
    fi
    sleep 0.3
  done
  [[ ! -t 1 ]] || echo
  wait "$rollout"
}

# remove DEPLOYMENT...: clear the stage, without waiting for the pods to drain.
remove() {
  local name
  for name; do
    kubectl delete "deployment/$name" >/dev/null
    until [[ -z $(kubectl get pods --selector="app=$name" --output=name) ]]; do
      kubectl delete pods --selector="app=$name" --grace-period=1 --timeout=60s >/dev/null
    done
  done
}

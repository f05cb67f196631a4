# shellcheck shell=bash disable=SC2154 # await sets the figures.
scene "PgBouncer: each user gets a share, which follows demand"

# start_clients USER CLIENTS SECONDS: on each pooler pod, pgbench with transactions of this length.
start_clients() {
  local address
  for address in $(kubectl get pods --selector=app.kubernetes.io/name=pgbouncer --output=jsonpath='{.items[*].status.podIP}'); do
    pgbench --no-vacuum --time=60 --client="$2" --file=<(echo "SELECT pg_sleep($3)") \
      "postgres://$1:demo@$address:6432/postgres" &>>"$pgbench_log" &
    clients+=($!)
  done
}

# await_connections ROLE COUNT
await_connections() {
  local deadline=$((SECONDS + 20))
  until (($(connections "$1") == $2)); do
    expect "$2 connections of $1" "SECONDS < $deadline"
    sleep 0.1
  done
}

clients=() pgbench_log=.run/cluster/logs/pgbench.log
sql 'CREATE ROLE shop LOGIN; CREATE ROLE reports LOGIN' >/dev/null
say "Two PgBouncer pods take the place of those workloads. The budget lists their users:"
echo
grep -A 2 -F 'users:' hack/demo/manifests/pgbouncer.yaml | sed 's/^ //'
echo
show kubectl apply -f hack/demo/manifests/pgbouncer.yaml | sed -n '1p;$p'
show helm install pgbouncer charts/pgbouncer --values hack/demo/manifests/pgbouncer-values.yaml \
  --set "databases.postgres=host=$POOLBUDGET_NODE" --hide-notes --wait | sed -n 1p
start_clients shop 30 0.2
start_clients reports 1 1
say "The plan gives each user 16 connections in each pod. pgbench runs 60 clients as shop, and 2 as reports."
await_connections shop 60
say "PostgreSQL sees $(pool_sizes shop) for shop, and $(pool_sizes reports) for reports."
echo
say "The service that was rejected above fits now, if shop gives way."
show kubectl apply -f hack/demo/manifests/reports.yaml
await reports
expect "that shop has given way" "$(connections shop) < 40"
# To pgbench this signal means that its time is up. It exits with an error if a client was cut off.
kill -ALRM "${clients[@]}"
for client in "${clients[@]}"; do
  wait "$client" || die "the demo expected every transaction to succeed; see $pgbench_log"
done
restarts=$(kubectl get pods --selector=app.kubernetes.io/name=pgbouncer --output=jsonpath='{.items[*].status.containerStatuses[0].restartCount}')
expect "no refusal and no restart" "refused == 0 && ${restarts// /+} == 0"
echo
result "PostgreSQL now sees $(pool_sizes shop) for shop. It refused nothing, PgBouncer did not restart, and no transaction failed."
say "Each connection was handed on only once a pooler's console showed it gone."

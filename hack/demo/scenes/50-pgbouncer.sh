# shellcheck shell=bash disable=SC2154 # await sets the figures.
scene "PgBouncer: each user gets a share, and it changes live"

# start_clients USER CLIENTS SECONDS: on each pooler pod, pgbench with transactions of this length.
start_clients() {
  local address
  for address in $(kubectl get pods --selector=app=pgbouncer --output=jsonpath='{.items[*].status.podIP}'); do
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
kubectl create configmap pgbouncer >/dev/null \
  --from-literal="pgbouncer.ini=$(sed "s/POSTGRES_HOST/$POOLBUDGET_NODE/" hack/demo/manifests/pgbouncer.ini)"
say "Two PgBouncer pods take the place of those workloads. The budget lists their users:"
echo
grep -A 2 -F 'users:' hack/demo/manifests/pgbouncer.yaml | sed 's/^ //'
echo
show kubectl apply -f hack/demo/manifests/pgbouncer.yaml
kubectl rollout status deployment/pgbouncer --timeout=60s >/dev/null
start_clients shop 30 0.2
start_clients reports 6 1
await_connections shop 40
await_connections reports 4
say "pgbench runs 60 clients as shop, and 12 slow ones as reports."
say "PostgreSQL sees $(pool_sizes shop) for shop, and $(pool_sizes reports) for reports."
echo
say "The service that was rejected above fits now, if shop gives way."
show kubectl apply -f hack/demo/manifests/reports.yaml
await reports
await_connections shop 6
# To pgbench this signal means that its time is up. It exits with an error if a client was cut off.
kill -ALRM "${clients[@]}"
for client in "${clients[@]}"; do
  wait "$client" || die "the demo expected every transaction to succeed; see $pgbench_log"
done
restarts=$(kubectl get pods --selector=app=pgbouncer --output=jsonpath='{.items[*].status.containerStatuses[0].restartCount}')
expect "no refusal and no restart" "refused == 0 && ${restarts// /+} == 0"
echo
result "PostgreSQL now sees $(pool_sizes shop) for shop. It refused nothing, PgBouncer did not restart, and no transaction failed."
say "Each connection was handed on only once a pooler's console showed it gone."

#!/usr/bin/env bash
# A real one-node Kubernetes cluster, with no Docker and no registry. It lives in
# network, mount and PID namespaces of its own, and reaches nothing outside them.
#
#   cluster.sh up | down          start it with the images in .run/images and dist, or remove it
#   cluster.sh exec COMMAND...    run kubectl, helm, psql or anything else inside it
#   cluster.sh run COMMAND...     up, exec and down; the cluster dies with this process
#   cluster.sh load ARCHIVE...    load more images
#   cluster.sh restart-apiserver  kill the API server, and wait until it is back
#
# Its logs are in .run/cluster/logs until the next start.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"

state=$repo/.run/cluster
node_address=10.210.0.1

# init prints the PID of the cluster's first process, if it runs.
init() {
  local parent
  [[ -f $state/pid ]] && parent=$(<"$state/pid") &&
    grep -qsaF "$state" "/proc/$parent/cmdline" &&
    grep -so '[0-9]\+' "/proc/$parent/task/$parent/children"
}

inside() {
  if [[ ${POOLBUDGET_NODE:-} ]]; then
    "$@"
    return
  fi
  local pid
  pid=$(init) || die "no cluster is running: start one with hack/cluster.sh up"
  nsenter --target "$pid" --net --mount --pid env --chdir="$PWD" \
    POOLBUDGET_NODE="$node_address" KUBECONFIG="$state/kubeconfig" KUBECACHEDIR=/run/kube-cache \
    NO_PROXY='*' no_proxy='*' "$@"
}

need_no_cluster() {
  ! init >/dev/null || die "this checkout's cluster is running: remove it with hack/cluster.sh down"
}

# up [LAUNCHER...]
up() {
  [[ -f $repo/.run/images/busybox.tar ]] || die "the images are missing: run make node-images"
  "$repo/hack/tools.sh" runtime
  down
  rm -rf "$state"
  mkdir -p "$state/logs"
  "$@" setsid unshare --net --mount --pid --mount-proc --kill-child \
    "$repo/hack/node.sh" "$state" "$node_address" </dev/null &>"$state/logs/node.log" &
  local pid=$! deadline=$((SECONDS + 180))
  echo "$pid" >"$state/pid"
  until [[ -f $state/ready ]]; do
    if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
      tail -n 5 "$state/logs/node.log" >&2
      down
      die "the cluster did not start: see $state/logs"
    fi
    sleep 0.2
  done
  disown "$pid"
}

down() {
  local pid cgroup
  if pid=$(init); then
    kill -KILL "$pid"
    while [[ -e /proc/$pid ]]; do sleep 0.1; done
  fi
  # The cgroups of its containers would outlive the namespaces.
  for cgroup in /sys/fs/cgroup/{,*/}k8s.io/*/; do
    cgroup=${cgroup%/}
    if grep -qsF "${cgroup##*/}" "$state/logs/containerd.log"; then rmdir "$cgroup" 2>/dev/null || true; fi
  done
  rmdir /sys/fs/cgroup/{,*/}k8s.io 2>/dev/null || true
  rm -f "$state"/{pid,ready,kubeconfig}
}

restart_apiserver() {
  # shellcheck disable=SC2016 # The PID is read inside.
  inside timeout 120 sh -c 'kill -KILL "$(cat /run/node/apiserver.pid)" &&
    until sleep 0.3; kubectl get --raw /readyz >/dev/null 2>&1; do :; done'
}

case ${1:-} in
  up | down | exec | run | load | restart-apiserver) need_root ;;
  *) sed -n '2,/^# Its logs/s/^# \?//p' "$0" >&2; exit 2 ;;
esac
[[ $1 == down ]] || use postgresql-18 kubernetes etcd helm

case $1 in
  up) need_no_cluster; up ;;
  down) down ;;
  exec) inside "${@:2}" ;;
  run)
    need_no_cluster
    trap down EXIT
    up setpriv --pdeathsig KILL
    inside "${@:2}"
    ;;
  load) for archive in "${@:2}"; do inside ctr --namespace k8s.io images import - <"$archive"; done ;;
  restart-apiserver) restart_apiserver ;;
esac

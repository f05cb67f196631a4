#!/usr/bin/env bash
# node.sh STATE ADDRESS: the first process in the namespaces that cluster.sh makes.
# All but the logs and the kubeconfig is in memory, and goes when this process does.
# shellcheck source=hack/lib.sh
source "$(dirname "$0")/lib.sh"
(($$ == 1)) || die "hack/node.sh is started by hack/cluster.sh"

state=$1 address=$2
services=10.211.0.0/16 pods=10.212.0.0/16
export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=/run/kube-cache NO_PROXY='*' no_proxy='*'
# Fewer collections: the machine is short of cores sooner than of memory.
export GOGC=300

start() { "$@" &>>"$state/logs/$1.log" & }
await() { until "$@" &>/dev/null; do sleep 0.3; done; }

private_mounts() {
  local folder setting
  for folder in /run /var/log /var/lib/kubelet; do
    mount --mkdir -t tmpfs node "$folder"
  done
  mkdir -p /run/node/{cni,sysctl}
  cd /run/node
  # The kubelet would write these settings for the whole machine. It gets files that already agree.
  for setting in kernel/panic:10 kernel/panic_on_oops:1 kernel/keys/root_maxbytes:25000000 \
    kernel/keys/root_maxkeys:1000000 vm/overcommit_memory:1 vm/panic_on_oom:0; do
    echo "${setting#*:}" >"sysctl/${setting##*/}"
    mount --bind "sysctl/${setting##*/}" "/proc/sys/${setting%:*}"
  done
  mount --mkdir --bind /run/node/cni /var/lib/cni
  mount --make-rshared /
}

# With no default route, whatever aims outside the cluster fails at once.
private_network() {
  ip link set lo up
  ip link add node0 up type bridge
  ip address add "$address/32" dev node0
  ip route add "$services" dev node0 src "$address"
}

apiserver() {
  while true; do
    start kube-apiserver --advertise-address="$address" --service-cluster-ip-range="$services" \
      --etcd-servers=http://127.0.0.1:2379 --cert-dir=pki --token-auth-file=tokens --authorization-mode=RBAC \
      --service-account-issuer=https://kubernetes.default.svc \
      --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
      --kubelet-preferred-address-types=InternalIP --endpoint-reconciler-type=master-count --profiling=false
    echo $! >apiserver.pid
    wait $! || sleep 0.5
  done
}

control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: node
contexts: [{name: node, context: {cluster: node, user: admin}}]
clusters: [{name: node, cluster: {server: "https://$address:6443", certificate-authority: /run/node/pki/apiserver.crt}}]
users: [{name: admin, user: {token: "$token"}}]
END
  start etcd --data-dir=etcd
  apiserver &
}

controllers() {
  local common=(--kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=1000)
  start kube-controller-manager "${common[@]}" --use-service-account-credentials \
    --service-account-private-key-file=accounts.key --root-ca-file=pki/apiserver.crt \
    --flex-volume-plugin-dir=/run/node/volume-plugins
  start kube-scheduler "${common[@]}"
}

runtime() {
  mkdir net.d
  cat >net.d/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods0", "isDefaultGateway": true, "hairpinMode": true,
  "ipam": {"type": "host-local", "ranges": [[{"subnet": "$pods"}]]}}]}
END
  cat >containerd.toml <<END
version = 2
root = "/run/node/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "busybox:test"
  restrict_oom_score_adj = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "/run/node/net.d"
END
  start containerd --config containerd.toml
  await ctr version
  local archive
  for archive in "$repo"/.run/images/*.tar "$repo/dist/image.tar"; do
    [[ ! -f $archive ]] || ctr --namespace k8s.io images import "$archive"
  done
}

worker() {
  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
maxPods: 250
kubeAPIQPS: 500
kubeAPIBurst: 1000
eventRecordQPS: 500
eventBurst: 1000
# Only the API server can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# It is a guest on this machine, and manages none of its resources.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
localStorageCapacityIsolation: false
evictionHard: {memory.available: 0%}
imageGCHighThresholdPercent: 100
resolvConf: ""
volumePluginDir: /run/node/volume-plugins
END
  local common=(--kubeconfig="$KUBECONFIG" --hostname-override=node)
  start kubelet "${common[@]}" --config=kubelet.yaml --node-ip="$address" --cert-dir=kubelet-pki \
    --housekeeping-interval=1m
  # Zeros leave the machine's connection tracking as it is.
  start kube-proxy "${common[@]}" --masquerade-all --iptables-min-sync-period=0 --conntrack-max-per-core=0 \
    --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
}

untainted() { [[ $(kubectl get node node -o 'jsonpath={.metadata.name}{.spec.taints}') == node ]]; }

private_mounts
private_network
control_plane
runtime
await kubectl get --raw /readyz
controllers
worker
await untainted
await kubectl get serviceaccount/default configmap/kube-root-ca.crt
touch "$state/ready"
wait

# behind-coredns, kube-dns or node. docs/guides/layouts.md describes each.
layout: behind-coredns

# Build it from the Dockerfile, and push it where the nodes can pull it.
image: rollcall:0.1.0

# The servers that watch the API. In the node layout they are the feeders.
replicas: 3
# About twice what 10,000 Services and 150,000 endpoints need, with a full cache.
# With `pods: verified`, add 0.5 KiB for each pod, here and in `node.resources`.
resources:
  requests: {cpu: 50m, memory: 48Mi}
  limits: {memory: 128Mi}

clusterDomain: cluster.local

# Keys of the config file. RBAC follows `pods`, `zone`, the `watch-` keys and
# `hosts-configmap`.
config: {}

service:
  # behind-coredns: the address for the Corefile. Empty lets Kubernetes choose.
  # kube-dns: set it only if there is no kube-dns Service yet, to have one made.
  clusterIP: ""

node:
  address: 169.254.20.10
  # The kube-dns Service's address, to answer there too and leave the kubelet as it is.
  serviceAddress: ""
  # A Secret with the key `secret`. You create it.
  secretName: rollcall-feed
  stateDir: /var/lib/rollcall
  # On the host's network, so it must be free there.
  adminPort: 9253
  # Keys of the nodes' config file, such as `stub-domain`.
  config: {}
  resources:
    requests: {cpu: 25m, memory: 32Mi}
    limits: {memory: 96Mi}

# A pod that counts lost lookups of a cluster name at the follower's link-local address.
# CoreDNS does not answer there when the follower is dead.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: link-local-client
  namespace: default
spec:
  selector:
    matchLabels: {app: link-local-client}
  template:
    metadata:
      labels: {app: link-local-client}
    spec:
      nodeName: node-2
      terminationGracePeriodSeconds: 1
      dnsPolicy: None
      dnsConfig:
        nameservers: [169.254.20.10]
        searches: [default.svc.cluster.local, svc.cluster.local, cluster.local]
        options:
          - {name: ndots, value: "5"}
          - {name: attempts, value: "1"}
          - {name: timeout, value: "5"}
      containers:
        - name: glibc
          image: tools:1
          command: [count-glibc]
          args: &names [kubernetes.default=10.96.0.1]
          resources: &resources
            requests: {cpu: 100m}
        - name: musl
          image: tools:1
          command: [count-musl]
          args: *names
          resources: *resources

---
# Source: rollcall/templates/server.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rollcall
  namespace: kube-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
      app.kubernetes.io/instance: rollcall
      app.kubernetes.io/component: server
---
# Source: rollcall/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
  namespace: kube-system
---
# Source: rollcall/templates/node.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollcall-node
  namespace: kube-system
data:
  rollcall.toml: |
    cluster-domain = "cluster.local"
    forward = "/etc/resolv.conf"
---
# Source: rollcall/templates/server.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: rollcall
  namespace: kube-system
data:
  rollcall.toml: |
    cluster-domain = "cluster.local"
---
# Source: rollcall/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rollcall
rules:
  - {apiGroups: [""], resources: [namespaces, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
# Source: rollcall/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rollcall
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rollcall}
subjects:
  - {kind: ServiceAccount, name: rollcall, namespace: kube-system}

---
# Source: rollcall/templates/server.yaml
apiVersion: v1
kind: Service
metadata:
  name: rollcall-feed
  namespace: kube-system
spec:
  selector:
    app.kubernetes.io/name: rollcall
    app.kubernetes.io/instance: rollcall
    app.kubernetes.io/component: server
  ports:
    - {name: feed, port: 9154}
    - {name: metrics, port: 9153}
---
# Source: rollcall/templates/node.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rollcall-node
  namespace: kube-system
spec:
  minReadySeconds: 5
  updateStrategy:
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
      app.kubernetes.io/instance: rollcall
      app.kubernetes.io/component: node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollcall
        app.kubernetes.io/instance: rollcall
        app.kubernetes.io/component: node
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9253"
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      # This is how the feeders' Service is found with no DNS.
      enableServiceLinks: true
      priorityClassName: system-node-critical
      dnsPolicy: Default
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {operator: Exists}
      securityContext:
        # Kubernetes gives added capabilities to root alone.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        # No ports are declared: they would become host ports, and keep a surge pod out.
        - name: rollcall
          image: "rollcall:0.1.0"
          args:
            - serve
            - --config=/etc/rollcall/rollcall.toml
            - --follow=rollcall-feed.kube-system.svc.cluster.local
            - --feed-secret-file=/etc/rollcall-feed/secret
            - --node-address=169.254.20.10
            - --listen=169.254.20.10:53
            - --admin-listen=:9253
            - --admin-socket=/run/rollcall/admin
            - --state-dir=/var/lib/rollcall
            - --stay-after-handover
            # Time for the next pod to take over from one that is deleted.
            - --shutdown-delay=15s
          # The old and the new pod share the admin port, but not this socket.
          readinessProbe:
            exec:
              command: [rollcall, status, --admin=/run/rollcall/admin, --probe=ready]
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: [rollcall, status, --admin=/run/rollcall/admin, --probe=health]
            timeoutSeconds: 5
          resources: {"limits":{"memory":"96Mi"},"requests":{"cpu":"25m","memory":"32Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_BIND_SERVICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/rollcall, readOnly: true}
            - {name: secret, mountPath: /etc/rollcall-feed, readOnly: true}
            - {name: state, mountPath: /var/lib/rollcall}
            - {name: own, mountPath: /run/rollcall}
      volumes:
        - {name: config, configMap: {name: rollcall-node}}
        - {name: secret, secret: {secretName: rollcall-feed}}
        - {name: state, hostPath: {path: "/var/lib/rollcall", type: DirectoryOrCreate}}
        - {name: own, emptyDir: {medium: Memory}}

---
# Source: rollcall/templates/server.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: rollcall
  namespace: kube-system
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: rollcall
      app.kubernetes.io/instance: rollcall
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rollcall
        app.kubernetes.io/instance: rollcall
        app.kubernetes.io/component: server
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9153"
    spec:
      serviceAccountName: rollcall
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - {key: CriticalAddonsOnly, operator: Exists}
        - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: rollcall
              app.kubernetes.io/instance: rollcall
              app.kubernetes.io/component: server
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        sysctls:
          - {name: net.ipv4.ip_unprivileged_port_start, value: "53"}
      containers:
        - name: rollcall
          image: "rollcall:0.1.0"
          args:
            - serve
            - --config=/etc/rollcall/rollcall.toml
            - --in-cluster
            - --listen=:53
            - --admin-listen=:9153
            - --state-dir=/var/lib/rollcall
            - --feed-listen=:9154
            - --feed-secret-file=/etc/rollcall-feed/secret
          ports:
            - {name: dns, containerPort: 53, protocol: UDP}
            - {name: dns-tcp, containerPort: 53}
            - {name: metrics, containerPort: 9153}
          readinessProbe:
            httpGet: {path: /ready, port: 9153}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /health, port: 9153}
            timeoutSeconds: 5
          resources: {"limits":{"memory":"128Mi"},"requests":{"cpu":"50m","memory":"48Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rollcall, readOnly: true}
            - {name: state, mountPath: /var/lib/rollcall}
            - {name: secret, mountPath: /etc/rollcall-feed, readOnly: true}
      volumes:
        - {name: config, configMap: {name: rollcall}}
        - {name: state, emptyDir: {}}
        - {name: secret, secret: {secretName: rollcall-feed}}

---
# Source: rollcall/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rollcall
  namespace: kube-system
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
    forward = "/etc/resolv.conf"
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
        k8s-app: kube-dns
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
      volumes:
        - {name: config, configMap: {name: rollcall}}
        - {name: state, emptyDir: {}}

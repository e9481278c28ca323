{{- $labels := include "rollcall.labels" (list . "server") }}
{{- $isKubeDns := eq .Values.layout "kube-dns" }}
{{- $isFeeder := eq .Values.layout "node" }}
{{- $defaults := dict "cluster-domain" .Values.clusterDomain }}
{{- if $isKubeDns }}
{{- $_ := set $defaults "forward" "/etc/resolv.conf" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
data:
  rollcall.toml: |
    {{- include "rollcall.toml" (list .Values.config $defaults) | trim | nindent 4 }}
{{- if or (not $isKubeDns) .Values.service.clusterIP }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ if $isFeeder }}{{ include "rollcall.feedName" . }}{{ else if $isKubeDns }}kube-dns{{ else }}{{ .Release.Name }}{{ end }}
  namespace: {{ .Release.Namespace }}
spec:
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ . | quote }}
  {{- end }}
  selector:
    {{- $labels | nindent 4 }}
  ports:
    {{- if $isFeeder }}
    - {name: feed, port: 9154}
    {{- else }}
    - {name: dns, port: 53, protocol: UDP}
    - {name: dns-tcp, port: 53}
    {{- end }}
    - {name: metrics, port: 9153}
{{- end }}
{{- /* CoreDNS may have a budget for the label k8s-app, and a pod under two cannot be evicted. */}}
{{- if not $isKubeDns }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
        {{- if $isKubeDns }}
        k8s-app: kube-dns
        {{- end }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9153"
    spec:
      serviceAccountName: {{ .Release.Name }}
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
              {{- $labels | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
        sysctls:
          - {name: net.ipv4.ip_unprivileged_port_start, value: "53"}
      containers:
        - name: rollcall
          image: {{ .Values.image | quote }}
          args:
            - serve
            - --config=/etc/rollcall/rollcall.toml
            - --in-cluster
            - --listen=:53
            - --admin-listen=:9153
            - --state-dir=/var/lib/rollcall
            {{- if $isFeeder }}
            - --feed-listen=:9154
            - --feed-secret-file=/etc/rollcall-feed/secret
            {{- end }}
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
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/rollcall, readOnly: true}
            - {name: state, mountPath: /var/lib/rollcall}
            {{- if $isFeeder }}
            - {name: secret, mountPath: /etc/rollcall-feed, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ .Release.Name }}}}
        - {name: state, emptyDir: {}}
        {{- if $isFeeder }}
        - {name: secret, secret: {secretName: {{ .Values.node.secretName }}}}
        {{- end }}

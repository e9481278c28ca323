{{- if eq .Values.layout "node" }}
{{- $labels := include "rollcall.labels" (list . "node") }}
{{- $node := .Values.node }}
{{- $defaults := dict "cluster-domain" .Values.clusterDomain "forward" "/etc/resolv.conf" }}
{{- $defaults = mergeOverwrite $defaults (pick .Values.config "zone" "flat-domain" "cluster-name") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-node
  namespace: {{ .Release.Namespace }}
data:
  rollcall.toml: |
    {{- include "rollcall.toml" (list $node.config $defaults) | trim | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-node
  namespace: {{ .Release.Namespace }}
spec:
  minReadySeconds: 5
  updateStrategy:
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: {{ $node.adminPort | quote }}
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
          image: {{ .Values.image | quote }}
          args:
            - serve
            - --config=/etc/rollcall/rollcall.toml
            - --follow={{ include "rollcall.feedName" . }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
            - --feed-secret-file=/etc/rollcall-feed/secret
            {{- range compact (list $node.address $node.serviceAddress) }}
            - --node-address={{ . }}
            - --listen={{ contains ":" . | ternary (printf "[%s]" .) . }}:53
            {{- end }}
            - --admin-listen=:{{ $node.adminPort }}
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
          resources: {{ toJson $node.resources }}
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
        - {name: config, configMap: {name: {{ .Release.Name }}-node}}
        - {name: secret, secret: {secretName: {{ $node.secretName }}}}
        - {name: state, hostPath: {path: {{ $node.stateDir | quote }}, type: DirectoryOrCreate}}
        - {name: own, emptyDir: {medium: Memory}}
{{- end }}

{{/* Takes the settings and the defaults. For strings, numbers and lists, JSON is TOML. */}}
{{- define "rollcall.toml" -}}
{{- range $key, $value := mergeOverwrite (index . 1) (deepCopy (index . 0)) }}
{{ $key }} = {{ toJson $value }}
{{- end }}
{{- end }}

{{- define "rollcall.labels" -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ (index . 0).Release.Name }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "rollcall.feedName" -}}
{{ .Release.Name }}-feed
{{- end }}

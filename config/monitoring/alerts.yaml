groups:
  - name: rollcall
    rules:
      - alert: RollcallAbsent
        expr: >-
          absent(rollcall_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No rollcall is being scraped."
      - alert: RollcallNotReady
        expr: >-
          rollcall_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready. /ready says why."
      - alert: RollcallNamesAreOld
        expr: >-
          rollcall_data_age_seconds > 300
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has been out of touch with the cluster for {{ $value | humanizeDuration }}."
      - alert: RollcallFailures
        expr: >-
          sum by (instance) (rate(rollcall_dns_responses_total{rcode="SERVFAIL"}[5m]))
          / sum by (instance) (rate(rollcall_dns_responses_total[5m])) > 0.02
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers SERVFAIL to {{ $value | humanizePercentage }} of queries."
      - alert: RollcallPanicked
        expr: >-
          rollcall_panics_total > 0
        for: 0m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has panicked. Keep its log."
      - alert: RollcallSourceFailing
        expr: >-
          rollcall_source_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read {{ $labels.source }}. rollcall status says why."
      - alert: RollcallUpstreamDown
        expr: >-
          rollcall_upstream_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from {{ $labels.to }}."
      - alert: RollcallForwardingFull
        expr: >-
          rate(rollcall_forward_rejected_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses queries past --forward-max-in-flight."
      - alert: RollcallMirrorFailing
        expr: >-
          rollcall_mirror_failing == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its {{ $labels.mirror }}."
      - alert: RollcallRestartNeeded
        expr: >-
          rollcall_config_restart_needed == 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has a changed setting that waits for a restart."

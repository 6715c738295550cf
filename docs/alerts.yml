# Prometheus rules for a Sayso bridge. Add this file to `rule_files`.
groups:
  - name: sayso
    rules:
      # A few refusals are normal as attestations expire, so this looks at their share.
      - alert: SaysoStaleAttestationRate
        expr: |
          sum by (target) (rate(sayso_refusals_total{code="stale_attestation"}[10m]))
            / sum by (target) (rate(sayso_calls_total{class="mutation",outcome!="parked"}[10m]))
            > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Over 5% of mutations to {{ $labels.target }} are refused as stale.

      - alert: SaysoDispatchInsideMargin
        expr: sum by (target) (sayso_dispatches_inside_margin_total) > 0
        labels:
          severity: critical
        annotations:
          summary: A mutation went to {{ $labels.target }} with less than the margin left.

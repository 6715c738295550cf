# For `promtool test rules`.
rule_files: [../docs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: sayso_calls_total{target="steady",class="mutation",outcome="succeeded"}
        values: 0+99x40
      - series: sayso_calls_total{target="steady",class="mutation",outcome="refused"}
        values: 0+1x40
      - series: sayso_refusals_total{target="steady",code="stale_attestation"}
        values: 0+1x40
      - series: sayso_dispatches_inside_margin_total{target="steady"}
        values: 0x40
      - series: sayso_calls_total{target="broken",class="mutation",outcome="succeeded"}
        values: 0+8x40
      - series: sayso_calls_total{target="broken",class="mutation",outcome="refused"}
        values: 0+2x40
      - series: sayso_refusals_total{target="broken",code="stale_attestation"}
        values: 0+2x40
      - series: sayso_dispatches_inside_margin_total{target="broken"}
        values: 0x20 1x20
    alert_rule_test:
      - eval_time: 15m
        alertname: SaysoDispatchInsideMargin
      - eval_time: 22m
        alertname: SaysoDispatchInsideMargin
        exp_alerts:
          - exp_labels: { severity: critical, target: broken }
            exp_annotations:
              summary: A mutation went to broken with less than the margin left.
      - eval_time: 30m
        alertname: SaysoStaleAttestationRate
        exp_alerts:
          - exp_labels: { severity: warning, target: broken }
            exp_annotations:
              summary: Over 5% of mutations to broken are refused as stale.

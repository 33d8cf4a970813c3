groups:
  - name: lender-ops
    rules:
      - alert: LenderOpsDown
        expr: up{job="lender-ops"} == 0 or absent(up{job="lender-ops"})
        for: 2m
        labels: {severity: page}
        annotations: {summary: "A replica does not answer, or cannot reach the ledger."}
      - alert: LenderOpsDecisionsFail
        expr: |
          sum(rate(lender_ops_request_seconds_count{route="/v1/decisions", status=~"5.."}[5m]))
            > 0.01 * sum(rate(lender_ops_request_seconds_count{route="/v1/decisions"}[5m]))
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of decisions fail, so callers are using their fallback."}
      - alert: LenderOpsDecisionsAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(lender_ops_request_seconds_bucket{route="/v1/decisions"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "One decision in a hundred takes over half a second."}
      - alert: LenderOpsNightIsLate
        expr: time() - max(lender_ops_night_finished_timestamp_seconds) > 27 * 3600
        for: 30m
        labels: {severity: page}
        annotations: {summary: "No night has finished for 27 hours. The scheduler may be down, and then sends no alerts."}
      - alert: LenderOpsJobFails
        expr: max by (kind) (lender_ops_jobs_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.kind }} job has failed every try."}
      - alert: LenderOpsCapIsBreached
        expr: max by (plan) (lender_ops_plan_reserved + lender_ops_plan_booked - lender_ops_plan_cap) > 0.005
        labels: {severity: page}
        annotations: {summary: "{{ $labels.plan }} has committed more than its cap."}
      - alert: LenderOpsAlertIsIgnored
        expr: max by (kind) (lender_ops_alerts{state="open"}) > 0
        for: 3d
        labels: {severity: warning}
        annotations: {summary: "For three days, an alert of the kind {{ $labels.kind }} has not been taken up."}

rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m
tests:
  - name: a healthy service raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="lender-ops"}', values: 1x60}
      - {series: 'lender_ops_request_seconds_count{route="/v1/decisions",status="200"}', values: 0+100x60}
      - {series: 'lender_ops_request_seconds_bucket{route="/v1/decisions",le="0.005"}', values: 0+100x60}
      - {series: 'lender_ops_request_seconds_bucket{route="/v1/decisions",le="+Inf"}', values: 0+100x60}
      - {series: lender_ops_night_finished_timestamp_seconds, values: 0x60}
      - {series: 'lender_ops_jobs_failing{kind="night"}', values: 0x60}
      - {series: 'lender_ops_plan_cap{plan="spring"}', values: 100x60}
      - {series: 'lender_ops_plan_reserved{plan="spring"}', values: 40x60}
      - {series: 'lender_ops_plan_booked{plan="spring"}', values: 60x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 50m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="lender-ops"}', values: 0x4400}
      - {series: 'lender_ops_request_seconds_count{route="/v1/decisions",status="200"}', values: 0+100x4400}
      - {series: 'lender_ops_request_seconds_count{route="/v1/decisions",status="503"}', values: 0+5x4400}
      - {series: 'lender_ops_request_seconds_bucket{route="/v1/decisions",le="0.5"}', values: 0+90x4400}
      - {series: 'lender_ops_request_seconds_bucket{route="/v1/decisions",le="1.0"}', values: 0+105x4400}
      - {series: 'lender_ops_request_seconds_bucket{route="/v1/decisions",le="+Inf"}', values: 0+105x4400}
      - {series: lender_ops_night_finished_timestamp_seconds, values: 0x4400}
      - {series: 'lender_ops_jobs_failing{kind="night"}', values: 1x4400}
      - {series: 'lender_ops_plan_cap{plan="spring"}', values: 100x4400}
      - {series: 'lender_ops_plan_reserved{plan="spring"}', values: 41x4400}
      - {series: 'lender_ops_plan_booked{plan="spring"}', values: 60x4400}
      - {series: 'lender_ops_alerts{kind="check",state="open"}', values: 1x4400}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 73h, exp_samples: [{labels: "{}", value: 7}]}

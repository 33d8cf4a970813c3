# List every replica. The token is from: lender-ops token create prometheus --role monitoring
rule_files: [rules.yml]
scrape_configs:
  - job_name: lender-ops
    scrape_interval: 30s
    authorization: {credentials_file: lender-ops.token}
    static_configs:
      - targets: ["127.0.0.1:8000"]

# Prometheus scrapes smolderd's own health metrics, and its counts for each service.
# The tests run this file with Prometheus 2.42.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: smolder
    scrape_interval: 15s
    # This file must contain the same token as smolderd's token-file.
    authorization:
      credentials_file: smolder-token
    static_configs:
      - targets: ["127.0.0.1:4510"]

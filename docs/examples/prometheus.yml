# Scrapes smolderd's own health and each service's counts. Run by the tests, on Prometheus 2.42.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: smolder
    scrape_interval: 15s
    # What smolderd's token-file holds.
    authorization:
      credentials_file: smolder-token
    static_configs:
      - targets: ["127.0.0.1:4510"]

# Prometheus alert rules for smolderd. The tests use 'promtool test rules' to check that each alert
# fires when it should, and not otherwise.
groups:
  - name: smolder
    rules:
      - alert: SmolderDown
        expr: up{job="smolder"} == 0
        for: 5m
        annotations:
          summary: smolderd does not answer; see 'journalctl -u smolderd'.

      - alert: SmolderRestarting
        expr: resets(smolder_uptime_seconds[1h]) > 3
        annotations:
          summary: smolderd keeps restarting; see 'journalctl -u smolderd'.

      - alert: SmolderLosingSamples
        expr: >-
          sum without (reason) (rate(smolder_lost_samples_total[10m]))
          / rate(smolder_samples_total[10m]) > 0.01
        for: 15m
        annotations:
          summary: Over 1% of samples have no stack; /status gives the reasons.

      - alert: SmolderStacksUnfinished
        expr: rate(smolder_whole_stacks_total[30m]) / rate(smolder_samples_total[30m]) < 0.9
        for: 30m
        annotations:
          summary: Under 90% of stacks are whole; /status gives the reasons.

      - alert: SmolderCostly
        expr: >-
          sum without (process) (rate(smolder_process_cpu_seconds_total[10m]))
          / smolder_sampled_cpus > 0.05
        for: 30m
        annotations:
          summary: smolder takes over 5% of the host's CPU time; lower hz, or record fewer types.

      - alert: SmolderHistoryNotWritten
        expr: increase(smolder_history_write_failures_total[10m]) > 0
        for: 10m
        annotations:
          summary: History cannot be written; /status gives the error.

      # Pyroscope refuses profiles that are over an hour old, so this fires early enough to act.
      - alert: SmolderPushStalled
        expr: >-
          smolder_push_backlog_windows > 0
          and time() - smolder_push_last_success_timestamp_seconds > 600
        for: 5m
        annotations:
          summary: No push has succeeded for 15 minutes; run 'smolder doctor'.

      - alert: SmolderPushSkipping
        expr: increase(smolder_push_skipped_windows_total[15m]) > 0
        annotations:
          summary: Windows were skipped, and are missing from Pyroscope.

      - alert: SmolderPushRefused
        expr: increase(smolder_push_series_total{outcome="rejected"}[15m]) > 0
        annotations:
          summary: Pyroscope refused some profiles; the daemon's log gives its reason.

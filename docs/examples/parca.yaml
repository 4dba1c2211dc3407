# Parca scrapes profiles from smolderd. NOT RUN: this file has never been tried with Parca.
object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: smolder
    scrape_interval: 10s
    # This file must contain the same token as smolderd's token-file.
    authorization:
      credentials_file: /etc/parca/smolder-token
    static_configs:
      - targets: ["127.0.0.1:4510"]
    profiling_config:
      pprof_config:
        process_cpu: {enabled: true, path: /debug/pprof/profile, delta: true}
        offcpu: {enabled: true, path: /debug/pprof/offcpu, delta: true}
        # As in Go, allocations count from the start. Disable this if smolderd does not record alloc.
        memory: {enabled: true, path: /debug/pprof/allocs}
        # Only Go programs serve these profiles, so do not ask smolderd for them.
        block: {enabled: false}
        goroutine: {enabled: false}
        mutex: {enabled: false}

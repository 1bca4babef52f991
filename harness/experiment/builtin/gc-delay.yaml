# CURP's fast path against the delay of garbage collection
name: gc-delay
about: A witness's record blocks its key, and takes up room, until the leader says that it is committed.
protocols: [curp, curp-primarybackup]
warmup: 300ms
duration: 700ms
network: {jitter: 100us}
clients: {count: 64, rate: 20000}
workload: {keys: 100000, distribution: zipf, skew: 0.7}
sweep:
  options.gc_delay: [0ms, 5ms, 20ms, 50ms, 100ms, 200ms]
charts:
  - {y: fast_path}
  - {y: p99_ms}
  - {kind: paths}

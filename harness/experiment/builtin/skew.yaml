# A heat map of skew against the share of reads, by p99 relative to Raft
name: skew
about: >-
  Where conflicts reach CURP's tail. The rest of the operations are writes.
  The fsync time is constant, so that slow fsyncs do not send operations down the slow path too.
protocols: [raft, curp]
warmup: 50ms
duration: 1s
network: {jitter: 100us}
disk: {fsync: 155us}
clients: {count: 32, rate: 10000}
workload: {keys: 100000, distribution: zipf}
sweep:
  workload.reads: [0%, 50%, 95%]
  workload.skew: [0, 0.7, 0.8, 0.9, 0.99, 1.2]
charts:
  - {kind: heat, y: p99_ms, relative: raft}
  - {kind: heat, y: p50_ms, relative: raft}
  - {kind: heat, y: conflicts_measured}

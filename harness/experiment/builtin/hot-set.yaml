# A hot set that appears, moves and disappears
name: hot-set
about: >-
  Updates are uniform at first. Then 80% of them go to ten keys, those keys move to another part of the key space,
  and the load becomes uniform again.
protocols: [raft, multipaxos, curp]
warmup: 100ms
duration: 2s
network: {jitter: 100us}
clients: {count: 32, rate: 10000}
workload: {keys: 100000}
phases:
  - {at: 25%, workload.hot_keys: 0.01%}
  - {at: 50%, workload.key_offset: 50%}
  - {at: 75%, workload.distribution: uniform}
charts:
  - {kind: timeline, y: p50_ms}
  - {kind: timeline, y: p99_ms}

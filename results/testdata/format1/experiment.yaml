name: my-experiment
runtime: sim
protocols:
  - use: raft
    defaults:
      client_timeout: 0s
      read_mode: index
      max_drift: 0.05
      batch_size: 1024
      batch_bytes: 1MiB
      batch_delay: 0s
      batch_interval: 0s
      resend_after: 0s
      read_timeout: 0s
      window: 65536
      pipelining: true
      admit_entries: 131072
      admit_bytes: 1GiB
      snapshot_interval: 0
      snapshot_chunk: 1MiB
      session_expiry: 0s
      pre_vote: true
      check_quorum: true
      first_election_min: 0s
      first_election_max: 0s
      oversleep: 0s
      step_down_wait: 0s
      catch_up_gap: 1000
      minority_add: false
      retain_entries: 0
      purge_gap: 0
      log_storage: disk
      flush_entries: 0
      segment_bytes: 0B
      preallocate: 0B
  - use: curp
    defaults:
      client_timeout: 0s
      read_mode: index
      max_drift: 0.05
      batch_size: 1024
      batch_bytes: 1MiB
      batch_delay: 0s
      batch_interval: 0s
      resend_after: 0s
      read_timeout: 0s
      window: 65536
      pipelining: true
      admit_entries: 131072
      admit_bytes: 1GiB
      snapshot_interval: 0
      snapshot_chunk: 1MiB
      witness_slots: 0
      witness_ways: 4
      gc_delay: 0s
      pre_vote: true
      check_quorum: true
      first_election_min: 0s
      first_election_max: 0s
      oversleep: 0s
      step_down_wait: 0s
      catch_up_gap: 1000
      minority_add: false
      retain_entries: 0
      purge_gap: 0
seed: 1
repeats: 1
warmup: 0s
duration: 1s
cluster:
  replicas: 3
  leader: n1
network:
  rtt: 1ms
  jitter: 100us
  bandwidth: 10Gbit/s
  loss: 0%
disk:
  durable: true
  fsync: 200us
  bandwidth: unlimited
cpu: default
read_mode: index
clients:
  count: 2
  rate: 20
  per_host: 1
  operations: 0
workload:
  reads: 50%
  keys: 100000
  distribution: zipf
  skew: 0.99
  value_size: 100
  increments: 0
  cas: 0
  scans: 0
  inserts: 0
  scan_length: 100
faults:
  - {at: 200ms, crash: leader, for: 300ms}
sweep: {workload.skew: [0.5, 0.99]}
drain: 2s
audit: false
timing:
  election_min: 150ms
  election_max: 300ms
  heartbeat: 50ms

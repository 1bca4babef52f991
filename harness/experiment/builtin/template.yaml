# An experiment to start from, with the common keys
#
# Every key is optional, and paths are relative to this file. Run it with
# `quorumlab run FILE`; `quorumlab list` shows the protocols and their options.
name: my-experiment
runtime: sim                  # live runs real processes
protocols:
  - raft
  - multipaxos
  - curp
  - twophase
  # - {name: raft-lease, use: raft, read_mode: lease}   # a variant with options of its own
seed: 1
repeats: 3                    # each with the next seed; they give the 95% intervals
warmup: 500ms
duration: 3s                  # the measured period

cluster:
  replicas: 3                 # or one site each: [us-east-1, us-west-2, eu-west-1]
  leader: n1
network:
  rtt: 1ms                    # for sites, replace this with `matrix: five-regions` or `matrix: rtt.csv`
  jitter: 100us
  bandwidth: 10Gbit/s
  loss: 0%
disk:
  durable: true
  fsync: 200us
cpu: default                  # or free, or a profile from `quorumlab calibrate`
# timing: {election_min: 150ms, election_max: 300ms, heartbeat: 50ms}   # left out, they suit the RTTs
read_mode: index              # or log, lease, follower, local
# options: {batch_size: 64}   # for every protocol

clients:
  count: 16
  rate: 2000                  # arrivals a second; remove it for a closed loop
  # sites: [us-east-1]
workload:
  reads: 50%                  # also increments, cas, scans and inserts; the rest are puts
  keys: 100000
  distribution: zipf          # or uniform, latest, hotspot
  skew: 0.99
  value_size: 100
  # For a share on one hot key, replace distribution and skew with `conflict: 10%`.
  # For YCSB, replace all of the above with `ycsb: a` or `ycsb: FILE`.
# phases:                     # from `at` on, the rate and workload keys change
#   - {at: 2s, clients.rate: 8000, workload.reads: 90%}

faults:                       # `at` counts from the end of the warm-up
  - {at: 1s, crash: leader, for: 1s}
  # - {at: 2s, isolate: leader, for: 500ms}
  # - {at: 2s, slow: n3, by: 20ms}

# sweep:                      # every combination is run
#   workload.skew: [0.5, 0.99]

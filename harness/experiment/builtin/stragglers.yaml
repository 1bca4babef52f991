# p99 with a slow leader, follower, witness or disk
name: stragglers
about: >-
  One host has 5 ms added to each of its messages, or to each fsync. Where a protocol has no witness of its own,
  the slow witness is a follower. Fsyncs otherwise take a constant time, so that only the straggler makes a tail.
protocols:
  - raft
  - multipaxos
  - curp
  - twophase
  - {use: curp-primarybackup, witnesses_apart: true}
warmup: 100ms
duration: 1s
network: {jitter: 100us}
disk: {fsync: 155us}
clients: {count: 16, rate: 2000}
workload: {conflict: 0%}
cases:
  - {name: healthy}
  - {name: leader, faults: [{at: 0s, slow: leader, by: 5ms}]}
  - {name: follower, faults: [{at: 0s, slow: follower, by: 5ms}]}
  - {name: witness, faults: [{at: 0s, slow: witness, by: 5ms}]}
  - {name: "leader's disk", faults: [{at: 0s, slow_disk: leader, by: 5ms}]}
  - {name: "follower's disk", faults: [{at: 0s, slow_disk: follower, by: 5ms}]}
charts:
  - {y: p99_ms}
  - {kind: table, y: p99_ms}

# The distribution of failover time for each range of timeouts, over 1,000 trials
name: failover
about: The leader crashes at a random moment between two heartbeats.
protocols: [raft, multipaxos, curp]
repeats: 1000
warmup: 0s
duration: 3s
cluster: {replicas: 5}
network: {rtt: 10ms, jitter: 1ms}
clients: {count: 1, rate: 10}
faults:
  - {at: 100ms, spread: 100ms, crash: leader}
charts:
  - {kind: cdf, y: failover_ms}

studies:
  - {name: failover-150-160, timing: {election_min: 150ms, election_max: 160ms}}
  - {name: failover-150-300, timing: {election_min: 150ms, election_max: 300ms}}
  - {name: failover-300-600, timing: {election_min: 300ms, election_max: 600ms}}

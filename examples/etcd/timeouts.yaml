# Which election timeouts suit these regions? See docs/etcd.md.
protocols: [{name: like-etcd, use: raft, election_ticks: true}]
cluster: {replicas: [us-east-1, eu-west-1, ap-northeast-1]}
network: {matrix: five-regions, loss: 0.1%}
timing: {heartbeat: 50ms}
sweep: {timing.election_min: [250ms, 500ms, 1s, 2s]}
cases:
  - {name: healthy}
  - {name: leader crash, faults: [{at: 2s, spread: 100ms, crash: leader}]}
clients: {count: 6, rate: 100}
repeats: 20
duration: 10s
charts: [{kind: table, y: leader_changes}, {kind: table, y: longest_write_stall_ms}]

# Write latency at each site, for a near and a far leader. See docs/etcd.md.
protocols: [{name: like-etcd, use: raft, election_ticks: true}]
cluster: {replicas: [us-east-1, eu-west-1, ap-northeast-1]}
network: {matrix: five-regions}
timing: {election_min: 1s, heartbeat: 100ms}
sweep: {cluster.leader: [us-east-1, ap-northeast-1]}
clients: {count: 6, rate: 100}
repeats: 1
duration: 5s
charts: [{kind: sites, y: p50_ms}]

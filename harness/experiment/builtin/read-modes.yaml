# What each read mode costs, and what the weak ones give up
name: read-modes
about: Raft under each way of serving reads.
protocols:
  - {name: log, use: raft, read_mode: log}
  - {name: index, use: raft, read_mode: index}
  - {name: lease, use: raft, read_mode: lease}
  - {name: follower, use: raft, read_mode: follower}
  - {name: local, use: raft, read_mode: local}

studies:
  - name: read-cost
    about: Only reads, from clients in five regions.
    cluster: {replicas: [us-east-1, us-west-2, eu-west-1, ap-northeast-1, sa-east-1]}
    network: {matrix: five-regions}
    clients: {count: 20, rate: 200}
    workload: {reads: 100%}
    charts:
      - {y: rtts_mean}
      - {kind: sites}

  - name: stale-reads
    about: >-
      The leader is cut off from the other servers and from half of the clients, who write through its successor.
      Local reads go stale. So do leases, once the leader's clock is far outside max_drift.
    warmup: 100ms
    duration: 2s
    repeats: 5
    network: {jitter: 100us}
    clients: {count: 4, rate: 2000}
    workload: {reads: 80%, keys: 4}
    cases:
      - name: clock within the bound
        faults:
          - {at: 0s, clock: n1, rate: 0.95}
          - {at: 500ms, partition: [[n1], [n2, n3, c1, c2]], for: 1s}
          - {at: 500ms, cut: [[n2, n3], [c3, c4]], for: 1s}
      - name: clock at a tenth
        faults:
          - {at: 500ms, clock: n1, rate: 0.1}
          - {at: 500ms, partition: [[n1], [n2, n3, c1, c2]], for: 1s}
          - {at: 500ms, cut: [[n2, n3], [c3, c4]], for: 1s}
    charts:
      - {kind: table, y: longest_write_stall_ms}

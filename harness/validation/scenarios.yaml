# The scenarios of `quorumlab validate`, for both runtimes
name: validation
protocols: [raft, multipaxos, curp, twophase]
repeats: 3
clients: {per_host: 0}

studies:
  - name: load
    about: A closed loop on three replicas, from one client to saturation.
    warmup: 300ms
    duration: 700ms
    sweep:
      clients.count: [1, 16, 256, 2048]
    charts:
      - {y: throughput, log: true}
      - {y: p50_ms, log: true}
      - {y: p99_ms, log: true}
      - {y: p999_ms, log: true}

  - name: wan
    about: An open loop with one replica and some clients in each of five regions.
    repeats: 2
    warmup: 100ms
    duration: 1s
    cluster: {replicas: [us-east-1, us-west-2, eu-west-1, ap-northeast-1, sa-east-1]}
    network: {matrix: five-regions}
    clients: {count: 20, rate: 500}
    workload: {conflict: 2%}
    charts:
      - {kind: tail}

  - name: leader-crash
    about: An open loop while the leader crashes, and later restarts from its disk.
    warmup: 100ms
    duration: 1200ms
    clients: {count: 16, rate: 1000}
    faults:
      - {at: 100ms, crash: leader, for: 300ms}
    charts:
      - {kind: tail}

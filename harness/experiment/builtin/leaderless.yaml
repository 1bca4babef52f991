# Leaderless protocols beside Raft and CURP: sites, conflicts, skew, load and a replica crash
name: leaderless
about: >-
  Every region has a replica and clients, which is the case that leaderless protocols are designed for.
  EPaxos answers after execution, and does not prune its dependency graph.
protocols: [raft, multipaxos, curp, twophase, epaxos, swiftpaxos, mencius]
repeats: 3
warmup: 1s
duration: 5s
cluster: {replicas: [us-east-1, us-west-2, eu-west-1, ap-northeast-1, sa-east-1]}
network: {matrix: five-regions, jitter: 100us}

studies:
  - name: sites
    about: Latency at each site, when 2% of the writes go to one hot key.
    clients: {count: 20, rate: 400}
    workload: {conflict: 2%}
    charts:
      - {kind: sites}
      - {kind: tail}

  - name: conflict-rate
    about: A share of the writes goes to one hot key. With ten closed-loop clients at each site, no backlog can grow.
    clients: {count: 50}
    sweep:
      workload.conflict: [0%, 2%, 10%, 25%, 50%, 100%]
    charts:
      - {y: mean_ms}
      - {y: p99_ms}
      - {y: fast_path}
      - {y: commit_ms}
      - {y: execute_ms}

  - name: zipf
    about: Half reads and half writes, over a million keys.
    clients: {count: 250}
    workload: {keys: 1000000, distribution: zipf, reads: 50%}
    sweep:
      workload.skew: [0.5, 0.7, 0.9, 0.99]
    charts:
      - {y: p50_ms}
      - {y: p99_ms}

  - name: leader-bandwidth
    about: >-
      Five replicas in one data center, with 1 kB values and 1 Gbit/s links.
      A leader sends every value four times, and a leaderless replica a fifth of them.
    warmup: 20ms
    duration: 100ms
    cluster: {replicas: 5}
    network: {rtt: 1ms, bandwidth: 1Gbit/s}
    clients: {count: 100, per_host: 5}
    workload: {conflict: 0%, value_size: 1000}
    sweep:
      clients.rate: [10000, 20000, 40000, 80000, 120000]
    charts:
      - {x: throughput, y: p99_ms, log: true}
      - {y: max_server_cpu}

  - name: replica-crash
    about: The replica in us-east-1, which leads if any does, crashes and later restarts from its disk.
    duration: 16s
    clients: {count: 20, rate: 400}
    workload: {conflict: 2%}
    faults:
      - {at: 2s, crash: leader, for: 8s}
    charts:
      - {kind: timeline, y: throughput}
      - {kind: timeline, y: p99_ms, log: true}

# Two-phase commit across shards: a coordinator's crash, contention and cross-shard share
name: transactions
about: The textbook protocol, and the same code over replicated groups.
protocols:
  - {name: textbook, use: transactions, over: unreplicated, shards: 4}
  - {name: over-raft, use: transactions, over: raft, shards: 4}
  - {name: over-multipaxos, use: transactions, over: multipaxos, shards: 4}
warmup: 200ms
network: {jitter: 100us}

studies:
  - name: coordinator-crash
    about: >-
      The coordinator crashes as a vote reaches it, before its decision is on disk, and restarts 2 s later.
      Prepared participants keep their locks until somebody can tell them the outcome.
    duration: 4s
    clients: {count: 16, rate: 500}
    workload: {bank: {accounts: 200}, reads: 0%}
    faults:
      - {at: 1s, crash: leader, when: receives Voted, for: 2s}
    charts:
      - {kind: timeline, y: throughput}
      - {kind: timeline, y: in_doubt}

  - name: contention
    about: Each transaction touches four keys. Fewer keys in all mean more waiting, and more wounds.
    duration: 1s
    clients: {count: 32}
    workload: {transactions: {size: 4}, reads: 50%}
    sweep:
      workload.keys: [16, 64, 256, 1024, 100000]
    charts:
      - {y: throughput}
      - {y: abort_rate}
      - {y: lock_hold_ms}

  - name: cross-shard
    about: A transaction on one shard commits in one phase, with no coordinator.
    duration: 1s
    clients: {count: 32}
    workload: {transactions: {size: 4}, reads: 50%, keys: 1024}
    sweep:
      workload.transactions.cross_shard: [0%, 10%, 50%, 100%]
    charts:
      - {y: throughput}
      - {y: abort_rate}
      - {y: rtts_mean}

# Peak throughput and the leader's load at 3, 5 and 9 replicas
name: scaling
about: The peak is the highest open-loop rate whose p99 is within 25 ms, found by search.
protocols: [raft, multipaxos, curp, twophase]
repeats: 3
warmup: 20ms
duration: 200ms
network: {jitter: 100us}
clients: {count: 1000}
workload: {conflict: 2%}
sweep:
  cluster.replicas: [3, 5, 9]

studies:
  - name: cluster-size
    about: The highest open-loop rate whose p99 is within 25 ms, with a host for each client.
    clients: {peak_p99: 25ms}
    charts:
      - {y: throughput}
      - {kind: table, y: throughput}

  - name: leader-load
    about: The leader's work at one rate for all.
    clients: {rate: 10000}
    charts:
      - {y: leader_messages_per_op}
      - {y: leader_cpu}

# How far the comparisons of latency and throughput depend on each parameter of the model
name: sensitivity
about: Each study is repeated with one parameter of the simulator's model changed at a time.
protocols: [raft, multipaxos, curp, twophase]
warmup: 20ms
network: {jitter: 100us}
workload: {conflict: 0%}
sensitivity: true

studies:
  - name: light-load
    about: The load of the default comparison's first study, without conflicts.
    duration: 300ms
    clients: {count: 16}
    charts:
      - {y: p50_ms}
      - {y: p99_ms}

  - name: full-load
    about: A closed loop with enough clients to saturate the leader.
    repeats: 1
    warmup: 40ms
    duration: 100ms
    clients: {count: 1024}
    charts:
      - {y: throughput}

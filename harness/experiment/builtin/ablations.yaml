# What batching, pipelining, fsync and the size of values are worth
name: ablations
about: One setting at a time, the same for every protocol.
protocols: [raft, multipaxos, curp, twophase]
warmup: 30ms
duration: 200ms
network: {jitter: 100us}
clients: {count: 128}
workload: {conflict: 2%}
charts:
  - {y: throughput}
  - {y: p50_ms}

studies:
  - name: batching
    about: >-
      The most entries in one message, with one message outstanding. (With pipelining, small messages share a frame
      and an fsync anyway.) The admission limit keeps CURP from running ahead of a log that cannot keep up.
    warmup: 400ms
    options: {pipelining: false, admit_entries: 256}
    sweep:
      options.batch_size: [1, 4, 16, 64, 1024]
  - name: pipelining
    about: Without it, a leader sends a batch only once the last one is acknowledged.
    sweep:
      options.pipelining: [false, true]
  - name: fsync
    sweep:
      disk.fsync: [20us, 200us, 1ms, 5ms]
  - name: value-size
    sweep:
      workload.value_size: [16, 256, 4096, 65536]

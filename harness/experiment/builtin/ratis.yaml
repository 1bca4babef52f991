# Apache Ratis's default settings against a tuned file
name: ratis
about: >-
  Our Raft under the settings of two Ratis files. It shows what the settings do to the protocol,
  and is no measurement of Ratis itself. ratis-no-wait is the default file without the log appender's wait.
protocols:
  - {name: ratis-default, use: raft, ratis: ratis-default.properties}
  - {name: ratis-no-wait, use: raft, ratis: ratis-default.properties, batch_interval: 0s}
  - {name: ratis-tuned, use: raft, ratis: ratis-tuned.properties}
  - raft
warmup: 100ms
duration: 300ms
network: {jitter: 100us}
clients: {count: 256}
sweep:
  clients.rate: [1000, 10000, 40000]
charts:
  - {y: p50_ms, log: true}
  - {kind: table, y: p50_ms}
  - {y: p99_ms, log: true}
  - {y: fsyncs_per_op, log: true}

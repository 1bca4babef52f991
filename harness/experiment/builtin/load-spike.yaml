# A load spike and the recovery from it, with and without client retries
name: load-spike
about: >-
  The offered load exceeds the leader's capacity for half a second, and then returns to its earlier level.
  If the backlog clears later with retries than without, the retries prolong the overload.
protocols: [raft, multipaxos, curp]
repeats: 2
warmup: 200ms
duration: 5s
# A slow server, so that a few thousand operations a second saturate it.
machine: {cores: 1}
cpu: {batch: 20us, frame: 40us, message: 20us, kilobyte: 5us, command: 20us}
clients: {count: 500, rate: 3000}
workload: {conflict: 2%}
phases:
  - {at: 1s, clients.rate: 15000}
  - {at: 1500ms, clients.rate: 3000}
  - {at: 4s} # the same load, measured apart from the recovery
cases:
  - {name: with retries, options: {client_timeout: 150ms}}
  - {name: without retries, options: {client_timeout: 1h}}
charts:
  - {kind: timeline, y: throughput}
  - {kind: timeline, y: p99_ms, log: true}

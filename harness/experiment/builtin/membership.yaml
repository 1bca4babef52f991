# Growing from three replicas to five, replacing them all, and handing over the lead
name: membership
about: Changes of the members and of the leader under load.
protocols: [raft, multipaxos, curp, curp-multipaxos]
warmup: 200ms
duration: 3s
network: {jitter: 100us}
clients: {count: 16, rate: 4000}
workload: {reads: 50%, keys: 10000}
charts:
  - {kind: timeline, y: throughput}
  - {kind: timeline, y: p99_ms, log: true}

studies:
  - name: grow-and-replace
    about: New members catch up as learners first. A leader that is removed hands over.
    faults:
      - {at: 25%, members: [n1, n2, n3, n4, n5]}
      - {at: 60%, members: [n6, n7, n8, n9, n10]}

  - name: transfer-and-wipe
    about: The lead is handed to n3. Then n2 loses its disk, and rejoins as a new member.
    faults:
      - {at: 25%, transfer: n3}
      - {at: 60%, wipe: n2}

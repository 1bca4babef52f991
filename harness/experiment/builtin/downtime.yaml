# A table of downtime, fault against protocol, with three partial partitions
name: downtime
about: >-
  Each fault lasts for the last 4 s of the run, so a stall of 4,000 ms never ended. The plain variants have neither
  pre-vote nor check-quorum. The three partial partitions are those of Omni-Paxos (Ng, Haridi and Carbone, EuroSys 2023).
  Its Table 1 has plain Raft churning when chained. Here that stops after one change: the cut-off follower's log is stale,
  so the server in the middle wins, and it reaches everyone.
protocols:
  - raft
  - {name: plain-raft, use: raft, pre_vote: false, check_quorum: false}
  - multipaxos
  - {name: plain-multipaxos, use: multipaxos, pre_vote: false, check_quorum: false}
  - curp
  - twophase
repeats: 10
warmup: 100ms
duration: 4500ms
cluster: {replicas: 5}
network: {jitter: 100us}
clients: {count: 4, rate: 400}
cases:
  - {name: leader crashes, faults: [{at: 500ms, crash: leader}]}
  - {name: follower crashes, faults: [{at: 500ms, crash: follower}]}
  - {name: leader pauses, faults: [{at: 500ms, pause: leader}]}
  - {name: leader is isolated, faults: [{at: 500ms, isolate: leader}]}
  - {name: all restart, faults: [{at: 500ms, crash: all, for: 100ms}]}
  # One link between the leader and a follower is cut.
  - {name: chained, cluster: {replicas: 3}, faults: [{at: 500ms, cut: [n1, n2]}]}
  # The servers are linked only through n3.
  - {name: quorum loss, faults: [{at: 500ms, partition: [[n1], [n2], [n4], [n5]]}]}
  # The same, but the leader is isolated and n3 has missed its last entries.
  - name: constrained election
    faults:
      - {at: 450ms, cut: [n1, n3]}
      - {at: 500ms, isolate: n1}
      - {at: 500ms, partition: [[n2], [n4], [n5]]}
charts:
  - {kind: table, y: longest_write_stall_ms}
  - {kind: table, y: leader_changes}

# Ongaro's figures for Raft's elections, reproduced
name: elections
about: Raft with neither pre-vote nor check-quorum, and no cost for CPU or disk.
protocols:
  - {use: raft, pre_vote: false, check_quorum: false, resend_after: 1min}
warmup: 0s
cluster: {replicas: 5}
cpu: free
disk: {fsync: 0s}
clients: {count: 1, operations: 1}
charts:
  - {kind: cdf, y: election_ms}

studies:
  - name: wan-elections
    about: Chapter 9 of the dissertation. One-way delays are 30 to 40 ms, and the survivors' timers all start together.
    repeats: 10000
    duration: 5s
    network: {rtt: 60ms, jitter: 10ms}
    timing: {election_min: 300ms, election_max: 600ms}
    cases:
      - {name: one down, faults: [{at: 300ms, crash: n1}, {at: 300ms, crash: all, for: 1us}]}
      - {name: two down, faults: [{at: 300ms, crash: [n1, n2]}, {at: 300ms, crash: all, for: 1us}]}
    published:
      - {source: "Ongaro, chapter 9", protocol: raft, y: election_ms, values: [475, 650]}

  - name: figure-16
    about: >-
      Figure 16 of the Raft paper, on a LAN with slow disks. The survivors' logs all differ in length, so two of them
      cannot win, and the leader crashes at a random point between heartbeats. With 150 to 150 ms the paper reports over 10 s.
      The fsync time is fitted to the median at 150 to 155 ms. It makes a write take 6 ms, where the paper states a broadcast
      time of about 15 ms. An fsync of 7.4 ms matches that time, and makes the median about five times the paper's.
    repeats: 1000
    duration: 5s
    network: {rtt: 200us}
    disk: {fsync: 2900us}
    clients: {count: 3, operations: 1}
    # Three writes arrive 1 ms apart. n5 misses all of them, n4 two and n3 one.
    faults: &differentLogs
      - {at: 0s, slow: c2, by: 1ms, for: 1ms}
      - {at: 0s, slow: c3, by: 2ms, for: 1ms}
      - {at: 0s, cut: [n1, n5], for: 2500us}
      - {at: 500us, cut: [n1, n4], for: 2ms}
      - {at: 1500us, cut: [n1, n3], for: 1ms}
      - {at: 100ms, spread: 150ms, crash: leader}
    cases:
      - {name: 150-150ms, timing: {election_min: 150ms, election_max: 150ms, heartbeat: 75ms}, duration: 10s}
      - {name: 150-155ms, timing: {election_min: 150ms, election_max: 155ms, heartbeat: 75ms}}
      - {name: 150-200ms, timing: {election_min: 150ms, election_max: 200ms, heartbeat: 75ms}, duration: 2s}
      - {name: 12-24ms, timing: {election_min: 12ms, election_max: 24ms, heartbeat: 6ms}, duration: 700ms}
    charts:
      - {kind: cdf, y: election_ms, log: true}
    published:
      - {source: "Raft paper, Figure 16", protocol: raft, y: election_ms, at: 150-155ms, over: median, values: [287],
         fitted: true, note: "The fsync time is fitted to this value."}
      - {source: "Raft paper, Figure 16", protocol: raft, y: election_ms, at: 150-200ms, over: max, values: [513]}
      - {source: "Raft paper, Figure 16", protocol: raft, y: election_ms, at: 12-24ms, values: [35]}

  - name: split-votes
    about: >-
      Timeouts of 150 to 155 ms again. A vote splits if a second server times out before the first one's request reaches it,
      and a candidate sends that request only after its own fsync.
    repeats: 300
    duration: 12s
    network: {rtt: 200us}
    clients: {count: 3, operations: 1}
    timing: {election_min: 150ms, election_max: 155ms, heartbeat: 75ms}
    faults: *differentLogs
    sweep:
      disk.fsync: [500us, 1ms, 2ms, 3ms, 4ms]
    charts:
      - {kind: cdf, y: election_ms, log: true}

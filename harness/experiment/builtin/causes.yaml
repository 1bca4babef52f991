# The explanations of the findings, each tested by removing its cause
name: causes
about: In each study the first case shows a gap, and the others remove or enlarge a supposed cause of it.
protocols: [raft, curp, twophase]
warmup: 20ms
network: {jitter: 100us}
workload: {conflict: 0%}

studies:
  - name: cause-fsync
    about: >-
      2PC waits for two fsyncs in turn, and CURP's fast path for every replica's disk.
      curp-on-request sends the committed result only when a client asks, as in the CURP paper.
    protocols: [raft, curp, {name: curp-on-request, use: curp, commit_reply: on_request}, twophase]
    duration: 1s
    clients: {count: 16}
    cases:
      - {name: default disk}
      - {name: constant fsync, disk: {fsync: 155us}}
      - {name: no fsync, disk: {durable: false}}
      - {name: 1% of fsyncs stall, disk: {fsync: {p50: 155us, p99: 290us, p999: 8ms}}}
    charts:
      - {kind: table, y: p50_ms}
      - {kind: table, y: p99_ms}

  - name: cause-frames
    about: A saturated leader with one core spends its time on the frames to and from each client's host.
    warmup: 60ms
    duration: 100ms
    machine: {cores: 1}
    clients: {count: 1024}
    cases:
      - {name: default costs}
      - {name: free messages and commands, cpu: {message: 0s, entry: 0s, kilobyte: 0s, command: 0s}}
      - {name: free frames, cpu: {frame: 0s}}
    charts:
      - {kind: table, y: throughput}

  - name: cause-distance
    about: CURP's fast quorum is four replicas of five, and the fourth nearest region is far away.
    protocols: [raft, curp]
    warmup: 1s
    duration: 5s
    cluster: {replicas: [us-east-1, us-west-2, eu-west-1, ap-northeast-1, sa-east-1]}
    clients: {count: 20, rate: 200}
    cases:
      - {name: five regions, network: {matrix: five-regions}}
      - name: all 72 ms apart
        network:
          matrix: |
            site,us-east-1,us-west-2,eu-west-1,ap-northeast-1,sa-east-1
            us-east-1,0.2,72,72,72,72
            us-west-2,,0.2,72,72,72
            eu-west-1,,,0.2,72,72
            ap-northeast-1,,,,0.2,72
            sa-east-1,,,,,0.2
    charts:
      - {kind: table, y: p50_ms}

  - name: cause-loss
    about: With no later packet to reveal a loss, TCP waits for its minimum retransmission timeout.
    protocols: [raft, curp]
    duration: 3s
    network: {loss: 0.2%}
    disk: {fsync: 155us}
    clients: {count: 1000, rate: 4000}
    cases:
      - {name: "1,000 idle connections"}
      - {name: no minimum RTO, network: {min_rto: 0s}}
      - {name: 8 busy connections, clients: {count: 8}}
      - {name: no loss, network: {loss: 0%}}
    charts:
      - {kind: table, y: p999_ms}

  - name: cause-stall
    about: After a crash of the leader, Raft and CURP wait for an election timeout, and 2PC for the restart.
    repeats: 10
    duration: 1600ms
    clients: {count: 8, rate: 1000}
    faults:
      - {at: 200ms, crash: leader, for: 1s}
    cases:
      - {name: default timeouts}
      - {name: a third of the timeouts, timing: {election_min: 50ms, election_max: 100ms}}
      - {name: the new leader notifies clients, options: {notify_clients: true}}
      - {name: restart after 400 ms, faults: [{at: 200ms, crash: leader, for: 400ms}]}
    charts:
      - {kind: table, y: longest_write_stall_ms}

  - name: cause-bandwidth
    about: A leader sends each 1 kB value to four followers, where EPaxos spreads that over five replicas.
    protocols: [raft, epaxos]
    warmup: 50ms
    duration: 100ms
    cluster: {replicas: 5}
    clients: {count: 400, per_host: 20}
    workload: {value_size: 1000}
    cases:
      - {name: 1 Gbit/s, network: {bandwidth: 1Gbit/s}}
      - {name: unlimited, network: {bandwidth: unlimited}}
    charts:
      - {kind: table, y: throughput}

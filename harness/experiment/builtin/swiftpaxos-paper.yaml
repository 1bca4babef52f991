# The mean latencies of the SwiftPaxos paper (NSDI 2024, section 5.1), reproduced
name: swiftpaxos-paper
about: >-
  Five replicas and ten client regions on AWS, with the RTTs of the paper's appendix C, 1 kB commands and no disk.
  The paper averages over the sites, so here each site offers the same rate, in all that of 1,000 closed-loop clients of Mencius.
repeats: 1
warmup: 1s
duration: 5s
cluster: {replicas: [us-west-1, ap-south-1, ap-northeast-1, eu-west-3, af-south-1], leader: us-west-1}
network:
  matrix: |
    site,ap-south-1,ap-northeast-1,eu-west-3,us-west-1,af-south-1
    ap-south-1,0.2,128,108,231,164
    ap-northeast-1,128,0.2,217,110,359
    eu-west-3,108,217,0.2,143,152
    us-west-1,231,110,143,0.2,292
    af-south-1,164,359,152,292,0.2
    ap-east-1,91,54,201,156,254
    ap-southeast-2,152,111,281,140,414
    ca-central-1,191,146,86,81,228
    eu-west-1,125,203,20,130,163
    sa-east-1,301,259,197,175,344
    us-east-1,190,147,84,64,232
    us-east-2,201,136,93,55,242
    us-west-2,221,99,135,24,277
disk: {durable: false}
timing: {election_min: 1500ms, election_max: 3s}
clients:
  count: 100
  rate: 3000
  sites: [ap-east-1, ap-northeast-1, ap-southeast-2, eu-west-1, ca-central-1, sa-east-1, us-east-1, us-east-2, us-west-1, us-west-2]
charts:
  - {kind: sites, y: mean_ms}

studies:
  - name: swiftpaxos-no-conflicts
    protocols: [multipaxos, curp, {name: swiftpaxos, use: swiftpaxos, fast_quorum: [n1, n2, n3]}, mencius]
    workload: {conflict: 0%, value_size: 1000}
    published:
      - {source: "SwiftPaxos paper, Paxos", protocol: multipaxos, y: mean_ms, values: [239]}
      - {source: "SwiftPaxos paper, CURP+", protocol: curp, y: mean_ms, values: [203]}
      - {source: "SwiftPaxos paper", protocol: swiftpaxos, y: mean_ms, values: [170]}
      - source: "SwiftPaxos paper, Mencius"
        protocol: mencius
        y: mean_ms
        values: [360]
        note: The paper's clients run in a closed loop. The cause of the gap has not been established.

  - name: swiftpaxos-all-conflicts
    protocols: [{name: swiftpaxos, use: swiftpaxos, fast_quorum: [n1, n2, n3]}]
    workload: {conflict: 100%, value_size: 1000}
    published:
      - {source: "SwiftPaxos paper", protocol: swiftpaxos, y: mean_ms, values: [201]}

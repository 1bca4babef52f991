# The four protocols side by side: conflicts, peak throughput, the tail, regions and a leader crash
name: default
about: >-
  Raft, Multi-Paxos, CURP and two-phase commit (2PC) under the same workloads and faults. CURP and 2PC wait for every
  replica, so their p99 rises on disks that stall, which these do not; the experiment causes shows by how much.

# These keys hold for every study, unless the study sets them again.
protocols: [raft, multipaxos, curp, twophase]
repeats: 3
cluster: {replicas: 3}
network: {rtt: 1ms, jitter: 100us}

studies:
  - name: conflicts
    about: >-
      A share of the writes goes to one hot key, and the rest to keys that nobody else uses.
      The load is light, so these are the latencies of the algorithms and not of queues.
    warmup: 20ms
    duration: 300ms
    clients: {count: 16}
    sweep:
      workload.conflict: [0%, 5%, 25%, 50%, 75%, 100%]
    charts:
      - {y: p50_ms}
      - {y: mean_ms}
      - {y: p99_ms}
      - {y: rtts_mean}
      - {y: fast_path}
      - {kind: paths}
    sensitivity:
      protocols: [raft, curp]
      repeats: 1
      duration: 150ms
      sweep: {workload.conflict: [0%]}
      charts: [{y: p50_ms}]

  - name: peak
    about: >-
      The highest open-loop rate whose p99 is within 10 ms, found by search. Each client has a host of its own, so the
      leader's frames to and from clients are the limit. One core keeps the runs affordable, and a constant fsync keeps
      one slow write from deciding a search. The experiment scaling has the default hardware.
    warmup: 20ms
    duration: 250ms
    machine: {cores: 1}
    disk: {fsync: 155us}
    clients: {count: 256, peak_p99: 10ms}
    sweep:
      workload.conflict: [0%, 50%]
    charts:
      - {y: throughput}
    # A saturated closed loop needs no search.
    sensitivity:
      protocols: [raft, curp]
      repeats: 1
      warmup: 30ms
      duration: 60ms
      clients: {count: 512, peak_p99: }
      sweep: {workload.conflict: [0%]}

  - name: tail
    about: >-
      A lost packet stalls its connection until TCP sends it again.
      The fsync time is constant, so this tail is the network's.
    disk: {fsync: 155us}
    warmup: 100ms
    duration: 2s
    network: {loss: 0.2%}
    clients: {count: 8, rate: 5000}
    workload: {conflict: 2%}
    charts:
      - {kind: tail}
      - {kind: split}

  - name: regions
    about: One replica and some clients in each of five AWS regions.
    warmup: 1s
    duration: 5s
    cluster: {replicas: [us-east-1, us-west-2, eu-west-1, ap-northeast-1, sa-east-1]}
    network: {matrix: five-regions}
    clients: {count: 20, rate: 200}
    workload: {conflict: 2%}
    charts:
      - {kind: sites}

  - name: leader-crash
    about: The leader crashes, and restarts from its disk a second later. 2PC has no other coordinator.
    warmup: 100ms
    duration: 2s
    repeats: 10 # an election's length is random, so three would rank the protocols by luck
    clients: {count: 8, rate: 1000}
    workload: {conflict: 2%}
    faults:
      - {at: 400ms, crash: leader, for: 1s}
    charts:
      - {kind: timeline, y: throughput}
      - {kind: timeline, y: p99_ms, log: true}

  - name: load
    about: An open loop offers more and more writes to the hosts of the study peak, until the leader's CPU is the limit.
    warmup: 20ms
    duration: 250ms
    machine: {cores: 1}
    disk: {fsync: 155us}
    clients: {count: 256}
    workload: {conflict: 2%}
    sweep:
      clients.rate: [5000, 20000, 30000, 40000]
    charts:
      - {x: throughput, y: p50_ms, log: true}
      - {x: throughput, y: p99_ms, log: true}

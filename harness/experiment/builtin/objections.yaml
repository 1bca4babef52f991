# Four objections to CURP, each with its experiment and a conclusion from the data
name: objections
about: The objections are those of Murat Demirbas's review of the CURP paper.
network: {jitter: 100us}
disk: {fsync: 155us} # constant, so that each study has one cause of delay

studies:
  - name: distant-clients
    about: Multi-Paxos costs one far round trip and one near one. The replicas are 2 ms apart, and the clients move away.
    protocols: [multipaxos, curp-multipaxos]
    duration: 5s
    network:
      matrix: |
        site,replicas,2ms,10ms,50ms,200ms
        replicas,2,2,10,50,200
        2ms,,0,0,0,0
        10ms,,,0,0,0
        50ms,,,,0,0
        200ms,,,,,0
    cluster: {replicas: [replicas, replicas, replicas]}
    clients: {count: 8, rate: 200}
    workload: {conflict: 0%}
    sweep:
      clients.sites: [2ms, 10ms, 50ms, 200ms]
    claim: {says: With distant clients CURP gains little, y: p50_ms, of: curp-multipaxos, against: multipaxos, at_least: 0.9}
    charts:
      - {y: p50_ms, relative: multipaxos}

  - name: saturation
    about: A closed loop, from few clients to many.
    protocols: [multipaxos, curp-multipaxos]
    warmup: 50ms
    duration: 150ms
    sweep:
      workload.conflict: [0%, 50%]
      clients.count: [8, 64, 256, 1024]
    claim: {says: Multi-Paxos equals or beats CURP's throughput, y: throughput, of: multipaxos, against: curp-multipaxos, at_least: 0.98}
    charts:
      - {y: throughput}

  - name: slow-witness
    about: One witness has 5 ms added to each of its messages. Multi-Paxos has a slow follower in its place.
    protocols:
      - multipaxos
      - curp-multipaxos
      - {use: curp-primarybackup, witnesses_apart: true}
    warmup: 100ms
    duration: 1s
    clients: {count: 16, rate: 2000}
    workload: {conflict: 0%}
    faults:
      - {at: 0s, slow: witness, by: 5ms}
    sweep:
      cluster.replicas: [3, 5]
    claim:
      - {says: One straggler sets the tail of CURP over primary-backup, y: p99_ms, of: curp-primarybackup, against: multipaxos, at_least: 1.5}
      - {says: One straggler sets the tail of CURP over consensus, y: p99_ms, of: curp-multipaxos, against: multipaxos, at_least: 1.5}
    charts:
      - {y: p99_ms}

  - name: late-collection
    about: The leader tells the witnesses ever later what they may drop.
    protocols:
      - {name: prompt, use: curp-primarybackup, gc_delay: 0s}
      - {name: late, use: curp-primarybackup}
    warmup: 300ms
    duration: 500ms
    clients: {count: 64, rate: 20000}
    workload: {keys: 100000, distribution: zipf, skew: 0.7}
    sweep:
      options.gc_delay: [1ms, 10ms, 100ms, 300ms]
    claim: {says: CURP depends on prompt garbage collection, y: fast_path, of: late, against: prompt, at_most: 0.9}
    charts:
      - {y: fast_path}

  - name: false-alarms
    about: One witness pauses, for less or more than its lease of 150 ms. Multi-Paxos has a paused follower in its place.
    protocols:
      - multipaxos
      - {use: curp-primarybackup, witnesses_apart: true}
    warmup: 100ms
    duration: 1500ms
    clients: {count: 16, rate: 4000}
    workload: {conflict: 0%}
    faults:
      - {at: 200ms, spread: 50ms, pause: witness, for: 50ms}
    sweep:
      faults.0.for: [50ms, 200ms, 1s]
    claim: {says: A false alarm stalls CURP, y: longest_stall_ms, of: curp-primarybackup, against: multipaxos, at_least: 2}
    charts:
      - {y: longest_stall_ms}

# The CURP paper's RAMCloud results, with costs that add up to its unreplicated latency
name: curp-paper
about: >-
  100-byte writes with f = 3, in memory (Park and Ousterhout, NSDI 2019). A RAMCloud server pays for each RPC on one
  dispatch core, and executes on others. The RTT, the frame cost and the command cost add up to the paper's 6.1 us for an
  unreplicated write. That one value does not fix their split, which we chose knowing the other values, so those are not
  independent predictions.
protocols:
  - unreplicated
  - {name: curp, use: curp-primarybackup, witnesses_apart: true}
  - async
  # RAMCloud's own replication: each write goes to the backups by itself.
  - {name: synchronous, use: primarybackup, batch_size: 1, overlap_syncs: true}
  - {name: synchronous-batched, use: primarybackup}
warmup: 2ms
duration: 20ms
cluster: {replicas: 4}
network: {rtt: 3us, bandwidth: unlimited}
disk: {durable: false}
# One core sends and receives, a frame for each message, and one executes. The cores overlap
# only if a batch holds fewer requests than there are clients; 4 to 16 frames agree within 3%.
machine: {cores: 2, frame_bytes: 1, batch_frames: 8}
cpu: {batch: 0s, frame: 500ns, message: 0s, kilobyte: 0s, command: 1100ns}
workload: {keys: 1000000, value_size: 100}

studies:
  - name: ramcloud-latency
    clients: {count: 1}
    charts:
      - {y: p50_ms}
      - {kind: split}
    published:
      - {source: CURP paper, protocol: unreplicated, y: p50_ms, values: [0.0061], fitted: true}
      - {source: CURP paper, protocol: curp, y: p50_ms, values: [0.0071],
         note: "With frames of 300 to 600 ns and the same 6.1 us in all, CURP takes 6.1 to 7.8 us."}
      - {source: CURP paper, protocol: synchronous, y: p50_ms, values: [0.014]}

  - name: ramcloud-throughput
    clients: {count: 30}
    charts:
      - {y: throughput}
    published:
      - source: CURP paper
        protocol: curp
        y: throughput
        relative: synchronous
        values: [3.8]
        note: >-
          The ratio depends on how an unreplicated write's cost divides between RPCs and execution, which one latency
          cannot fix: frames of 300 to 600 ns give 2.2 to 3.6. The claim above compares CURP with a synchronous master that
          batches too, and fails with frames of 600 ns.
      - {source: CURP paper, protocol: curp, y: throughput, relative: async, values: [0.9]}
    claim:
      - {says: CURP keeps twice the throughput of a baseline that batches too, y: throughput, of: curp, against: synchronous-batched, at_least: 2}

  - name: ramcloud-skew
    about: >-
      YCSB-A on a million keys. In the paper, CURP's gain shrinks from skew 0.8 and is nearly gone at 0.99.
      Here the fast path shrinks from the same skew but throughput holds, because a conflicting operation waits in a queue
      and takes no CPU meanwhile.
    clients: {count: 30}
    read_mode: lease
    workload: {reads: 50%, distribution: zipf}
    sweep:
      workload.skew: [0.5, 0.7, 0.8, 0.9, 0.99]
    charts:
      - {y: throughput}
      - {y: fast_path}

  - name: witness-collisions
    about: How many records a direct-mapped witness of 4,096 slots holds when it first has no room.
    protocols: [{use: curp-primarybackup, witness_ways: 1, gc_delay: 1s}]
    repeats: 1000
    warmup: 0s
    cluster: {replicas: 2}
    clients: {count: 1, operations: 400}
    workload: {keys: 4000000000}
    charts:
      - {kind: cdf, y: first_collision_records}
    published:
      - {source: CURP paper, protocol: curp-primarybackup, y: first_collision_records, values: [80]}

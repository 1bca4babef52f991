# CURP over primary-backup: lost writes, reads from backups, and the cost of a false alarm
name: primary-backup
about: CURP as its paper has it, beside that paper's two baselines.
warmup: 200ms
network: {jitter: 100us}

studies:
  - name: master-crash
    about: The master crashes under load. An asynchronous master has answered writes that no backup got.
    protocols: [async, primarybackup, curp-primarybackup]
    duration: 1500ms
    clients: {count: 16, rate: 20000}
    workload: {reads: 50%, keys: 1000}
    faults:
      - {at: 30%, crash: leader, for: 40%}
    charts:
      - {kind: timeline, y: throughput}
      - {kind: timeline, y: witness_records}

  - name: backup-reads
    about: A client asks a nearby witness and then a nearby backup, and goes to the master only on a conflict.
    protocols:
      - {name: at the master, use: curp-primarybackup}
      - {name: at a backup, use: curp-primarybackup, read_mode: follower}
    warmup: 2s
    cluster: {replicas: [us-east-1, us-west-2, eu-west-1]}
    network: {matrix: five-regions}
    clients: {count: 12, rate: 200}
    workload: {reads: 90%}
    charts:
      - {kind: sites}

  - name: false-alarm
    about: >-
      A witness pauses for longer than its lease. Every update waits for it until the manager has replaced it,
      and the witness list changes again when it comes back. Over Raft, updates take the slow path meanwhile.
    protocols:
      - {use: curp-primarybackup, witnesses_apart: true}
      - curp
    duration: 1500ms
    clients: {count: 16, rate: 4000}
    workload: {conflict: 0%}
    faults:
      - {at: 30%, pause: witness, for: 400ms}
    charts:
      - {kind: timeline, y: throughput}
      - {kind: timeline, y: p99_ms, log: true}
      - {kind: paths}

# Xline's benchmark of etcd and CURP across a WAN, reproduced
name: xline
about: >-
  Three servers 100 ms apart. The client is 150 ms from the leader and one follower, and 100 ms from the other.
  Xline does not say which server led; its figures imply this one.
repeats: 1
warmup: 1s
duration: 30s
cluster: {replicas: [a, b, c], leader: a}
network:
  matrix: |
    site,a,b,c,client
    a,0,100,100,150
    b,,0,100,150
    c,,,0,100
clients: {sites: [client]}
sweep:
  clients.count: [1, 10, 50, 100, 200]
charts:
  - {y: throughput, log: true}

studies:
  - name: xline-100000-keys
    protocols: [raft, curp]
    workload: {keys: 100000, value_size: 256}
    published:
      - {source: "Xline, etcd", protocol: raft, y: throughput, values: [3.81, 38.96, 189.25, 384.25, 741.62]}
      - {source: "Xline, CURP", protocol: curp, y: throughput, values: [6.63, 66.24, 330.47, 659.22, 1238.3]}

  - name: xline-one-key
    protocols: [curp]
    workload: {keys: 1, value_size: 256}
    published:
      - source: "Xline, CURP"
        protocol: curp
        y: throughput
        values: [4.46, 35.87, 157.81, 316.17, 610.54]
        note: >-
          Here a conflict costs exactly Raft's two round trips. With many clients Xline's own figure for one key
          is below its figure for etcd, a cost of that implementation which the protocol does not have.

protocols: [raft, curp]
repeats: 1
warmup: 0s
duration: 500ms
clients: {count: 8, rate: 2000}
workload: {source: counters}

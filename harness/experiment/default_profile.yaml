# From `quorumlab calibrate` on a virtual machine. The quantiles of fsync above p99 are left
# out: they measured pauses of the whole machine, which separate hosts would not share.
machine: "AMD EPYC, 2 cores, ext4"
batch: 22.354us
frame: 11.003us
message: 111ns
kilobyte: 167ns
command: 331ns
entry: 106ns
operation: 356ns
sync: 87.958us
fsync: {min: 104us, p10: 124us, p50: 155us, p90: 197us, p99: 291us}

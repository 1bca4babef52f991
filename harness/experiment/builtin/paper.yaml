# Every simulated built-in experiment, in one report
name: paper
about: An evaluation of Raft, Multi-Paxos, CURP and two-phase commit. Each part is also an experiment by itself.
studies:
  - default
  - causes
  - sensitivity
  - skew
  - scaling
  - ablations
  - stragglers
  - failover
  - downtime
  - read-modes
  - membership
  - ratis
  - primary-backup
  - gc-delay
  - transactions
  - leaderless
  - hot-set
  - load-spike
  - objections
  - xline
  - elections
  - curp-paper
  - swiftpaxos-paper

package protocols

// Backlog is the gauge of operations that a node has acknowledged but not yet committed or
// replicated. Clients cannot see it grow, so a run in which it does is marked as overloaded.
const Backlog Metric = "backlog"

version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, revive, unconvert, unparam]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: unreachable-code
        - name: var-naming
    errcheck:
      # A closed input and a terminal that cannot be written to leave nothing to do.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close, os.RemoveAll, (*google.golang.org/grpc.ClientConn).Close]
    staticcheck:
      # Naming an embedded field is often clearer.
      checks: [all, -QF1008]
    govet:
      disable: [composites]
    # The import rules of docs/architecture.md.
    depguard:
      rules:
        protocols-are-pure:
          list-mode: lax
          files: ["**/protocols/**", "**/raft/**", "**/multipaxos/**", "**/curp/**", "**/twophase/**", "**/workloads/**", "!**/ratis/**", "!$test"]
          allow: [github.com/quorumlab/quorumlab/protocols]
          deny:
            - {pkg: github.com/quorumlab/quorumlab, desc: a protocol imports only protocols/...}
            - {pkg: os, desc: a node does no I/O}
            - {pkg: net, desc: a node does no I/O}
            - {pkg: sync, desc: a node is single-threaded}
        the-harness-knows-no-protocol:
          list-mode: lax
          files: ["**/harness/**", "**/results/**", "!$test"]
          deny:
            - {pkg: github.com/quorumlab/quorumlab/raft, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/multipaxos, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/curp, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/twophase, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/protocols/primarybackup, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/protocols/unreplicated, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/protocols/epaxos, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/protocols/swiftpaxos, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/protocols/mencius, desc: the command lists the protocols}
            - {pkg: github.com/quorumlab/quorumlab/cmd, desc: the command lists the protocols}
        results-know-no-runtime:
          list-mode: lax
          files: ["**/results/**", "!$test"]
          deny:
            - {pkg: github.com/quorumlab/quorumlab/harness, desc: results are read without a runtime}
        only-the-transport-knows-grpc:
          list-mode: lax
          files: ["$all", "!**/harness/live/internal/transport/**", "!**/harness/etcd/**", "!**/harness/etcd/**"]
          deny:
            - {pkg: google.golang.org/grpc, desc: use harness/live/internal/transport}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

module github.com/quorumlab/quorumlab

go 1.26

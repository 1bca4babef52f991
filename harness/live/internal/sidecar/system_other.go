//go:build !linux

package sidecar

import (
	"errors"
	"time"
)

// Only Linux can kill a member when its sidecar is killed.
var errUnsupported = errors.New("the servers of an external system need Linux")

func reservePort(int) (int, error) { return 0, errUnsupported }

func readProcessUsage(int) (time.Duration, int64, error) { return 0, 0, errUnsupported }

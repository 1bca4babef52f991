//go:build !linux

package memory

import "math"

func readAddressSpaceLimit() limit { return limit{maxBytes: math.MaxInt64} }

func adviseHugePages([]byte) {}

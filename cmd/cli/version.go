package cli

import (
	"fmt"
	"runtime"

	"github.com/quorumlab/quorumlab/harness"
)

func version() string {
	return fmt.Sprintf("%s, %s, %s/%s", harness.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

package memory

import (
	"runtime/debug"
	"strings"
	"testing"
)

func TestReservationsAddUp(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(500e6))
	var first, second Reservation
	defer second.Cancel()
	if err := first.Resize(200e6); err != nil {
		t.Fatal(err)
	}
	const expected = "over the limit of 500 MB (GOMEMLIMIT)"
	if err := second.Resize(200e6); err == nil || !strings.Contains(err.Error(), expected) {
		t.Errorf("a second reservation returned %v, expected %q", err, expected)
	}
	first.Cancel()
	if err := second.Resize(200e6); err != nil {
		t.Errorf("after Cancel, Resize returned %v", err)
	}
}

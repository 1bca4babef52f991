// Package units reads and writes the values that users type: durations,
// sizes, fractions, counts and names. Every error says what would work.
package units

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize"
)

// maxCount keeps sums and products of counts far from overflow.
const maxCount = 1 << 40

// ParseDuration reads a span of time such as 150ms, 1.5 s or 2min.
func ParseDuration(text string) (time.Duration, error) {
	compact := strings.NewReplacer(" ", "", "min", "m", "sec", "s").Replace(strings.ToLower(text))
	d, err := time.ParseDuration(compact)
	if err == nil && d >= 0 {
		return d, nil
	}
	if n, err := strconv.ParseFloat(compact, 64); err == nil && n > 0 {
		return 0, fmt.Errorf("%s has no unit; write %[1]sms or %[1]ss", compact)
	}
	return 0, fmt.Errorf("%q is not a duration; write one such as 200us, 150ms or 10s", text)
}

// FormatDuration writes d in ASCII, as ParseDuration reads it.
func FormatDuration(d time.Duration) string { return strings.Replace(d.String(), "µ", "u", 1) }

// ParseFraction reads a fraction from 0 to 1, written as 10% or 0.1.
func ParseFraction(text string) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	if percent {
		number = strings.TrimSpace(number) + "e-2" // exact, where dividing by 100 would round twice
	}
	fraction, err := strconv.ParseFloat(number, 64)
	if err != nil || !(fraction >= 0 && fraction <= 1) {
		return 0, fmt.Errorf("%q is not a share from 0 to 1; write one such as 10%% or 0.1", text)
	}
	return fraction, nil
}

// ParseCount reads a whole number that is not negative, such as 100000, 100_000 or 1e5.
func ParseCount(text string) (int, error) {
	n, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 64)
	if err != nil || n < 0 || n > maxCount || n != math.Trunc(n) {
		return 0, fmt.Errorf("%q is not a count; write a whole number such as 1000, with no separators", text)
	}
	return int(n), nil
}

// ParseBytes reads a size such as 100, 4kB (4,000 bytes) or 1MiB.
func ParseBytes(text string) (int, error) {
	n, err := humanize.ParseBytes(strings.TrimSpace(text))
	if err != nil || n > maxCount || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size; write one such as 100, 4kB or 1MiB", text)
	}
	return int(n), nil
}

// FormatBytes writes a size exactly, as ParseBytes reads it.
func FormatBytes(n int) string {
	unit := 0
	for ; n != 0 && n%1024 == 0 && unit < 3; unit++ {
		n /= 1024
	}
	return strconv.Itoa(n) + [...]string{"B", "KiB", "MiB", "GiB"}[unit]
}

// ParseBool reads true or false, also spelt yes, no, on and off.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// ParseName returns the position of text among names, in any letter case.
func ParseName(text string, names []string) (int, error) {
	trimmed := strings.TrimSpace(text)
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, trimmed) })
	if i < 0 {
		return 0, fmt.Errorf("%q is not known; %s", text, Suggest(text, names))
	}
	return i, nil
}

// FindClosestName returns the name that is most like text, and whether it is close
// enough to be a misspelling.
func FindClosestName(text string, names []string) (nearest string, similar bool) {
	const maxLength = 200 // bounds the quadratic comparison
	text = strings.ToLower(text[:min(len(text), maxLength)])
	best := math.MaxInt
	for _, name := range names {
		if d := levenshtein.ComputeDistance(text, strings.ToLower(name)); d < best {
			nearest, best = name, d
		}
	}
	return nearest, best <= max(2, len(nearest)/3)
}

// Suggest returns a hint for an unknown name: the closest name, or else all names.
func Suggest(text string, names []string) string {
	if nearest, similar := FindClosestName(text, names); similar {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "choose from " + strings.Join(names, ", ")
}

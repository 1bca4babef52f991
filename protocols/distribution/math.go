package distribution

import "math"

// Log and Exp return the same bits on every processor, which package math does
// not guarantee. They use only operations that IEEE 754 defines exactly, and
// each product is converted to float64 so that it is not fused with an addition.

// Log returns the natural logarithm of a positive x.
func Log(x float64) float64 {
	m, e := math.Frexp(x)
	if m < math.Sqrt2/2 {
		m, e = 2*m, e-1
	}
	// ln m = 2 artanh s, and |s| < 0.172.
	s := (m - 1) / (m + 1)
	s2, sum := s*s, 0.0
	for _, c := range &artanhCoefficients {
		sum = float64(sum*s2) + c
	}
	return float64(2*s*sum) + float64(float64(e)*math.Ln2)
}

// Exp returns e to the power of x.
func Exp(x float64) float64 {
	const overflowBound = 1000
	x = min(max(x, -overflowBound), overflowBound)
	k := math.Round(x / math.Ln2)
	r, sum := x-float64(k*math.Ln2), 0.0
	for _, c := range &expCoefficients {
		sum = float64(sum*r) + c
	}
	return math.Ldexp(sum, int(k))
}

// The coefficients of the Taylor series, highest order first.
var (
	artanhCoefficients = [...]float64{
		1. / 19, 1. / 17, 1. / 15, 1. / 13, 1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1,
	}
	expCoefficients = [...]float64{
		1. / 479001600, 1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320, 1. / 5040, 1. / 720,
		1. / 120, 1. / 24, 1. / 6, 1. / 2, 1, 1,
	}
)

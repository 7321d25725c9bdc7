package slip39

// multiply works in the GF(256) of AES, with no branch or table that would let
// its timing depend on the operands.
func multiply(a, b byte) (product byte) {
	for range 8 {
		product ^= a & -(b & 1)
		a = a<<1 ^ 0x1b&-(a>>7)
		b >>= 1
	}
	return product
}

// invert raises a to the power 254, since a to the power 255 is 1.
func invert(a byte) byte {
	inverse := byte(1)
	for range 7 {
		a = multiply(a, a)
		inverse = multiply(inverse, a)
	}
	return inverse
}

// A point is where one polynomial for each byte of a secret passes at x.
type point struct {
	x byte
	y []byte
}

// interpolate evaluates at x the lowest polynomials through points of distinct x.
func interpolate(points []point, x byte) []byte {
	y := make([]byte, len(points[0].y))
	for i, p := range points {
		above, below := byte(1), byte(1)
		for j, other := range points {
			if j != i {
				above = multiply(above, x^other.x)
				below = multiply(below, p.x^other.x)
			}
		}
		weight := multiply(above, invert(below))
		for k := range y {
			y[k] ^= multiply(p.y[k], weight)
		}
	}
	return y
}

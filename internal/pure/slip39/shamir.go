package slip39

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"io"
	"math/bits"
	"slices"
)

const (
	secretX     = 255
	digestX     = 254
	digestBytes = 4
)

func digest(key, secret []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(secret)
	return mac.Sum(nil)[:digestBytes]
}

// deal returns points from which the value of every share is interpolated.
func deal(secret []byte, threshold int, random io.Reader) ([]point, error) {
	points := []point{{secretX, secret}}
	if threshold == 1 {
		return points, nil
	}
	key := make([]byte, len(secret)-digestBytes)
	if _, err := io.ReadFull(random, key); err != nil {
		return nil, err
	}
	points = append(points, point{digestX, slices.Concat(digest(key, secret), key)})
	for x := range threshold - 2 {
		y := make([]byte, len(secret))
		if _, err := io.ReadFull(random, y); err != nil {
			return nil, err
		}
		points = append(points, point{byte(x), y})
	}
	return points, nil
}

// open recovers a secret from exactly a threshold of points.
func open(points []point) (secret []byte, ok bool) {
	secret = interpolate(points, secretX)
	if len(points) == 1 {
		return secret, true // a threshold of 1 has no digest
	}
	d := interpolate(points, digestX)
	return secret, hmac.Equal(d[:digestBytes], digest(d[digestBytes:], secret))
}

// A subset has bit i set if it holds point i.
type subset uint

func (s subset) has(i int) bool { return s>>i&1 == 1 }
func (s subset) size() int      { return bits.OnesCount(uint(s)) }

func (s subset) of(points []point) (chosen []point) {
	for i, p := range points {
		if s.has(i) {
			chosen = append(chosen, p)
		}
	}
	return chosen
}

// agreeing is the points that lie on the polynomials through basis.
func agreeing(basis, points []point) (s subset) {
	for i, p := range points {
		s |= subset(subtle.ConstantTimeCompare(interpolate(basis, p.x), p.y)) << i
	}
	return s
}

// reconcile recovers a secret from a threshold of points or more. If they do not
// all agree, it returns instead each group of them that opens, largest first.
// Sound points take one try, and 16 others at most 12,870.
func reconcile(points []point, threshold int) (secret []byte, camps []subset) {
	all := subset(1)<<len(points) - 1
	for s := subset(1); s <= all; s++ {
		if s.size() != threshold || slices.ContainsFunc(camps, func(camp subset) bool { return s&camp == s }) {
			continue
		}
		basis := s.of(points)
		secret, ok := open(basis)
		if !ok {
			continue
		}
		camp := agreeing(basis, points)
		if camp == all {
			return secret, nil
		}
		camps = append(camps, camp)
	}
	slices.SortFunc(camps, func(a, b subset) int { return b.size() - a.size() })
	return nil, camps
}

package gateway

import "sync"

// memo remembers what was last used. When it is full, it forgets the half that was not.
type memo[K comparable, V any] struct {
	sync.Mutex
	fresh, stale map[K]V
}

func (m *memo[K, V]) get(key K, limit int) (value V, known bool) {
	if value, known = m.fresh[key]; known {
		return value, true
	}
	if value, known = m.stale[key]; known {
		m.put(key, value, limit)
	}
	return value, known
}

func (m *memo[K, V]) put(key K, value V, limit int) {
	if m.fresh == nil || len(m.fresh) >= limit {
		m.fresh, m.stale = map[K]V{}, m.fresh
	}
	m.fresh[key] = value
}

package store

import "sync"

// changes holds a channel for each agent that somebody waits on.
type changes struct {
	mu   sync.Mutex
	next map[int64]chan struct{}
}

// Changed returns a channel that is closed after the next write for the agent, or with Everyone
// for any. Take it before the read that it is to follow. It is a hint: it may close for nothing, and
// other processes' writes are heard of only on a direct connection to PostgreSQL. So poll as well.
func (s *Store) Changed(agent int64) <-chan struct{} {
	c := &s.changes
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = map[int64]chan struct{}{}
		if s.server != nil {
			go s.server.listen(c.wake)
		}
	}
	if c.next[agent] == nil {
		c.next[agent] = make(chan struct{})
	}
	return c.next[agent]
}

func (s *Store) announce(agent int64) {
	if s.changes.wake(agent); s.server != nil {
		s.server.notify(agent)
	}
}

func (c *changes) wake(agent int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for watched, channel := range c.next {
		if watched == agent || watched == Everyone || agent == Everyone {
			close(channel)
			delete(c.next, watched)
		}
	}
}

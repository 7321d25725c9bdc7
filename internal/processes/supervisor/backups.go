package supervisor

// backUp makes backups until stop, which waits for one that is under way unless the run was told to end.
func (s *supervisor) backUp() (stop func()) {
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-s.arrived:
		case <-stopping:
		}
		if s.hasArrived() {
			s.engine.KeepBackingUp(s.stops.soft, stopping, s.Tell)
		}
	}()
	return func() {
		defer s.allow(longStep)()
		close(stopping)
		<-done
	}
}

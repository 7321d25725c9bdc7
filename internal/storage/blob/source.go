package blob

// FetchFrom has the store call fetch for a blob that it lacks, or has found damaged.
// fetch puts the blob in the store if it can. It must be set before the first read.
func (s *Store) FetchFrom(fetch func(ID) error) { s.fetch = fetch }

// Has reports whether the store holds a blob, and fetches nothing.
func (s *Store) Has(id ID) bool {
	p, _, _ := s.locate(id)
	return p != nil
}

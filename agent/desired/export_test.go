package desired

// ReadFrom puts a fake in place of a Reader's first source, for tests that run on
// made-up time and so can have no server.
func (r *Reader) ReadFrom(fake fetcher) { r.feeds[0].source = fake }

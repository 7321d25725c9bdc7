package provider

import "net/http"

// Check says why a server that has signed nothing would refuse a request, if it would.
func Check(p Protocol, body []byte) error {
	r, err := readRequest(p, http.Header{}, body)
	if err != nil {
		return err
	}
	return r.check("")
}

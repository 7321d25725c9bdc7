package httpapi

import (
	"crypto/tls"
	"fmt"
	"net"
	"sync"
	"time"
)

// Secure puts TLS on a listener. A certificate that is renewed is taken up within a second.
func Secure(l net.Listener, certFile, keyFile string) (net.Listener, error) {
	current, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("the certificate cannot be used: %w.\nGive both --tls-cert and --tls-key, as PEM files", err)
	}
	var mu sync.Mutex
	loaded := time.Now()
	return tls.NewListener(l, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) > time.Second {
			if renewed, err := tls.LoadX509KeyPair(certFile, keyFile); err == nil { // one of the two may not be written yet
				current = renewed
			}
			loaded = time.Now()
		}
		return new(current), nil
	}}), nil
}

package rig

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/backstay/backstay/internal/storage/object"
)

// Seaweed starts SeaweedFS on loopback, and makes a bucket in it.
func Seaweed(t testing.TB) (*object.Bucket, *Process) {
	Need(t, "weed")
	w := Empty(t)
	b := &object.Bucket{Name: "shelf", Region: "us-east-1", Credentials: object.Credentials{AccessKey: rand.Text(), SecretKey: rand.Text()}}
	w.Write("s3.json", fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`,
		b.AccessKey, b.SecretKey))
	argv := []string{
		"weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=16",
		"-volume.max=32", "-volume.minFreeSpace=1MiB", "-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}
	var held []net.Listener
	for _, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc", "s3.port"} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		held, argv = append(held, l), append(argv, fmt.Sprintf("-%s=%d", name, l.Addr().(*net.TCPAddr).Port))
		b.Endpoint = &url.URL{Scheme: "http", Host: l.Addr().String()}
	}
	for _, l := range held {
		_ = l.Close()
	}
	server := w.Start(argv...)
	w.Await("SeaweedFS", func() bool {
		if server.Ended() {
			t.Fatal(server.Stderr())
		}
		_ = b.Put(t.Context(), "", nil) // a put with no name makes the bucket
		return b.Put(t.Context(), "ready", []byte(strings.Repeat("x", 4096))) == nil
	})
	return b, server
}

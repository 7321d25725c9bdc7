//go:build linux

package install_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/backstay/backstay/internal/system/proc"
	"github.com/backstay/backstay/test/rig"
)

// composed is a service, as Compose itself has read it.
type composed struct {
	Entrypoint, Command []string
	Environment         map[string]string
	Healthcheck         struct{ Test []string }
	Ports               []struct {
		HostIP string `json:"host_ip"`
	}
}

func compose(w *rig.World, env ...string) rig.Result {
	rig.Need(w.T, "docker-compose")
	return w.With(env...).Start("docker-compose", "--env-file", os.DevNull, "--file", filepath.Join(checkout, "deploy", "compose.yaml"), "config", "--format", "json").Wait()
}

func TestFleetHasNoDefaultSecret(t *testing.T) {
	t.Parallel()
	w := rig.Bare(t)
	compose(w, "S3_SECRET=x").Want(1, "DB_PASSWORD")
	compose(w, "DB_PASSWORD=x", "S3_SECRET=").Want(1, "S3_SECRET")
}

func freePorts(t *testing.T, n int) (ports []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer l.Close()
		ports = append(ports, fmt.Sprint(l.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// The services' own commands and variables are run as plain processes, with loopback for their network.
func TestFleetsCommandsFailOver(t *testing.T) {
	t.Parallel()
	rig.Need(t, "weed", "curl", "wget")
	database, ports, disk := rig.Postgres(t), freePorts(t, 9), openDir(t)
	local := strings.NewReplacer("postgres://backstay@db:5432/backstay", database, "s3:8333", "127.0.0.1:"+ports[0], "8333", ports[0], "7810", ports[1], "0.0.0.0", "127.0.0.1", "=/data", "="+disk)
	var project struct{ Services map[string]composed }
	config := compose(rig.Bare(t), "DB_PASSWORD="+rand.Text(), "S3_SECRET="+rand.Text()).Want(0).Stdout
	must(t, json.Unmarshal([]byte(local.Replace(config)), &project))
	if published := project.Services["server"].Ports; strings.Count(config, `"published"`) != 1 || published[0].HostIP != "127.0.0.1" || strings.Contains(config, `"host_ip": "0`) {
		t.Errorf("a port with no TLS is published beyond loopback:\n%s", config)
	}
	volumes := map[string]*rig.World{}
	up := func(name, entrypoint string, more ...string) container {
		s, w := project.Services[name], volumes[name]
		if w == nil || name == "setup" {
			w = rig.Bare(t)
			must(t, os.CopyFS(w.Dir, os.DirFS(filepath.Join(checkout, "deploy", "agent"))))
			volumes[name] = w
		}
		for variable, value := range s.Environment {
			w = w.With(variable + "=" + value)
		}
		if s.Entrypoint == nil {
			s.Entrypoint = []string{entrypoint}
		}
		// Each has its own workspace, at one path.
		const mounted = `mount --bind . "$0" && cd "$0" && exec "$@"`
		c := contain(w, slices.Concat([]string{"sh", "-c", mounted, filepath.Join(disk, "workspace")}, s.Entrypoint, s.Command, more)...)
		if check := s.Healthcheck.Test; check != nil {
			w.Await(name, func() bool { return c.Ended() || w.Start(check[1:]...).Wait().Code == 0 })
			if c.Ended() {
				t.Fatal(c.Stderr())
			}
		}
		return c
	}
	must(t, os.Mkdir(filepath.Join(disk, "workspace"), 0o755))
	apart := []string{"-volume.minFreeSpace=1MiB", "-volume.max=32", "-master.volumeSizeLimitMB=16", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"}
	for i, name := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		apart = append(apart, "-"+name+"="+ports[2+i])
	}
	s3 := up("s3", "weed", apart...)
	s3.w.Start("curl", "-s", "-X", "PUT", "http://127.0.0.1:"+ports[0]+"/keyless").Wait().Want(0, "AccessDenied")
	for range 2 { // as at each "up"
		up("setup", "backstay").Wait().Want(0)
	}
	server, a := up("server", "backstay"), up("agent-a", "backstay")
	a.w.Await("the agent", func() bool { return strings.Contains(a.Stdout(), "started in epoch 1") || a.Ended() })
	if a.Ended() {
		t.Fatal(a.Stderr())
	}
	b := up("agent-b", "backstay")
	awaitSaid(b.w, b.Process, "standing by")

	proc.Signal(a.first(), syscall.SIGTERM)
	a.Wait().Want(0)
	b.w.Await("the standby", func() bool { return strings.Contains(b.Stdout(), "started in epoch 2") || b.Ended() })
	if want := "Hello from epoch 1\nstarted in epoch 1\nstarted in epoch 2\n"; b.Stdout() != want {
		t.Fatalf("the standby printed %q, want %q\n%s\n%s", b.Stdout(), want, a.Stderr(), b.Stderr())
	}
	a.w.Write("backstay.toml", "[agent]\nname = 'example'\ncommand = ['loosened']\n")
	a = up("agent-a", "backstay")
	awaitSaid(a.w, a.Process, "standing by")
	if !strings.Contains(a.Stderr(), "backstay apply") {
		t.Errorf("a restart pinned the agent's own edit:\n%s", a.Stderr())
	}
	token := strings.TrimSpace(server.exec("backstay token create --scope operator").Want(0).Stdout)
	rig.Bare(t).With("BACKSTAY_URL=http://127.0.0.1:"+ports[1], "BACKSTAY_TOKEN="+token).Backstay("--agent", "example", "status").Want(0, "greeting")
}

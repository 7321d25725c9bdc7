package rig

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/backstay/backstay/internal/system/proc"
)

// Password is that of every test server's user.
const Password = "pw-7fq2xk9m4vt8"

// nobody is the user that servers run as when the tests are root's.
const nobody = 65534

// Server is a real PostgreSQL on a loopback port.
type Server struct {
	Port int
	dir  string
	// addresses are those that it listens on, and settings are its NAME=value.
	addresses, settings []string
	process             *exec.Cmd
	ended               chan struct{}
}

var common struct {
	sync.Mutex
	server *Server
}

// Postgres gives the URL of a new, empty database, on a server that the package's tests share.
// The package's TestMain must use Main, or call StopPostgres.
func Postgres(t testing.TB) (url string) {
	t.Helper()
	needPostgres(t)
	common.Lock()
	defer common.Unlock()
	if common.server == nil {
		s, err := newServer("max_connections=300")
		if err != nil {
			t.Fatal(err)
		}
		common.server = s
	}
	return common.server.Database(t)
}

// StopPostgres ends the shared server, if one was started.
func StopPostgres() {
	common.Lock()
	defer common.Unlock()
	if common.server != nil {
		common.server.remove()
		common.server = nil
	}
}

// NewServer starts a server of the test's own, which it may stop or kill, with settings such as "fsync=off".
func NewServer(t testing.TB, settings ...string) *Server {
	t.Helper()
	needPostgres(t)
	s, err := newServer(settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.remove)
	return s
}

// serverProgram also looks where Debian keeps them.
func serverProgram(name string) string {
	path, _ := exec.LookPath(name)
	for _, pattern := range []string{"/usr/sbin/", "/usr/lib/postgresql/*/bin/"} {
		if found, _ := filepath.Glob(pattern + name); path == "" && len(found) > 0 {
			path = found[len(found)-1]
		}
	}
	return path
}

func needPostgres(t testing.TB) {
	t.Helper()
	if serverProgram("initdb") == "" {
		Skip(t, "PostgreSQL is not installed")
	}
}

// serverDir is short enough for a socket's path, and belongs to the servers' user.
func serverDir(files map[string]string) (string, error) {
	dir, err := os.MkdirTemp("/tmp", "backstay-pg-")
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	return dir, err
}

func unprivileged(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(serverProgram(program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

// freePort is below the range that the system gives out, so that nothing takes it while its server is down.
func freePort() int {
	for {
		var b [2]byte
		_, _ = rand.Read(b[:])
		port := 12000 + (int(b[0])<<8|int(b[1]))%20000
		if l, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			_ = l.Close()
			return port
		}
	}
}

func newServer(settings ...string) (*Server, error) {
	dir, err := serverDir(map[string]string{"hba": "local all all trust\nhost all all all md5\n"})
	if err != nil {
		return nil, err
	}
	s := &Server{Port: freePort(), dir: dir, addresses: []string{"127.0.0.1"}, settings: settings}
	out, err := unprivileged(dir, "initdb", "-N", "-D", "data", "-U", "admin", "-E", "UTF8", "-A", "trust").CombinedOutput()
	if err == nil {
		err = s.start()
	}
	if err == nil { // backstay's user has no special rights
		err = s.admin("CREATE ROLE backstay LOGIN PASSWORD '" + Password + "'")
	}
	if err != nil {
		s.remove()
		return nil, fmt.Errorf("starting PostgreSQL: %w\n%s", err, out)
	}
	return s, nil
}

func (s *Server) start() error {
	args := []string{"-D", "data", "-p", strconv.Itoa(s.Port), "-k", s.dir, "-h", strings.Join(s.addresses, ","), "-c", "hba_file=" + filepath.Join(s.dir, "hba")}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, ended := unprivileged(s.dir, "postgres", args...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process, s.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
	for end := time.Now().Add(patience); s.admin("SELECT 1") != nil; time.Sleep(20 * time.Millisecond) {
		select {
		case <-ended:
		default:
			if time.Now().Before(end) {
				continue
			}
		}
		return errors.New("the server did not come up:\n" + s.Log())
	}
	return nil
}

// Log is what the server has said.
func (s *Server) Log() string {
	log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(log)
}

func (s *Server) admin(statement string) error {
	_, err := query(fmt.Sprintf("postgres://admin@/postgres?host=%s&port=%d", s.dir, s.Port), statement)
	return err
}

func query(url, statement string) (first string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statement).ReadAll()
	if err == nil && len(results[len(results)-1].Rows) > 0 {
		first = string(results[len(results)-1].Rows[0][0])
	}
	return first, err
}

// SQL runs statements in a database, and returns the first value that the last one gives.
func SQL(t testing.TB, url, statement string) string {
	t.Helper()
	first, err := query(url, statement)
	if err != nil {
		t.Fatal(err)
	}
	return first
}

// Database makes an empty database and gives its URL.
func (s *Server) Database(t testing.TB) (url string) {
	t.Helper()
	name := "d" + strings.ToLower(rand.Text()[:10])
	if err := s.admin("CREATE DATABASE " + name + " OWNER backstay"); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("postgres://backstay:%s@127.0.0.1:%d/%s?sslmode=disable", Password, s.Port, name)
}

// Start starts a server that was stopped or killed, on the same port, and waits until it answers.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	if err := s.start(); err != nil {
		t.Fatal(err)
	}
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.stop("fast") }

func (s *Server) stop(mode string) {
	if s.process != nil {
		_ = unprivileged(s.dir, "pg_ctl", "stop", "-W", "-D", "data", "-m", mode).Run() // it may have ended already
		<-s.ended
		s.process = nil
	}
}

// Restart is Stop and then Start.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	s.Start(t)
}

// Kill sends SIGKILL to the server and its children, so what it has not written is lost.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	pid := s.process.Process.Pid
	_ = s.process.Process.Signal(syscall.SIGSTOP) // so that it starts no more
	family := proc.Family(func(p proc.Entry) bool { return p.PID == pid })
	for _, p := range family {
		proc.Signal(p.Process, syscall.SIGKILL)
	}
	_ = s.process.Process.Kill()
	<-s.ended
	for _, p := range family {
		for proc.Check(p.Process) == proc.Alive {
			time.Sleep(time.Millisecond)
		}
	}
	s.process = nil
}

// Listen restarts the server to listen on a further address, such as a test's own bridge. Put that in a URL in place of 127.0.0.1.
func (s *Server) Listen(t testing.TB, address string) {
	t.Helper()
	s.addresses = append(s.addresses, address)
	s.Restart(t)
}

func (s *Server) remove() {
	s.stop("immediate")
	_ = os.RemoveAll(s.dir)
}

// storeVariable, set to "postgres", gives every world a database in place of SQLite.
const storeVariable = "BACKSTAY_TEST_STORE"

// NeedSQLite skips a test that reads the SQLite file, or sets the clock, while the worlds are on PostgreSQL.
func NeedSQLite(t testing.TB) {
	t.Helper()
	if os.Getenv(storeVariable) == "postgres" {
		t.Skip("it is a test of SQLite")
	}
}

// OnDatabase makes a world with no agent whose store is at the URL. Each such world is another machine to that store.
func OnDatabase(t testing.TB, url string) *World {
	t.Helper()
	w := Bare(t)
	w.Database, w.Env = url, append(w.Env, "BACKSTAY_DB="+url)
	return w
}

// NewOnDatabase is New with the store at the URL.
func NewOnDatabase(t testing.TB, url string, config ...string) *World {
	t.Helper()
	return OnDatabase(t, url).setUp(config)
}

// lockDatabase holds the lock that every writer needs a share of.
func (w *World) lockDatabase() (unlock func()) {
	w.T.Helper()
	ctx := context.Background()
	conn, err := pgconn.Connect(ctx, w.Database)
	if err == nil {
		_, err = conn.Exec(ctx, "SELECT pg_advisory_lock(x'6261636b00000000'::bigint)").ReadAll()
	}
	if err != nil {
		w.T.Fatal(err)
	}
	unlock = func() { _ = conn.Close(ctx) }
	w.T.Cleanup(unlock)
	return unlock
}

// PgBouncer gives the URL of the same database through a PgBouncer in transaction mode, which shares two sessions in turn.
func PgBouncer(t testing.TB, url string) string {
	t.Helper()
	config, err := pgconn.ParseConfig(url)
	if serverProgram("pgbouncer") == "" {
		Skip(t, "pgbouncer is not installed")
	} else if err != nil {
		t.Fatal(err)
	}
	port := freePort()
	dir, err := serverDir(map[string]string{"users": `"backstay" "` + Password + `"` + "\n", "ini": fmt.Sprintf(
		"[databases]\n* = host=127.0.0.1 port=%d\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\n"+
			"auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n", config.Port, port)})
	cmd := unprivileged(dir, "pgbouncer", "ini")
	if err = errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), os.RemoveAll(dir) })
	url = strings.Replace(url, fmt.Sprint(":", config.Port, "/"), fmt.Sprint(":", port, "/"), 1)
	(&World{T: t}).Await("pgbouncer", func() bool { _, err := query(url, "SELECT 1"); return err == nil })
	return url
}

// showAgents links the agents' folders to where tests that were written for SQLite look for them.
func (w *World) showAgents() {
	if os.Getenv(storeVariable) == "" || w.Database == "" {
		return
	}
	if found, _ := filepath.Glob(filepath.Join(w.Home, "databases", "*", "agents")); len(found) > 0 {
		_ = os.Symlink(found[0], filepath.Join(w.Home, "agents"))
	}
}

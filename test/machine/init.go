//go:build linux

package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const planVariable = "BACKSTAY_TEST_MACHINE"

// plan is what a machine's first process sets up.
type plan struct {
	Name, Workspace string
	// Mounts maps a path to the folder that is seen there, and Sockets a port to its link.
	Mounts  map[string]string
	Sockets map[int]string
}

// Init returns at once, unless this process is the first of a machine.
func Init() {
	var p plan
	if os.Getpid() != 1 || json.Unmarshal([]byte(os.Getenv(planVariable)), &p) != nil {
		return
	}
	if err := p.setUp(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	signal.Ignore(syscall.SIGCHLD) // the kernel then collects the orphans
	fmt.Println("up")
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func (p plan) setUp() error {
	// Nothing is mounted until it is sure to stay in this namespace.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	err := errors.Join(unix.Sethostname([]byte(p.Name)), unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""), raiseLoopback())
	for at, folder := range p.Mounts {
		err = errors.Join(err, unix.Mount(folder, at, "", unix.MS_BIND, ""))
	}
	for port, socket := range p.Sockets {
		l, failure := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port))
		if failure != nil {
			return errors.Join(err, failure)
		}
		go relay(l, "unix", socket, func() {})
	}
	return err
}

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

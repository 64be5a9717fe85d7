package testcluster

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/reconcilekit/reconcilekit/internal/test/process"
)

// server is one program of the control plane.
type server struct {
	path, log string
	args      []string
	process   *process.Process
}

func startServer(dir, name string, args ...string) (*server, error) {
	path, err := Program(name)
	if err != nil {
		return nil, err
	}
	s := &server{path: path, log: filepath.Join(dir, name+".log"), args: args}
	if err := s.start(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *server) start() error {
	log, err := os.Create(s.log)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(s.path, s.args...)
	cmd.Stdout, cmd.Stderr = log, log
	// As variables, because an etcd that lacks the option ignores one but refuses a flag.
	cmd.Env = append(os.Environ(), "ETCD_UNSAFE_NO_FSYNC=true", "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH)
	p, err := process.Start(cmd)
	if err != nil {
		return fmt.Errorf("starting %s: %w", s.path, err)
	}
	s.process = p
	return nil
}

// kill skips the graceful shutdown, which waits for open watches.
func (s *server) kill() {
	s.process.Signal(syscall.SIGKILL)
	<-s.process.Done()
}

func (s *server) failure(cause error) error {
	log, _ := os.ReadFile(s.log) // Without the log, the cause still stands.
	return fmt.Errorf("%s did not become ready: %w\n%s", filepath.Base(s.path), cause, log[max(0, len(log)-2000):])
}

// freeAddresses returns n loopback addresses that nothing listens on. Where all of 127/8 is local,
// each process takes an IP of its own, so no other can take a port before the server binds it.
func freeAddresses(n int) ([]netip.AddrPort, error) {
	ip := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if pid := os.Getpid(); runtime.GOOS == "linux" {
		ip = netip.AddrFrom4([4]byte{127, 1 + byte(pid>>16), byte(pid >> 8), byte(pid)})
	}
	addresses := make([]netip.AddrPort, n)
	for i := range addresses {
		l, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ip, 0)))
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }()
		if addresses[i], err = netip.ParseAddrPort(l.Addr().String()); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

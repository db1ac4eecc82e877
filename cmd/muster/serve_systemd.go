package main

import (
	"log/slog"
	"net"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/muster/muster/inventory"
)

// supervisor is the service manager that started muster, if one did.
type supervisor struct {
	log    *slog.Logger
	socket string
	// watchdog is the longest silence that it allows; zero allows any.
	watchdog time.Duration
}

// findSupervisor takes systemd's variables out of the environment, so that the
// programs in steps do not take themselves for the service.
func findSupervisor(log *slog.Logger) *supervisor {
	s := &supervisor{log: log, socket: os.Getenv("NOTIFY_SOCKET")}
	_ = os.Unsetenv("NOTIFY_SOCKET")
	watchdog, err := daemon.SdWatchdogEnabled(true)
	if err != nil {
		log.Warn("the watchdog is off", "error", err)
	}
	s.watchdog = watchdog
	return s
}

// notify sends one sd_notify message. daemon.SdNotify would need the variable
// to stay in the environment.
func (s *supervisor) notify(assignments ...string) {
	if s.socket == "" {
		return
	}
	var lines []string
	for _, assignment := range assignments {
		// A second line would be read as another assignment.
		if line, _, _ := strings.Cut(assignment, "\n"); line != "" {
			lines = append(lines, inventory.Printable(line))
		}
	}
	conn, err := net.Dial("unixgram", s.socket)
	if err == nil {
		defer conn.Close()
		_ = conn.SetWriteDeadline(time.Now().Add(time.Second))
		_, err = conn.Write([]byte(strings.Join(lines, "\n")))
	}
	if err != nil {
		s.log.Warn("cannot notify systemd", "error", err)
	}
}

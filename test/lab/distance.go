package lab

import (
	"net"
	"strconv"
	"sync"
	"time"
)

// Distant gives another address for the host's sshd, on the lab's port, at which
// every answer takes a round trip of that length.
func (l *Lab) Distant(host *Host, roundTrip time.Duration) (string, error) {
	address := l.nextAddress()
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(l.Port)))
	if err != nil {
		return "", err
	}
	l.onClose(func() { listener.Close() })
	go serveEach(listener, func(client net.Conn) {
		server, err := host.dialSSHD()
		if err != nil {
			return
		}
		var ways sync.WaitGroup
		ways.Go(func() { copyLate(client, server, roundTrip/2) })
		copyLate(server, client, roundTrip/2)
		ways.Wait()
	})
	l.mu.Lock()
	l.links = append(l.links, &Link{Address: address, host: host})
	l.mu.Unlock()
	return address, l.writeKnownHosts()
}

// copyLate goes on reading while earlier bytes wait, so the delay does not limit the rate.
func copyLate(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		bytes []byte
		due   time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		for {
			buffer := make([]byte, 32<<10)
			n, err := from.Read(buffer)
			chunks <- chunk{buffer[:n], time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for next := range chunks {
		time.Sleep(time.Until(next.due))
		// After a failure the other direction closes from, which ends this loop.
		_, _ = to.Write(next.bytes)
	}
}

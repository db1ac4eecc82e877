package lab

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// Link is another address for a host's sshd, on the lab's port, through a
// relay that can fail while the host stays up.
type Link struct {
	Address string
	host    *Host
	carried atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond
	cut     bool
	stalled bool
	open    map[net.Conn]bool
}

// Link makes a link to the host. Put its Address in the state in place of the host's.
func (l *Lab) Link(host *Host) (*Link, error) {
	link, err := l.newLink(l.nextAddress(), host)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	l.links = append(l.links, link)
	l.mu.Unlock()
	return link, l.writeKnownHosts()
}

func (l *Lab) newLink(address string, host *Host) (*Link, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(l.Port)))
	if err != nil {
		return nil, err
	}
	link := &Link{Address: address, host: host, open: map[net.Conn]bool{}}
	link.changed = sync.NewCond(&link.mu)
	l.onClose(func() {
		listener.Close()
		link.Cut()
	})
	go serveEach(listener, link.carry)
	return link, nil
}

func (k *Link) carry(client net.Conn) {
	k.mu.Lock()
	cut := k.cut
	k.open[client] = true
	k.mu.Unlock()
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.open, client)
	}()
	if cut {
		return
	}
	if server, err := k.host.dialSSHD(); err == nil {
		relay(client, countedConn{server, &k.carried}, k.awaitFlow)
	}
}

// Sent counts the bytes that have gone to the host.
func (k *Link) Sent() int64 { return k.carried.Load() }

type countedConn struct {
	net.Conn
	written *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	c.written.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func (k *Link) awaitFlow() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.stalled {
		k.changed.Wait()
	}
}

// Cut closes the link's connections, and each new one at once.
func (k *Link) Cut() { k.set(true, false) }

// Stall lets no byte through and closes nothing, like a pulled cable.
func (k *Link) Stall() { k.set(false, true) }

// Restore undoes Cut and Stall.
func (k *Link) Restore() { k.set(false, false) }

func (k *Link) set(cut, stalled bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.cut = cut
	k.stalled = stalled
	k.changed.Broadcast()
	if cut {
		for client := range k.open {
			client.Close()
		}
	}
}

// relay copies both ways until either side ends, calling gate before each write.
func relay(a, b net.Conn, gate func()) {
	pump := func(to, from net.Conn) {
		defer to.Close()
		buffer := make([]byte, 32<<10)
		for {
			n, readErr := from.Read(buffer)
			gate()
			if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
				return
			}
		}
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(a, b) })
	pump(b, a)
	pumps.Wait()
}

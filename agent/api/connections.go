package api

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

const (
	// maxConnections leaves file descriptors for the runs, whatever clients do.
	maxConnections = 256
	// maxProtected leaves room for the probes, whatever the token's holders do.
	maxProtected = maxConnections - 32
)

// connections keeps the number of open connections at maxConnections by closing
// old ones. Making new ones wait would let anyone shut out /healthz.
type connections struct {
	mutex sync.Mutex
	// open is ordered by when each last began a request, or else connected.
	open []net.Conn
	// protected are those on which a request with the token is being answered.
	protected map[net.Conn]bool
}

type connectionKey struct{}

// withConnection is the server's ConnContext.
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, conn)
}

// track is the server's ConnState.
func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	switch state {
	case http.StateNew:
		if len(c.open) == maxConnections {
			c.closeOldest()
		}
		c.open = append(c.open, conn)
	case http.StateActive:
		if c.forget(conn) {
			c.open = append(c.open, conn)
		}
	case http.StateIdle:
		delete(c.protected, conn)
	case http.StateHijacked, http.StateClosed:
		delete(c.protected, conn)
		c.forget(conn)
	}
}

// forget reports whether the connection was open.
func (c *connections) forget(conn net.Conn) bool {
	at := slices.Index(c.open, conn)
	if at >= 0 {
		c.open = slices.Delete(c.open, at, at+1)
	}
	return at >= 0
}

// closeOldest does not spare a request without the token, whose sender may never
// finish it or read the answer.
func (c *connections) closeOldest() {
	oldest := c.open[slices.IndexFunc(c.open, func(conn net.Conn) bool { return !c.protected[conn] })]
	c.forget(oldest)
	// Closing the TLS layer would wait for the client to take a last message.
	if secure, ok := oldest.(*tls.Conn); ok {
		oldest = secure.NetConn()
	}
	oldest.Close()
}

// protect keeps a request's connection open until it has been answered.
func (c *connections) protect(r *http.Request) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if conn, ok := r.Context().Value(connectionKey{}).(net.Conn); ok && len(c.protected) < maxProtected {
		c.protected[conn] = true
	}
}

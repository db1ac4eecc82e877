package check

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/muster/muster/provision"
)

// transportVia connects from the executor's machine, to host if that is set and
// else to the URL's own. Its connections end with ctx, since those over SSH
// have no deadlines.
func transportVia(ctx context.Context, from provision.Executor, host string) *http.Transport {
	return &http.Transport{
		ForceAttemptHTTP2: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			if _, port, err := net.SplitHostPort(address); err == nil && host != "" {
				address = net.JoinHostPort(host, port)
			}
			conn, err := from.Dial(ctx, network, address)
			if err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
	}
}

// requestCause drops the URL from a client's error, since it may hold a secret.
func requestCause(ctx context.Context, err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if ctx.Err() == nil && errors.Is(err, io.EOF) {
		return errors.New("the server closed the connection without an answer")
	}
	return networkCause(ctx, err)
}

func readThrough(ctx context.Context, from provision.Executor, path string) ([]byte, error) {
	file, err := from.Get(ctx, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, readLimit))
}

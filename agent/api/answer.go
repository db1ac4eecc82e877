package api

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/muster/muster/agent"
)

const (
	bodyTooLarge = "the body is larger than 1 MiB"
	// compressFrom is the size from which answers are gzipped. One about 10,000 hosts shrinks tenfold.
	compressFrom = 16 << 10
)

// endpoint either answers or returns why it cannot, never both.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// The margin lets a request that waits for longestWait end by its own timer.
	ctx, cancel := context.WithTimeout(r.Context(), longestWait+longestWait/10)
	defer cancel()
	e.withoutTimeLimit(w, r.WithContext(ctx))
}

func (e endpoint) withoutTimeLimit(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		refuse(w, statusOf(err), err.Error())
	}
}

// refusal is an error that has its own status code.
type refusal struct {
	status  int
	message string
}

func (e refusal) Error() string { return e.message }

func refusalf(status int, format string, args ...any) error {
	return refusal{status, fmt.Sprintf(format, args...)}
}

func statusOf(err error) int {
	if refused, ok := errors.AsType[refusal](err); ok {
		return refused.status
	}
	_, held := errors.AsType[*agent.HeldError](err)
	_, waiting := errors.AsType[*agent.WaitingError](err)
	switch {
	case errors.Is(err, agent.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, agent.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, agent.ErrConflict), errors.Is(err, agent.ErrCancelled), held, waiting:
		return http.StatusConflict
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func refuse(w http.ResponseWriter, status int, message string) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="muster"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// A failure to write means that the client has gone.
	_ = json.NewEncoder(w).Encode(map[string]string{"error": message})
}

func sendJSON(w http.ResponseWriter, r *http.Request, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	send(w, r, status, "application/json", append(body, '\n'))
	return nil
}

func send(w http.ResponseWriter, r *http.Request, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	var out io.Writer = w
	if len(body) >= compressFrom && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		defer compressor.Close()
		out = compressor
	}
	w.WriteHeader(status)
	_, _ = out.Write(body)
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refusal{http.StatusRequestEntityTooLarge, bodyTooLarge}
	}
	if err != nil {
		return nil, refusalf(http.StatusBadRequest, "read the body: %v", err)
	}
	return body, nil
}

package hcp

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/muster/muster/internal/wait"
)

const (
	rateLimitTries   = 8
	longestRateLimit = 30 * time.Second
)

// transport works around two faults of go-tfe. It ends the process when a rate
// limit header is not a number, and it gives its first request no deadline.
type transport struct {
	next http.RoundTripper
	// connecting is the context for that request, while the client is being made.
	connecting context.Context
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.connecting != nil {
		request = request.WithContext(t.connecting)
	}
	for try := 1; ; try++ {
		response, err := t.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusTooManyRequests {
			// A limit below 4 would also leave the client unable to send anything.
			if limit, err := strconv.Atoi(response.Header.Get("X-RateLimit-Limit")); err != nil || limit < 4 {
				response.Header.Del("X-RateLimit-Limit")
			}
			return response, nil
		}
		response.Body.Close()
		if try == rateLimitTries {
			return nil, errors.New("the server keeps answering 429 Too Many Requests; raise the source's interval")
		}
		if err := wait.Sleep(request.Context(), rateLimitPause(response.Header, try)); err != nil {
			return nil, err
		}
	}
}

func rateLimitPause(header http.Header, try int) time.Duration {
	pause := time.Duration(try) * 200 * time.Millisecond
	if seconds, err := strconv.ParseFloat(header.Get("X-RateLimit-Reset"), 64); err == nil && seconds > 0 {
		pause = time.Duration(min(seconds, longestRateLimit.Seconds()) * float64(time.Second))
	}
	return pause + rand.N(100*time.Millisecond)
}

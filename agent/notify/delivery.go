package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/agent/config"
	"github.com/muster/muster/internal/textfile"
	"github.com/muster/muster/internal/wait"
)

const (
	tries          = 5
	firstPause     = time.Second
	longestPause   = 64 * time.Second
	requestTimeout = 10 * time.Second
)

var errBacklog = errors.New("dropped, because too many are waiting for the receiver")

type delivery struct {
	receiver config.Notify
	message  *message
}

// deliver tries again after 1, 4, 16 and 64 seconds, unless the failure is
// permanent. The end of ctx stops a request, and the end of retrying only the tries to come.
func (d delivery) deliver(ctx, retrying context.Context) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 4, MaxInterval: longestPause}
	for try := 1; ; try++ {
		transient, err := d.post(ctx)
		if err == nil {
			return nil
		}
		if !transient || try == tries {
			return d.failure(err)
		}
		if closed := wait.Sleep(retrying, pauses.NextBackOff()); closed != nil {
			return d.failure(err)
		}
	}
}

func (d delivery) failure(cause error) error {
	block := "notify"
	if d.receiver.Name != "" {
		block = fmt.Sprintf("notify %q", d.receiver.Name)
	}
	return fmt.Errorf("%s: the %q notification was not delivered: %w", block, d.message.Event, cause)
}

// post never puts the URL in an error: for Slack it is the credential.
func (d delivery) post(ctx context.Context) (transient bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := d.request(ctx)
	if err != nil {
		return false, err
	}
	// A redirect would take the headers, which may hold a secret, elsewhere.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if ctx.Err() != nil {
			return true, errors.New("the receiver did not answer in time")
		}
		return true, failure.Err
	}
	response.Body.Close()
	if code := response.StatusCode; code/100 != 2 {
		return code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout,
			fmt.Errorf("the receiver answered %d %s", code, http.StatusText(code))
	}
	return false, nil
}

func (d delivery) request(ctx context.Context) (*http.Request, error) {
	target := d.receiver.URL
	if d.receiver.URLFile != "" {
		content, err := textfile.ReadValue(d.receiver.URLFile)
		if err != nil {
			return nil, fmt.Errorf("read url_file: %w", err)
		}
		target = strings.TrimSpace(content)
	}
	var payload any = d.message
	if d.receiver.Format == "slack" {
		payload = d.message.slack()
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return nil, errors.New("the URL must start with https:// or http:// and name a host")
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "muster")
	for name, value := range d.receiver.Headers {
		request.Header.Set(name, value)
	}
	return request, nil
}

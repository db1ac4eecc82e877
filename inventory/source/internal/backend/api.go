package backend

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/muster/muster/internal/wait"
)

// AnswerLimit bounds the size of an answer that is not a state.
const AnswerLimit = 4 << 20

// API calls a cloud's services with plain HTTP. Their SDKs would add to the
// start-up time of every command.
type API struct{ Client *http.Client }

// NewAPI takes its proxies and authorities from env.
func NewAPI(env Env) (*API, error) {
	trust, err := TLS(env, nil, false)
	if err != nil {
		return nil, err
	}
	return &API{Client(Transport(env, trust))}, nil
}

// Send sends a request that is safe to repeat, and does so when the failure may
// be a passing one. The watcher retries after a longer outage.
func (a *API) Send(request *http.Request) (*http.Response, error) {
	const tries = 3
	request.Header.Set("User-Agent", UserAgent)
	for try := 1; ; try++ {
		response, err := a.Client.Do(request)
		switch {
		case err != nil && try == tries:
			return nil, RequestFailed(err)
		case err != nil:
		case try == tries, response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests:
			return response, nil
		default:
			response.Body.Close()
		}
		if err := wait.Sleep(request.Context(), time.Duration(try)*200*time.Millisecond); err != nil {
			return nil, err
		}
		if request.GetBody != nil {
			request.Body, err = request.GetBody()
			if err != nil {
				return nil, err
			}
		}
	}
}

// Call is Send for a service that answers in JSON. Any status but 200 is a *Refusal.
func (a *API) Call(ctx context.Context, method, address string, header http.Header, body io.Reader, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return RequestFailed(err)
	}
	if header != nil {
		request.Header = header.Clone()
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	response, err := a.Send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return RefusalIn(response)
	}
	if json.NewDecoder(io.LimitReader(response.Body, AnswerLimit)).Decode(answer) != nil {
		return errors.New("the server's answer is not the JSON that its API promises")
	}
	return nil
}

// Bearer is the header that presents a token.
func Bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// Refusal is an answer other than 200.
type Refusal struct {
	Status int
	// Message is the server's, if it has the form that Google and Azure share.
	Message string
}

// RefusalIn reads the body of the response.
func RefusalIn(response *http.Response) *Refusal {
	var answer struct{ Error struct{ Message string } }
	_ = json.NewDecoder(io.LimitReader(response.Body, AnswerLimit)).Decode(&answer)
	var token string
	_, _ = fmt.Sscanf(response.Request.Header.Get("Authorization"), "Bearer %s", &token)
	return &Refusal{Status: response.StatusCode, Message: Excerpt(answer.Error.Message, token)}
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the server answered %d %s", r.Status, http.StatusText(r.Status))
	if r.Message != "" {
		text += " (" + r.Message + ")"
	}
	return text
}

// StatusOf is the status of a *Refusal, or 0 for any other error.
func StatusOf(err error) int {
	if refusal, is := errors.AsType[*Refusal](err); is {
		return refusal.Status
	}
	return 0
}

package hcp

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/muster/muster/internal/wait"
	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/source/internal/backend"
)

// extractionWait is how long one fetch waits for outputs to be extracted.
const extractionWait = 20 * time.Second

// output is decoded here because go-tfe rounds large numbers, and reads only
// the first page of a workspace's outputs.
type output struct {
	ID         string `json:"id"`
	Attributes struct {
		Name      string          `json:"name"`
		Sensitive bool            `json:"sensitive"`
		Value     json.RawMessage `json:"value"`
	} `json:"attributes"`
}

func (o output) isNull() bool {
	return len(o.Attributes.Value) == 0 || string(o.Attributes.Value) == "null"
}

// fetchOutputs serves a token that may read outputs only. It answers with the
// document of `terraform output -json`.
func (b *Backend) fetchOutputs(ctx context.Context, workspace *tfe.Workspace, previous backend.Revision) (io.ReadCloser, backend.Revision, error) {
	var revision backend.Revision
	outputs, err := b.listOutputs(ctx, workspace)
	if err != nil {
		return nil, revision, err
	}
	if len(outputs) == 0 {
		return nil, revision, fmt.Errorf("%w: the token from %s can read no state there, and the workspace has no outputs", backend.ErrNoState, b.origin)
	}
	revision.Failure, err = b.failure(ctx, workspace, &tfe.StateVersion{})
	if err != nil {
		return nil, revision, err
	}
	listing, err := json.Marshal(outputs)
	if err != nil {
		return nil, revision, err
	}
	revision.ID = fmt.Sprintf("%x %s", sha256.Sum256(listing), revision.Failure)
	if revision.ID == previous.ID {
		return nil, revision, backend.ErrUnchanged
	}

	document, withheld, err := b.outputDocument(ctx, outputs)
	if err != nil {
		return nil, revision, err
	}
	// The first state may have come just after the server said that there is none.
	if version, err := b.currentVersion(ctx, workspace); err == nil && version.DownloadURL != "" {
		return nil, revision, backend.Changing()
	}
	if _, err := b.unlockedWorkspace(ctx); err != nil {
		return nil, revision, err
	}
	if len(withheld) > 0 {
		revision.Warning = fmt.Sprintf("the token from %s may not read these sensitive outputs: %s", b.origin, inventory.Printable(strings.Join(withheld, ", ")))
	}
	return io.NopCloser(bytes.NewReader(document)), revision, nil
}

func (b *Backend) listOutputs(ctx context.Context, workspace *tfe.Workspace) ([]output, error) {
	var outputs []output
	path := "workspaces/" + url.PathEscape(workspace.ID) + "/current-state-version-outputs"
	deadline := time.Now().Add(extractionWait)
	pauses := wait.Doubling(100*time.Millisecond, 2*time.Second)
	number := 1
	for {
		var page struct {
			Data []output `json:"data"`
			Meta struct {
				Pagination struct {
					Next int `json:"next-page"`
				} `json:"pagination"`
			} `json:"meta"`
		}
		err := b.get(ctx, path, &tfe.ListOptions{PageNumber: number, PageSize: 100}, &page)
		switch {
		case hasStatus(err, http.StatusServiceUnavailable):
			if time.Now().After(deadline) || wait.Sleep(ctx, pauses.NextBackOff()) != nil {
				return nil, &backend.BusyError{Reason: "the server is still extracting the outputs of the newest state"}
			}
			// The pages so far may be those of the state before.
			outputs = nil
			number = 1
		case err != nil:
			return nil, err
		case page.Meta.Pagination.Next <= number:
			return append(outputs, page.Data...), nil
		default:
			outputs = append(outputs, page.Data...)
			number = page.Meta.Pagination.Next
		}
	}
}

// outputDocument fetches each sensitive value, which the list leaves null.
func (b *Backend) outputDocument(ctx context.Context, outputs []output) (document []byte, withheld []string, err error) {
	entries := map[string]any{}
	for _, o := range outputs {
		name := o.Attributes.Name
		sensitive := o.Attributes.Sensitive
		if sensitive && o.isNull() {
			var single struct{ Data output }
			if err := b.get(ctx, "state-version-outputs/"+url.PathEscape(o.ID), nil, &single); err != nil && !isDenied(err) {
				return nil, nil, err
			}
			o = single.Data
			if o.isNull() {
				withheld = append(withheld, name)
			}
		}
		entries[name] = map[string]any{"sensitive": sensitive, "type": "dynamic", "value": o.Attributes.Value}
	}
	document, err = json.Marshal(entries)
	return document, withheld, err
}

func (b *Backend) get(ctx context.Context, path string, query, answer any) error {
	request, err := b.api.NewRequest(http.MethodGet, path, query)
	if err != nil {
		return err
	}
	body, err := call(ctx, b, func(ctx context.Context) (*bytes.Buffer, error) {
		var body bytes.Buffer
		return &body, request.Do(ctx, &body)
	})
	if err == nil && json.Unmarshal(body.Bytes(), answer) != nil {
		return errors.New("the answer is not that of HCP Terraform's API")
	}
	return err
}

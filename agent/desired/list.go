package desired

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/muster/muster/inventory"
	"github.com/muster/muster/inventory/format"
	"github.com/muster/muster/inventory/rules"
)

// ListRequest is one call by Ansible's script protocol.
type ListRequest struct {
	// Host is empty for --list.
	Host   string
	NoJump bool
	// Read gives the state. It is not called when the cache has the answer.
	Read func() (*State, error)
	// Applied, which may be nil, gives the applied inventory, or nil.
	Applied func() (*inventory.Inventory, error)
}

// List answers --list or --host. While the state is locked it answers from the
// cache, else from the applied inventory. With neither, the lock is its error.
func (r *Reader) List(request ListRequest) ([]byte, error) {
	options := RenderOptions{Format: "json", NoJump: request.NoJump}
	variant := fmt.Sprintf("%q %q %t", request.Host, r.overrides, request.NoJump)
	answer, err := r.Cached(variant, func() ([]byte, error) {
		state, err := request.Read()
		if err != nil {
			return nil, err
		}
		document, err := state.Render(options)
		if err != nil {
			return nil, err
		}
		return request.answer(document)
	})
	wait, waiting := errors.AsType[*WaitError](err)
	// The applied inventory was built without the command line's settings.
	overridden := r.overrides != rules.Overrides{Legacy: r.overrides.Legacy}
	if !waiting || !wait.Locked || overridden || request.Applied == nil {
		return answer, err
	}
	applied, _ := request.Applied()
	if applied == nil || len(applied.Hosts) == 0 {
		return nil, err
	}
	if document, failure := r.recall(applied, options); failure == nil {
		return request.answer(document)
	}
	return nil, err
}

func (request ListRequest) answer(document *Document) ([]byte, error) {
	if request.Host == "" {
		return document.Encode()
	}
	var text bytes.Buffer
	if err := format.HostJSON(&text, document.Inventory, request.Host); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

// recall is Render for an inventory that was applied, while the state cannot be
// read. It fails if a route needs more of the state than the inventory holds.
func (r *Reader) recall(applied *inventory.Inventory, options RenderOptions) (*Document, error) {
	p := r.pipeline
	built, err := p.Rules.Recall(applied, rules.Input{Workspace: r.workspace})
	if err != nil {
		return nil, err
	}
	input, err := routingToRender(p, built)
	if err != nil {
		return nil, err
	}
	d := newDocument(p, built, built.Inventory, options)
	return d, d.finish(input)
}

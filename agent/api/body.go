package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// decodeBody leaves request as it is for an empty body. It refuses an unknown field,
// since a misspelt id or limit must not widen what is done. The example is for the refusal.
func decodeBody(r *http.Request, request any, example string) error {
	body, err := readBody(r)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(request)
	if err == nil && decoder.More() {
		err = errors.New("more follows the object")
	}
	if err != nil {
		return refusalf(http.StatusBadRequest, "the body is such as %s: %v", example, err)
	}
	return nil
}

// decodeOnlyBody also refuses a query such as ?limit=, which would otherwise be passed over.
func decodeOnlyBody(r *http.Request, request any, example string) error {
	for name := range r.URL.Query() {
		if name != "workspace" {
			return refusalf(http.StatusBadRequest, "the query takes only workspace, not %q; the rest goes in a body such as %s", name, example)
		}
	}
	return decodeBody(r, request, example)
}

// limit refuses what would widen a run by mistake, such as a variable that is not set.
type limit string

func (l *limit) UnmarshalJSON(data []byte) error {
	var pattern string
	switch err := json.Unmarshal(data, &pattern); {
	case err != nil:
		return errors.New("limit is a pattern in one string")
	case isBlank(pattern):
		return errors.New("limit is empty; leave it out to take all of the step's hosts")
	case *l != "":
		return errors.New("limit is given twice; join the patterns with a comma")
	}
	*l = limit(pattern)
	return nil
}

// choice is a list of tags or steps. Like a limit, it may be left out but not empty.
type choice []string

func (c *choice) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*[]string)(c)); err != nil || len(*c) == 0 || slices.ContainsFunc(*c, isBlank) {
		return errors.New("a list of tags or steps needs one name or more, and no empty one")
	}
	return nil
}

// reason is why something is asked for. It has a limit, since the audit keeps it for good.
type reason string

const longestReason = 4096

func (why *reason) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*string)(why)); err != nil || len(*why) > longestReason {
		return fmt.Errorf("reason is a text of up to %d bytes", longestReason)
	}
	return nil
}

// actorFrom reads a body that has nothing but a reason.
func actorFrom(r *http.Request) (context.Context, error) {
	var request struct {
		Reason reason `json:"reason"`
	}
	err := decodeBody(r, &request, `{"reason": "wrong image"}`)
	return actingAs(r, request.Reason), err
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

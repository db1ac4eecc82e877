package api

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/internal/access"
)

const signatureHeader = "X-TFE-Notification-Signature"

// authorised lists the requested workspaces that have a matching webhook secret. An
// unknown pipeline looks like a wrong secret, so that names cannot be guessed.
func (s *Server) authorised(r *http.Request, matches func(secret string) bool) []*agent.Reconciler {
	found, _ := requested(r, s.service.Reconcilers())
	return slices.DeleteFunc(found, func(reconciler *agent.Reconciler) bool {
		return !slices.ContainsFunc(s.secretsOf(reconciler), matches)
	})
}

func (s *Server) secretsOf(reconciler *agent.Reconciler) []string {
	var secrets []string
	for _, spec := range reconciler.Pipeline().Sources {
		var secret string
		own, err := spec.For(reconciler.Workspace())
		if err == nil {
			secret, err = own.WebhookKey()
		}
		if err != nil {
			s.log.Warn("cannot check a webhook", "pipeline", reconciler.Name(), "workspace", reconciler.Workspace(), "error", err)
		} else if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// pokeHook also takes the source's webhook secret, so that a CI job need not
// hold a token that can approve changes and read inventories.
func (s *Server) pokeHook(w http.ResponseWriter, r *http.Request) error {
	if token, err := s.identify(r); err == nil {
		route{access.Operator, endpoint(s.reconcile)}.ServeHTTP(w, withCaller(r, token))
		return nil
	}
	found := s.authorised(r, func(secret string) bool { return sameSecret(secret, bearerOf(r)) })
	if len(found) == 0 {
		return refusalf(http.StatusUnauthorized, "send an operator's token, or the source's webhook_secret, as 'Authorization: Bearer SECRET'")
	}
	return s.poke(w, r, http.StatusAccepted, "poke", found)
}

func (s *Server) hcpHook(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	signature, malformed := hex.DecodeString(r.Header.Get(signatureHeader))
	found := s.authorised(r, func(secret string) bool {
		mac := hmac.New(sha512.New, []byte(secret))
		mac.Write(body)
		return malformed == nil && hmac.Equal(mac.Sum(nil), signature)
	})
	if len(found) == 0 {
		return refusalf(http.StatusUnauthorized, "%s does not match; the notification's token must be the source's webhook_secret", signatureHeader)
	}
	var notification hcpNotification
	if err := json.Unmarshal(body, &notification); err != nil {
		return refusalf(http.StatusBadRequest, "the body is not a notification: %v", err)
	}
	return s.poke(w, r, http.StatusOK, "hcp", notification.toPoke(found))
}

// hcpNotification has the few fields of a notification that muster reads. The
// state itself is always fetched from the source.
type hcpNotification struct {
	Workspace string `json:"workspace_name"`
	// Trigger is set for assessments and other news that is not of a run.
	Trigger       string `json:"trigger"`
	Notifications []struct {
		Trigger string `json:"trigger"`
	} `json:"notifications"`
}

// toPoke picks the workspaces that should read their state again. With
// trigger = "poke" that may start a run, so only the end of HCP's run counts.
func (n hcpNotification) toPoke(reconcilers []*agent.Reconciler) []*agent.Reconciler {
	ended := n.Trigger == "" && len(n.Notifications) == 0
	for _, item := range n.Notifications {
		ended = ended || item.Trigger == "run:completed" || item.Trigger == "run:errored"
	}
	if !ended {
		return nil
	}
	// HCP's name for a workspace may be a prefix followed by Terraform's.
	var best *agent.Reconciler
	for _, reconciler := range reconcilers {
		name := reconciler.Workspace()
		if strings.HasSuffix(n.Workspace, name) && (best == nil || len(name) > len(best.Workspace())) {
			best = reconciler
		}
	}
	if best == nil {
		return reconcilers
	}
	return []*agent.Reconciler{best}
}

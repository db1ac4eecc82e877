package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
)

// gitHook only makes the service ask git, so a request that is replayed does no harm.
func (s *Server) gitHook(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody(r)
	if err != nil {
		return err
	}
	// An unknown pipeline looks like a wrong secret, so that names cannot be guessed.
	found, _ := requested(r, s.service.Reconcilers())
	asked := []string{}
	for _, reconciler := range found {
		for _, repository := range reconciler.Pipeline().Repositories {
			if repository.WebhookSecret == "" || !isSignedPush(r.Header, body, repository.WebhookSecret) {
				continue
			}
			reconciler.Pushed(repository.Name)
			s.logGrant(r, "git", reconciler)
			if !slices.Contains(asked, repository.Name) {
				asked = append(asked, repository.Name)
			}
		}
	}
	if len(asked) == 0 {
		return refusalf(http.StatusUnauthorized, "the request is not signed with a repository's webhook_secret")
	}
	return sendJSON(w, r, http.StatusAccepted, map[string]any{"repositories": asked})
}

// isSignedPush takes GitHub's signature, GitLab's secret token, and GitLab's signing
// token, which follows the Standard Webhooks specification.
func isSignedPush(header http.Header, body []byte, secret string) bool {
	if sameSecret("sha256="+hex.EncodeToString(signed([]byte(secret), "", body)), header.Get("X-Hub-Signature-256")) {
		return true
	}
	if sameSecret(secret, header.Get("X-Gitlab-Token")) {
		return true
	}
	encoded, isSigningToken := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !isSigningToken || err != nil || len(key) == 0 {
		return false
	}
	want := "v1," + base64.StdEncoding.EncodeToString(signed(key, header.Get("Webhook-Id")+"."+header.Get("Webhook-Timestamp")+".", body))
	return slices.ContainsFunc(strings.Fields(header.Get("Webhook-Signature")), func(given string) bool { return sameSecret(want, given) })
}

func signed(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

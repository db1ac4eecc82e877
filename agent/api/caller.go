package api

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/muster/muster/agent"
	"github.com/muster/muster/agent/web"
	"github.com/muster/muster/internal/access"
)

type callerKey struct{}

func withCaller(r *http.Request, token access.Token) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), callerKey{}, token))
}

// callerOf gives a token with no role, which may do and see nothing, for a request that has none.
func callerOf(r *http.Request) access.Token {
	token, _ := r.Context().Value(callerKey{}).(access.Token)
	return token
}

func bearerOf(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

// identify tries the session after a bearer that is unknown, which may be a proxy's own.
func (s *Server) identify(r *http.Request) (access.Token, error) {
	token, err := s.tokens.Identify(bearerOf(r))
	if session := s.sessionOf(r); session != "" && errors.Is(err, access.ErrUnknown) {
		token, err = s.tokens.Resume(session)
	}
	return token, s.refusalOf(err)
}

// refusalOf words an error of the store for someone who has not been let in.
func (s *Server) refusalOf(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, access.ErrExpired):
		return refusalf(http.StatusUnauthorized, "the token has expired; `muster token create` makes another")
	case errors.Is(err, access.ErrUnknown):
		return refusalf(http.StatusUnauthorized, "send a token as 'Authorization: Bearer TOKEN'; `muster token create` makes one")
	}
	// Anyone can ask, so a fault that lasts must not fill the service's log.
	if s.lastFault.Swap(err.Error()) != err.Error() {
		s.log.Error("cannot check tokens", "error", err)
	}
	return refusalf(http.StatusServiceUnavailable, "the service cannot use its tokens; its log says why")
}

func (s *Server) requireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isPage := r.Method == http.MethodGet && r.URL.Path == "/"
		if isPage && r.URL.Query().Has("token") {
			endpoint(s.signIn).ServeHTTP(w, r)
			return
		}
		token, err := s.identify(r)
		switch {
		case err == nil:
			s.connections.protect(r)
			next.ServeHTTP(w, withCaller(r, token))
		case isPage && statusOf(err) == http.StatusUnauthorized:
			web.AskToSignIn(w, false)
		default:
			refuse(w, statusOf(err), err.Error())
		}
	})
}

// route is a handler for the tokens that have a role, or a greater one. With no role it is for nobody.
type route struct {
	needs   access.Role
	handler http.Handler
}

func (route route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := requireRole(r, route.needs, "this"); err != nil {
		refuse(w, statusOf(err), err.Error())
		return
	}
	route.handler.ServeHTTP(w, r)
}

func requireRole(r *http.Request, needed access.Role, what string) error {
	caller := callerOf(r)
	if caller.Role.Includes(needed) {
		return nil
	}
	return refusalf(http.StatusForbidden, "%s needs the role %s, and the token %s has the role %s", what, needed, caller.Name, caller.Role)
}

// visible lists the pipelines that the caller may know of. To it there are no others.
func (s *Server) visible(r *http.Request) []*agent.Reconciler {
	return slices.DeleteFunc(slices.Clone(s.service.Reconcilers()), func(reconciler *agent.Reconciler) bool {
		return !callerOf(r).Sees(reconciler.Name())
	})
}

func showCaller(w http.ResponseWriter, r *http.Request) error {
	return sendJSON(w, r, http.StatusOK, callerOf(r))
}

// sameSecret compares digests, so that its timing reveals neither a secret's content nor its length.
func sameSecret(a, b string) bool {
	sumA := sha256.Sum256([]byte(a))
	sumB := sha256.Sum256([]byte(b))
	return hmac.Equal(sumA[:], sumB[:])
}

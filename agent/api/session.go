package api

import (
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/muster/muster/agent/web"
	"github.com/muster/muster/internal/access"
)

func (s *Server) sessionOf(r *http.Request) string {
	cookie, err := r.Cookie(s.cookieName)
	if err != nil {
		return ""
	}
	return cookie.Value
}

// signIn trades a token, from a link or the form, for a cookie, and takes it out of the address bar.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	session, err := s.tokens.SignIn(strings.TrimSpace(r.FormValue("token")))
	if err == nil {
		// The browser is about to forget its earlier session, and could then never end it.
		err = s.endSessions(r)
	}
	if errors.Is(err, access.ErrUnknown) || errors.Is(err, access.ErrExpired) {
		web.AskToSignIn(w, true)
		return nil
	}
	if err != nil {
		return s.refusalOf(err)
	}
	// With no Path, the cookie is for the page's folder as the browser knows it. So it has a
	// proxy's prefix, whatever that is, and the other applications behind the proxy never get it.
	cookie := s.cookie(r)
	cookie.Value = session
	cookie.MaxAge = int(access.SessionLength.Seconds())
	http.SetCookie(w, cookie)
	// http.Redirect would make the path absolute, which a proxy's prefix breaks. Since this has
	// no fragment, the browser keeps its own, and comes to the view that was asked for.
	w.Header().Set("Location", "./")
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) error {
	if err := s.endSessions(r); err != nil {
		return s.refusalOf(err)
	}
	// Under a prefix that --url does not name, the browser keeps a cookie that opens nothing.
	cookie := s.cookie(r)
	cookie.Path = path.Join("/", s.url.EscapedPath())
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// endSessions ends all that a request carries. It has several if the service is reached under several paths.
func (s *Server) endSessions(r *http.Request) error {
	for _, cookie := range r.CookiesNamed(s.cookieName) {
		if err := s.tokens.SignOut(cookie.Value); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) cookie(r *http.Request) *http.Cookie {
	secure := r.TLS != nil || s.url.Scheme == "https" || r.Header.Get("X-Forwarded-Proto") == "https"
	return &http.Cookie{Name: s.cookieName, HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: secure}
}

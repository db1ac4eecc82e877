package api

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster/muster/agent/web"
)

// guard applies to every request, before any route is chosen.
func (s *Server) guard(next http.Handler) http.Handler {
	policy := web.ContentSecurityPolicy()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		// With no-referrer, browsers would send the page's own posts as "Origin: null".
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		switch {
		case !s.isOwnHost(hostOf(r.Host)):
			refuse(w, http.StatusForbidden, "this listener does not answer to that Host; add the name with --allow-host or --url")
		case !s.isOwnOrigin(r):
			refuse(w, http.StatusForbidden, "requests from other origins are refused")
		case r.ContentLength > maxBody:
			refuse(w, http.StatusRequestEntityTooLarge, bodyTooLarge)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

func hostOf(hostPort string) string {
	if host, _, err := net.SplitHostPort(hostPort); err == nil {
		hostPort = host
	}
	return strings.TrimSuffix(strings.ToLower(strings.Trim(hostPort, "[]")), ".")
}

// isOwnHost stops DNS rebinding. The port is ignored, since a tunnel changes it.
func (s *Server) isOwnHost(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		// Rebinding needs a name, so an IP address is safe. Behind NAT the listener
		// cannot know its own addresses, so it accepts any unless it is on loopback.
		if address.IsLoopback() || !s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			return true
		}
	}
	names := append([]string{"localhost", s.options.Address, s.url.Host}, s.options.AllowedHosts...)
	if host != "" && slices.ContainsFunc(names, func(name string) bool { return hostOf(name) == host }) {
		return true
	}
	return s.certificate != nil && s.certificate.covers(host)
}

// isOwnOrigin lets another site link to the page, and do nothing else. Another
// port of the same host is another origin: on a bastion it is another user.
func (s *Server) isOwnOrigin(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
	default:
		if r.Method != http.MethodGet || r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Dest") != "document" {
			return false
		}
	}
	// A proxy may have ended TLS, so the request's own scheme is not known.
	own := []string{"", "https://" + r.Host, s.url.Scheme + "://" + s.url.Host}
	if r.TLS == nil {
		own = append(own, "http://"+r.Host)
	}
	origin := r.Header.Get("Origin")
	return slices.ContainsFunc(own, func(candidate string) bool { return strings.EqualFold(candidate, origin) })
}

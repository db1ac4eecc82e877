// Package web is the status page: static files that read /api/v1. They are
// served as they are written, and load nothing from elsewhere.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
)

//go:embed index.html static
var files embed.FS

// The sign-in page carries its own style, since every other file needs the token.
//
//go:embed signin.html
var signInPage string

// Handler serves / and /static/.
//
// Deprecated: This is for muster's own use. api.Listen serves the page.
func Handler() http.Handler {
	return http.FileServerFS(files)
}

// AskToSignIn answers 401 with a page that says how.
//
// Deprecated: This is for muster's own use. api.Listen serves the page.
func AskToSignIn(w http.ResponseWriter, wrongToken bool) {
	page := signInPage
	if wrongToken {
		page = strings.Replace(page, `role="alert" hidden`, `role="alert"`, 1)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("WWW-Authenticate", `Bearer realm="muster"`)
	w.WriteHeader(http.StatusUnauthorized)
	_, _ = io.WriteString(w, page)
}

// ContentSecurityPolicy allows the page's own files and nothing else. Trusted
// Types make the browser refuse any script that would turn text into markup.
//
// Deprecated: This is for muster's own use. api.Listen sends the policy.
func ContentSecurityPolicy() string {
	_, style, _ := strings.Cut(signInPage, "<style>")
	style, _, _ = strings.Cut(style, "</style>")
	digest := sha256.Sum256([]byte(style))
	return "default-src 'none'; script-src 'self'; style-src 'self' 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'; " +
		"img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; " +
		"require-trusted-types-for 'script'; trusted-types 'none'"
}

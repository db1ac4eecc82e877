// Package urlsecret keeps the credentials in URLs out of logs and files.
package urlsecret

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	userPart  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://)[^/\s]*@`) })
	queryPart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(://[^\s?"]*)\?[^\s"]*`) })
)

// Hide is for messages. It drops the whole user and query of every URL in the
// text, since those are where passwords and signatures go.
func Hide(text string) string {
	text = userPart().ReplaceAllString(text, "$1")
	return queryPart().ReplaceAllString(text, "$1")
}

// Remove is for a URL that must still work. It drops only the password, and the
// parameters that are named like a credential. A URL without any is returned as
// it was written.
func Remove(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		// The parser's error would quote the URL.
		return "", errors.New("not a valid URL")
	}
	_, changed := parsed.User.Password()
	if changed {
		parsed.User = url.User(parsed.User.Username())
	}
	query := parsed.Query()
	for name := range query {
		if namesCredential(name) {
			delete(query, name)
			parsed.RawQuery = query.Encode()
			changed = true
		}
	}
	if !changed {
		return address, nil
	}
	return parsed.String(), nil
}

func namesCredential(parameter string) bool {
	words := []string{"password", "token", "secret", "sig", "access_key"}
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(strings.ToLower(parameter), word) })
}

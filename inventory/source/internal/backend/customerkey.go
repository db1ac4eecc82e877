package backend

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
)

// CustomerKey gives the headers with which Google and Azure take the key of an
// encrypted object. prefix starts their names, and setting is where the key came from.
func CustomerKey(prefix, setting, encoded string) (http.Header, error) {
	header := http.Header{}
	if encoded == "" {
		return header, nil
	}
	key, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(key) != 32 {
		return nil, fmt.Errorf("%s is not 32 bytes in base64", setting)
	}
	digest := sha256.Sum256(key)
	header.Set(prefix+"-Encryption-Algorithm", "AES256")
	header.Set(prefix+"-Encryption-Key", base64.StdEncoding.EncodeToString(key))
	header.Set(prefix+"-Encryption-Key-Sha256", base64.StdEncoding.EncodeToString(digest[:]))
	return header, nil
}

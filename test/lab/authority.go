package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Certificate is a certificate and its key, in PEM.
type Certificate struct {
	PEM, Key string

	parsed *x509.Certificate
	key    *ecdsa.PrivateKey
}

// NewAuthority makes a certificate authority.
func NewAuthority(t testing.TB) *Certificate {
	t.Helper()
	return sign(t, nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab " + rand.Text()}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// ForServer issues a certificate for those addresses and names.
func (authority *Certificate) ForServer(t testing.TB, names ...string) *Certificate {
	t.Helper()
	template := &x509.Certificate{NotAfter: authority.parsed.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(t, authority, template)
}

// ForAdministrator issues a Kubernetes administrator's certificate, which has
// expired if validFor is negative.
func (authority *Certificate) ForAdministrator(t testing.TB, validFor time.Duration) *Certificate {
	t.Helper()
	return sign(t, authority, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		NotAfter: time.Now().Add(validFor), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func sign(t testing.TB, authority *Certificate, template *x509.Certificate) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	if authority == nil {
		authority = &Certificate{parsed: template, key: key}
	}
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	signed, err := x509.CreateCertificate(rand.Reader, template, authority.parsed, key.Public(), authority.key)
	Must(t, err)
	parsed, err := x509.ParseCertificate(signed)
	Must(t, err)
	keyBytes, err := x509.MarshalECPrivateKey(key)
	Must(t, err)
	return &Certificate{
		PEM:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		Key:    string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes})),
		parsed: parsed, key: key,
	}
}

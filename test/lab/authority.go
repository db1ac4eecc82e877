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
	return mustSign(t, nil, authorityTemplate())
}

func authorityTemplate() *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: "lab " + rand.Text()}, NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

// ForServer issues a certificate for those addresses and names.
func (authority *Certificate) ForServer(t testing.TB, names ...string) *Certificate {
	t.Helper()
	return mustSign(t, authority, authority.serverTemplate(names))
}

func (authority *Certificate) serverTemplate(names []string) *x509.Certificate {
	template := &x509.Certificate{NotAfter: authority.parsed.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

// ForAdministrator issues a Kubernetes administrator's certificate, which has
// expired if validFor is negative.
func (authority *Certificate) ForAdministrator(t testing.TB, validFor time.Duration) *Certificate {
	t.Helper()
	return mustSign(t, authority, &x509.Certificate{
		Subject:  pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		NotAfter: time.Now().Add(validFor), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

func mustSign(t testing.TB, authority *Certificate, template *x509.Certificate) *Certificate {
	t.Helper()
	certificate, err := sign(authority, template)
	Must(t, err)
	return certificate
}

func sign(authority *Certificate, template *x509.Certificate) (*Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if authority == nil {
		authority = &Certificate{parsed: template, key: key}
	}
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	signed, err := x509.CreateCertificate(rand.Reader, template, authority.parsed, key.Public(), authority.key)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, err
	}
	keyBytes, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return &Certificate{
		PEM:    string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		Key:    string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyBytes})),
		parsed: parsed, key: key,
	}, nil
}

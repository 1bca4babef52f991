package transport

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Credentials authenticate the hosts of one run. They travel only on the control pipes.
type Credentials struct {
	Secret string
	// Certificate and Key, if set, make every connection use mutual TLS. The
	// certificate is self-signed, and the only one that the run's hosts trust.
	Certificate []byte
	Key         ed25519.PrivateKey
}

const serverName = "quorumlab"

// NewCredentials generates a run's secret and, if encrypted, its certificate.
func NewCredentials(encrypted bool) (Credentials, error) {
	c := Credentials{Secret: rand.Text()}
	if !encrypted {
		return c, nil
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return c, fmt.Errorf("generate the run's key: %w", err)
	}
	// The margins allow for machines whose clocks are wrong.
	template := &x509.Certificate{
		DNSNames:  []string{serverName},
		NotBefore: time.Now().AddDate(0, 0, -7), NotAfter: time.Now().AddDate(0, 0, 14),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if c.Certificate, err = x509.CreateCertificate(rand.Reader, template, template, public, private); err != nil {
		return c, fmt.Errorf("generate the run's certificate: %w", err)
	}
	c.Key = private
	return c, nil
}

func (c Credentials) transportCredentials() (credentials.TransportCredentials, error) {
	if c.Certificate == nil {
		return insecure.NewCredentials(), nil
	}
	certificate, err := x509.ParseCertificate(c.Certificate)
	if err != nil {
		return nil, fmt.Errorf("parse the run's certificate: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return credentials.NewTLS(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: c.Key}},
		MinVersion:   tls.VersionTLS13,
		RootCAs:      trusted, ServerName: serverName, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}), nil
}

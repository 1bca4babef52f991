package sidecar

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/quorumlab/quorumlab/harness/external"
)

// identity is a host's side of mutual TLS. An external system verifies host names, which
// were unknown when the run's certificate was made. So each host derives the same
// authority from the run's key, and issues a certificate for all the addresses.
type identity struct {
	authority, certificate, key []byte // DER
	config                      *tls.Config
}

func newIdentity(key ed25519.PrivateKey, addresses []string) (*identity, error) {
	// The margins allow for machines whose clocks are wrong.
	notBefore, notAfter := time.Now().AddDate(0, 0, -7), time.Now().AddDate(0, 0, 14)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "quorumlab run"}, NotBefore: notBefore, NotAfter: notAfter,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "quorumlab host"}, NotBefore: notBefore, NotAfter: notAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses: []net.IP{net.ParseIP(loopback)},
	}
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address) // the coordinator joined them
		if ip := net.ParseIP(host); ip != nil {
			leaf.IPAddresses = append(leaf.IPAddresses, ip)
		} else {
			leaf.DNSNames = append(leaf.DNSNames, host)
		}
	}
	id := &identity{}
	var errs [4]error
	id.authority, errs[0] = x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	id.certificate, errs[1] = x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), key)
	id.key, errs[2] = x509.MarshalPKCS8PrivateKey(key)
	authority, errs[3] = x509.ParseCertificate(id.authority)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("create the host's certificate: %w", err)
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(authority)
	id.config = &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{id.certificate}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		MinVersion: tls.VersionTLS12, // etcd 3.4 has no later one
	}
	return id, nil
}

// writeFiles stores the identity in dir, readable only by the user.
func (id *identity) writeFiles(dir string) (files *external.TLSFiles, err error) {
	write := func(name, blockType string, der []byte) string {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: blockType, Bytes: der}), 0o600))
		return path
	}
	files = &external.TLSFiles{
		Authority:   write("authority.pem", "CERTIFICATE", id.authority),
		Certificate: write("certificate.pem", "CERTIFICATE", id.certificate),
		Key:         write("key.pem", "PRIVATE KEY", id.key),
	}
	return files, err
}

package testcluster

import (
	"crypto/rand"
	"errors"
	"net/netip"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

const certFile, keyFile, tokenFile = "tls.crt", "tls.key", "tokens.csv"

// writeCredentials makes a serving certificate and an administrator's token, and sets c.Config.
func (c *Cluster) writeCredentials(address netip.AddrPort) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(address.Addr().String(), nil, nil)
	if err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://" + address.String(),
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS:             -1,
	}
	return errors.Join(
		os.WriteFile(c.path(certFile), certificate, 0o600),
		os.WriteFile(c.path(keyFile), key, 0o600),
		os.WriteFile(c.path(tokenFile), []byte(c.Config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(c.Kubeconfig, c.Config),
	)
}

// WriteKubeconfig saves cfg's address, token and impersonated user as a kubeconfig file.
func WriteKubeconfig(path string, cfg *rest.Config) error {
	const name = "reconcilekit"
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: cfg.BearerToken, Impersonate: cfg.Impersonate.UserName}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// As returns a config that acts as user, who may do only what RBAC grants. A ServiceAccount's
// user is "system:serviceaccount:<namespace>:<name>".
func (c *Cluster) As(user string) *rest.Config {
	cfg := rest.CopyConfig(c.Config)
	cfg.Impersonate.UserName = user
	return cfg
}

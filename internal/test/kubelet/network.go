package kubelet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// sharedAddress is the one loopback address that every system has.
	sharedAddress = "127.0.0.1"
	// claimPort is bound, over UDP, on each address in use. The kernel thus keeps stand-ins in other processes off it,
	// and frees it when ours dies.
	claimPort = "5556"
)

// address is a Pod's IP.
type address struct {
	ip    string
	claim net.PacketConn
}

func claimAddress() address {
	for range 20 {
		ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
		if claim, err := net.ListenPacket("udp4", net.JoinHostPort(ip, claimPort)); err == nil {
			return address{ip: ip, claim: claim}
		}
	}
	return address{ip: sharedAddress}
}

func (a address) release() {
	if a.claim != nil {
		_ = a.claim.Close()
	}
}

// resolveMasterHost replaces the Service name that follows --master-host in argv by a Pod's IP.
func (k *Kubelet) resolveMasterHost(ctx context.Context, namespace string, argv []string) error {
	const flag = "--master-host"
	for i, arg := range argv {
		host, joined := strings.CutPrefix(arg, flag+"=")
		if !joined && (i == 0 || argv[i-1] != flag) {
			continue
		}
		ip, err := k.resolve(ctx, namespace, host)
		if err != nil {
			return fmt.Errorf("resolving %s: %w", host, err)
		}
		argv[i] = strings.TrimSuffix(arg, host) + ip
	}
	return nil
}

func (k *Kubelet) resolve(ctx context.Context, namespace, host string) (string, error) {
	if net.ParseIP(host).IsLoopback() {
		return host, nil
	}
	name, otherNamespace, qualified := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(host, ".cluster.local"), ".svc"), ".")
	if qualified {
		namespace = otherNamespace
	}
	service, err := k.api.Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)

	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.workers {
		pod := w.pod.Load()
		selected := pod.Namespace == namespace && !selector.Empty() && selector.Matches(labels.Set(pod.Labels))
		if selected && w.alive() && pod.DeletionTimestamp == nil && !w.removed.Load() {
			return w.address.ip, nil
		}
	}
	return "", fmt.Errorf("service %q selects no running Pod", name)
}

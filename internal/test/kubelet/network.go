package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	// sharedAddress is the one loopback address that every system has.
	sharedAddress = "127.0.0.1"
	// claimPort is bound, over UDP, on each address in use. The kernel thus keeps stand-ins in other processes off it,
	// and frees it when ours dies.
	claimPort = "5556"

	clusterDomain = ".cluster.local"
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

// resolveHosts replaces the host names in argv and in c.env by the addresses of Pods.
func (k *Kubelet) resolveHosts(ctx context.Context, c *container, argv []string) error {
	services, err := k.api.Services(c.pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	isHost := func(name string) bool {
		_, subdomain, _ := strings.Cut(name, ".")
		ofHeadless := slices.ContainsFunc(services.Items, func(s corev1.Service) bool { return s.Name == subdomain && headless(&s) })
		return ofHeadless || strings.HasSuffix(strings.TrimSuffix(name, clusterDomain), ".svc")
	}
	var errs []error
	resolve := func(host string) string {
		ip, err := k.Resolve(ctx, c.pod.Namespace, host)
		if err != nil {
			errs = append(errs, fmt.Errorf("resolving %s: %w", host, err))
		}
		return ip
	}
	resolveWithin := func(text string) string {
		return dottedName.ReplaceAllStringFunc(text, func(name string) string {
			if isHost(name) {
				return resolve(name)
			}
			return name
		})
	}

	const flag = "--master-host"
	for i, arg := range argv {
		host, joined := strings.CutPrefix(arg, flag+"=")
		if followsFlag := i > 0 && argv[i-1] == flag; joined || followsFlag {
			argv[i] = strings.TrimSuffix(arg, host) + resolve(host)
		} else {
			argv[i] = resolveWithin(arg)
		}
	}
	for name, value := range c.env {
		c.env[name] = resolveWithin(value)
	}
	return cmp.Or(errs...)
}

var dottedName = regexp.MustCompile(`[\w-]+(\.[\w-]+)+`)

func headless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// Resolve returns the address of a ready Pod behind host, as seen from namespace. host is SERVICE or POD.SERVICE, and
// may go on with .NAMESPACE.svc and .cluster.local.
func (k *Kubelet) Resolve(ctx context.Context, namespace, host string) (string, error) {
	if net.ParseIP(host).IsLoopback() {
		return host, nil
	}
	name, qualified := strings.CutSuffix(strings.TrimSuffix(host, clusterDomain), ".svc")
	if last := strings.LastIndex(name, "."); qualified && last >= 0 {
		name, namespace = name[:last], name[last+1:]
	}
	hostname, name, ofPod := strings.Cut(name, ".")
	if !ofPod {
		name = hostname
	}
	service, err := k.api.Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	if ofPod && !headless(service) {
		return "", fmt.Errorf("service %q is not headless, so its Pods have no names", name)
	}
	selector := labels.SelectorFromSet(service.Spec.Selector)

	k.mu.Lock()
	defer k.mu.Unlock()
	for _, w := range k.workers {
		pod := w.pod.Load()
		selected := pod.Namespace == namespace && !selector.Empty() && selector.Matches(labels.Set(pod.Labels))
		named := pod.Spec.Hostname == hostname && pod.Spec.Subdomain == name
		if !selected || w.removed.Load() {
			continue
		}
		if ofPod && !named {
			continue
		}
		if ready := w.ready() && pod.DeletionTimestamp == nil; ready || service.Spec.PublishNotReadyAddresses {
			return w.address.ip, nil
		}
	}
	return "", fmt.Errorf("service %q selects no such Pod that is ready", name)
}

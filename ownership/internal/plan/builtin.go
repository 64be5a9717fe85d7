package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/reconcilekit/reconcilekit/ownership/internal/fieldset"
)

// This file holds what the API server does to its own kinds, and neither a refusal nor a dry run shows.

// DropAggregatedRules removes the rules of a ClusterRole that has an aggregationRule. Kubernetes' controller
// overwrites them, so they are never ours.
func DropAggregatedRules(role map[string]any) {
	if role["aggregationRule"] != nil {
		delete(role, "rules")
	}
}

// IsHeadless reports whether a Service has "clusterIP: None".
func IsHeadless(service runtime.Object) bool {
	switch s := service.(type) {
	case *corev1.Service:
		return s.Spec.ClusterIP == corev1.ClusterIPNone || slices.Contains(s.Spec.ClusterIPs, corev1.ClusterIPNone)
	case runtime.Unstructured:
		ip, _, _ := unstructured.NestedString(s.UnstructuredContent(), "spec", "clusterIP")
		ips, _, _ := unstructured.NestedStringSlice(s.UnstructuredContent(), "spec", "clusterIPs")
		return ip == corev1.ClusterIPNone || slices.Contains(ips, corev1.ClusterIPNone)
	}
	return false
}

// DiagnoseHeadless finds a Replacement if we made a Service headless, and now leave its address to the server. An
// update keeps the old address where none is given, so the Service would silently stay headless.
func DiagnoseHeadless(r Refused, server DryRuns) (Diagnosis, error) {
	ip, ips := fieldset.Names("spec", "clusterIP"), fieldset.Names("spec", "clusterIPs")
	ours := r.Live.At(ip).Ours() || r.Live.At(ips).Ours()
	needsAddress := r.Desired.At(fieldset.Names("spec", "type")).Value() != string(corev1.ServiceTypeExternalName)
	wantedIP, _ := r.Desired.At(ip).Value().(string)
	wantedIPs, _ := r.Desired.At(ips).Value().([]any)
	if !ours || !needsAddress || wantedIP != "" || len(wantedIPs) > 0 {
		return Diagnosis{}, nil
	}
	// Sending an empty address makes the field ours too, although admission or an earlier owner made the Service headless.
	d := diagnoser{Refused: r, server: server}
	if admittedIP := d.admitted().At(ip).Value(); admittedIP == corev1.ClusterIPNone || d.failure != nil {
		return Diagnosis{}, d.failure
	}
	changed, proven := d.changedSinceLastApply()
	sendsEmpty := r.Desired.At(ip) != nil || r.Desired.At(ips) != nil
	switch {
	case !sendsEmpty, ip.Overlaps(changed), ips.Overlaps(changed):
		return replacement([]fieldset.Path{ip}, ""), nil
	case !proven:
		return replacement([]fieldset.Path{ip}, "the stored hash does not show that we made it headless"), nil
	}
	return Diagnosis{}, nil
}

// WithoutAllocations returns a Service without the addresses and node ports that the live one holds. The server
// allocates before it validates, so a dry run of the replacement would only say that they are taken.
func WithoutAllocations(service, live map[string]any) map[string]any {
	service = runtime.DeepCopyJSON(service)
	spec, _ := service["spec"].(map[string]any)
	held, _ := live["spec"].(map[string]any)
	isBalancer := spec["type"] == string(corev1.ServiceTypeLoadBalancer)
	hasAddress := held["clusterIP"] != corev1.ClusterIPNone && spec["type"] != string(corev1.ServiceTypeExternalName)
	ips, _ := spec["clusterIPs"].([]any)
	keepsAddress := spec["clusterIP"] == held["clusterIP"] || slices.Contains(ips, held["clusterIP"])
	if hasAddress && keepsAddress {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	// Where the type does not allow a port, it stays, for validation to refuse.
	checksHealth := isBalancer && spec["externalTrafficPolicy"] == string(corev1.ServiceExternalTrafficPolicyLocal)
	if checksHealth && spec["healthCheckNodePort"] == held["healthCheckNodePort"] {
		delete(spec, "healthCheckNodePort")
	}
	if isBalancer || spec["type"] == string(corev1.ServiceTypeNodePort) {
		for _, port := range portsOf(spec) {
			if slices.ContainsFunc(portsOf(held), func(old map[string]any) bool { return old["nodePort"] == port["nodePort"] }) {
				delete(port, "nodePort")
			}
		}
	}
	return service
}

func portsOf(spec map[string]any) (ports []map[string]any) {
	items, _ := spec["ports"].([]any)
	for _, item := range items {
		if port, ok := item.(map[string]any); ok {
			ports = append(ports, port)
		}
	}
	return ports
}

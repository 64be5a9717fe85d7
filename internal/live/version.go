package live

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Older compares two resourceVersions. It is false for those that cannot be compared, as an aggregated API server's may be.
func Older(version, than string) bool {
	if than == "" || version == than {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
}

// Unordered reports whether two resourceVersions differ in a way that does not tell which is the older. Whoever
// relies on Older to notice a stale cache must then ask the API server.
func Unordered(a, b string) bool {
	if a == "" || b == "" || a == b {
		return false
	}
	_, err := resourceversion.CompareResourceVersion(a, b)
	return err != nil
}

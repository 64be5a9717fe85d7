package ownership

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/canonical"
	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Checksum returns 32 hexadecimal digits that change with the content of the given ConfigMaps and
// Secrets. Put it in an annotation of a pod template to roll the pods when that content changes.
//
// It covers data, binaryData and stringData, and is the same for the desired and the live object, typed
// or unstructured, in any order. It is salted with each object's name and a Secret's namespace, so set
// that on a desired Secret too. Whoever can read it can still test guesses, so it does not protect a weak
// password. Of any other kind it covers all but the metadata and status. A metadata-only object shows no
// content, so its checksum changes with every edit, a label's too. Nil objects are skipped. Its results
// never change between releases.
func Checksum(objs ...client.Object) string {
	var sums []string
	for _, obj := range objs {
		if !kinds.IsNil(obj) {
			sums = append(sums, canonical.Checksum(obj))
		}
	}
	slices.Sort(sums)
	sum := sha256.Sum256([]byte(strings.Join(sums, "")))
	return hex.EncodeToString(sum[:16])
}

// Package canonical encodes a child under the zero-value rule, and hashes that encoding.
//
// The hash is stored on every child, so the encoding is a stored format: a change to it costs every
// user one write for each child.
package canonical

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"hash/maphash"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilekit/reconcilekit/ownership/internal/kinds"
)

// Codec encodes the objects of one kind.
type Codec struct {
	Kind *kinds.Kind
	// Marks, if not nil, are left out of every encoding.
	Marks Marks
}

// Marks recognises what the library adds to a child, as opposed to what its author wrote.
type Marks interface {
	IsMark(labelOrAnnotation string) bool
	RefersToOwner(*metav1.OwnerReference) bool
}

// Hash returns the value of the hash annotation. It is salted with the owner and the child's name, so that
// equal Secrets have different hashes and no table of guesses serves for two.
func (c Codec) Hash(desired client.Object, ownerID string, key kinds.Key) string {
	e := c.encode(desired, nil, true)
	defer e.release()
	for _, salt := range [...]string{ownerID, c.Kind.GVK.Group, c.Kind.GVK.Version, c.Kind.GVK.Kind, key.Namespace, key.Name} {
		e.string(salt)
	}
	return ShortHash(e.buf)
}

// ShortHash returns 22 characters that stand for b.
func ShortHash(b []byte) string {
	sum := sha256.Sum256(b)
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// Fingerprint is a quick Hash for use in memory. If like is not nil, only the labels and annotations
// that like has count. The error says why obj cannot be encoded.
func (c Codec) Fingerprint(seed maphash.Seed, obj, like client.Object) (uint64, error) {
	e := c.encode(obj, like, true)
	defer e.release()
	return maphash.Bytes(seed, e.buf), e.err
}

// JSON returns what an apply of obj sets. If like is not nil, only the labels and annotations that like has count.
func (c Codec) JSON(obj, like client.Object) string {
	e := c.encode(obj, like, false)
	defer e.release()
	return string(e.buf)
}

// Document is JSON as a tree. It has no kind, name or status.
func (c Codec) Document(obj client.Object) (map[string]any, error) {
	return decode(c.encode(obj, nil, false))
}

// SparseDocument is what Fingerprint hashes, as a tree.
func (c Codec) SparseDocument(obj, like client.Object) (map[string]any, error) {
	return decode(c.encode(obj, like, true))
}

func decode(e *encoder) (document map[string]any, err error) {
	defer e.release()
	if e.err != nil {
		return nil, e.err
	}
	err = utiljson.Unmarshal(e.buf, &document)
	return document, err
}

// Stored returns obj as the API server stores it, which differs only for a Secret.
func (c Codec) Stored(obj client.Object) client.Object {
	if c.Kind.IsSecret() {
		return FoldStringData(obj)
	}
	return obj
}

// SameContent reports whether two built-in objects of one Go form are equal apart from metadata and status.
func SameContent(a, b client.Object) bool {
	x, y := newEncoder(true, false), newEncoder(true, false)
	defer x.release()
	defer y.release()
	x.content(a, false)
	y.content(b, false)
	return bytes.Equal(x.buf, y.buf)
}

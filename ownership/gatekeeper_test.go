package ownership_test

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file puts admission policies and webhooks in front of a test's namespace.

// admissionProbe names a ConfigMap that each of them refuses to create, which shows when it is in force.
const admissionProbe = "admission-probe"

// enforcePolicy has a ValidatingAdmissionPolicy judge every update in the test's namespace by one validation.
func (e *env) enforcePolicy(validation string) {
	e.createUntilTheEnd(parse(e, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: `+e.ns+`}, spec: {
		validations: [{expression: "request.operation != 'CREATE'", message: in force}, `+validation+`],
		matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+e.ns+`}}, resourceRules: [
			{operations: [UPDATE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], scope: Namespaced},
			{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps], resourceNames: [`+admissionProbe+`-policy]}]}}}`))
	e.createUntilTheEnd(parse(e, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: `+e.ns+`},
		spec: {policyName: `+e.ns+`, validationActions: [Deny]}}`))
	e.awaitRefusalOf(admissionProbe + "-policy")
}

// rewriteOnCreate has a webhook apply a JSON patch, by kind, to each object that is created in the test's namespace.
func (e *env) rewriteOnCreate(patches map[string]string) {
	e.serveWebhook("MutatingWebhookConfiguration", func(req *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		patch := patches[req.Kind.Kind]
		if req.Operation != admissionv1.Create || patch == "" {
			return admissionv1.AdmissionResponse{Allowed: true}
		}
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: ptr.To(admissionv1.PatchTypeJSONPatch)}
	})
}

// writeJudge returns why it denies a write, or nil.
type writeJudge func(*admissionv1.AdmissionRequest) *metav1.Status

// judgeUpdates has a validating webhook ask judge about each update in the test's namespace.
func (e *env) judgeUpdates(judge writeJudge) {
	e.judgeWrites(func(req *admissionv1.AdmissionRequest) *metav1.Status {
		if req.Operation != admissionv1.Update {
			return nil
		}
		return judge(req)
	})
}

// judgeWrites is judgeUpdates that asks about creates too.
func (e *env) judgeWrites(judge writeJudge) {
	e.serveWebhook("ValidatingWebhookConfiguration", func(req *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		denial := judge(req)
		return admissionv1.AdmissionResponse{Allowed: denial == nil, Result: denial}
	})
}

// denyPlainly answers as controller-runtime does for a validator's plain error.
func denyPlainly(message string) writeJudge {
	return func(*admissionv1.AdmissionRequest) *metav1.Status {
		return &metav1.Status{Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: message}
	}
}

// denyField answers as a Kubebuilder webhook does, with the very status that the API server's validation would give.
func denyField(path, detail string) writeJudge {
	return func(req *admissionv1.AdmissionRequest) *metav1.Status {
		kind := schema.GroupKind{Group: req.Kind.Group, Kind: req.Kind.Kind}
		return &apierrors.NewInvalid(kind, req.Name, field.ErrorList{field.Invalid(field.NewPath(path), "new", detail)}).ErrStatus
	}
}

func (e *env) serveWebhook(configurationKind string, answer func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	probe := admissionProbe + "-" + strings.ToLower(configurationKind)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(req.Body).Decode(&review) != nil {
			return // The API server has hung up.
		}
		review.Response = &admissionv1.AdmissionResponse{}
		if review.Request.Name != probe {
			*review.Response = answer(review.Request)
		}
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review) // A lost answer fails the request that waits for it.
	}))
	e.Cleanup(server.Close)
	authority, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	require.NoError(e, err)
	e.createUntilTheEnd(parse(e, `{apiVersion: admissionregistration.k8s.io/v1, kind: `+configurationKind+`, metadata: {name: `+e.ns+`}, webhooks: [{
		name: test.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30,
		clientConfig: {url: "`+server.URL+`", caBundle: `+string(authority)+`},
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: `+e.ns+`}},
		rules: [{operations: [CREATE, UPDATE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], scope: Namespaced}]}]}`))
	e.awaitRefusalOf(probe)
}

func (e *env) awaitRefusalOf(probe string) {
	e.eventually(func() bool {
		return e.admin.Create(e.ctx, in(configMap(probe), e.ns), client.DryRunAll) != nil
	}, "admission did not come into force")
}

// createUntilTheEnd is create for a cluster-scoped object, which other tests should not have to live with.
func (e *env) createUntilTheEnd(obj client.Object) {
	e.create(obj)
	e.deleteAtTheEnd(obj)
}

func (e *env) deleteAtTheEnd(obj client.Object) {
	named := e.blank(obj)
	e.Cleanup(func() { assert.NoError(e, client.IgnoreNotFound(e.admin.Delete(context.WithoutCancel(e.ctx), named))) })
}

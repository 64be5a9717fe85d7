// Package controller runs each LocustTest once.
//
// A run takes four steps. Each is entered only on what the stored status says,
// so that neither a crash nor a lost write can repeat one:
//
//	start    create the master, and the workers suspended; record the worker Job
//	follow   release that Job; show progress; record a verdict
//	stop     end every Pod; set the final phase
//	report   return the verdict; remove the children after the TTL
//
// Within a pass, status is saved before the step that depends on it: see advance.
//
// Only workers send load. Until their Job is recorded everything may be made
// again, for an edit or after a deletion. From then on nothing is.
package controller

// The finalizers rule lets owner references block deletion where the
// OwnerReferencesPermissionEnforcement admission plugin is on. Of ConfigMaps
// and Secrets that the operator did not make, it reads only metadata.

// +kubebuilder:rbac:groups=locust.io,resources=locusttests,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=locust.io,resources=locusttests/status,verbs=get;patch
// +kubebuilder:rbac:groups=locust.io,resources=locusttests/finalizers,verbs=update
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=events,verbs=list
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=locusttests.locust.io,verbs=get

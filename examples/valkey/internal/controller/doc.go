// Package controller runs each Valkey's server, and backs it up before an upgrade.
package controller

// +kubebuilder:rbac:groups=valkey.example.com,resources=valkeys,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=valkey.example.com,resources=valkeys/status,verbs=patch
// +kubebuilder:rbac:groups=valkey.example.com,resources=valkeys/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=configmaps;secrets;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims,verbs=get;list;watch;create;patch;deletecollection
// +kubebuilder:rbac:groups="",resources=configmaps;pods,verbs=deletecollection
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=monitoring.coreos.com,resources=servicemonitors,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

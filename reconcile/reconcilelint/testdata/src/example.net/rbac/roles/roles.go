package roles

// +kubebuilder:rbac:urls=/metrics,verbs=get

---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.20.1
  name: valkeys.valkey.example.com
spec:
  group: valkey.example.com
  names:
    kind: Valkey
    listKind: ValkeyList
    plural: valkeys
    singular: valkey
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Valkey is one Valkey server, with its data on a volume.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ValkeySpec describes the server.
            properties:
              deletionPolicy:
                default: Retain
                description: DeletionPolicy says whether the data and the generated
                  password outlive this object. Backups always do.
                enum:
                - Retain
                - Delete
                type: string
              exporterImage:
                description: |-
                  ExporterImage is an image of redis_exporter, to run beside the server. Where the cluster has the kind
                  ServiceMonitor, one is made for it.
                maxLength: 512
                pattern: ^[!-~]+$
                type: string
              image:
                description: Image has valkey-server, valkey-cli, valkey-check-rdb
                  and a shell. Any change of it waits for a backup.
                maxLength: 512
                pattern: ^[!-~]+$
                type: string
              passwordSecretName:
                description: |-
                  PasswordSecretName names a Secret in this namespace whose key "password" is used. The server restarts when
                  that changes. By default a password is generated, in the Secret NAME-password.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              podTemplate:
                description: PodTemplate is a strategic merge patch for the server's
                  Pod template, whose container is called "valkey".
                type: object
                x-kubernetes-preserve-unknown-fields: true
              storage:
                anyOf:
                - type: integer
                - type: string
                description: Storage is the size of the data volume, and of the volume
                  for backups. It can grow, but not shrink.
                maxLength: 32
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be at least 1Mi, written as in 512Mi or 10Gi
                  rule: isQuantity(string(self)) && !quantity(string(self)).isLessThan(quantity('1Mi'))
              storageClassName:
                description: StorageClassName is the class of both volumes. The default
                  is the cluster's.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: a volume cannot change its class
                  rule: self == oldSelf
            required:
            - image
            - storage
            type: object
            x-kubernetes-validations:
            - message: storageClassName cannot be added or removed
              rule: has(self.storageClassName) == has(oldSelf.storageClassName)
          status:
            default:
              observedGeneration: -1
            description: ValkeyStatus says how the server stands.
            properties:
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is also a Service's and a StatefulSet's, so it must start
            with a letter, and have at most 52 letters, digits and hyphens
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}

# Every stored built-in kind that has fields fixed at creation, from Kubernetes' update validation. Kinds that
# are off by default are left out, and so are ClusterTrustBundle, whose name fixes its signer, and PodCertificateRequest,
# which only a node makes.
# "before" and "after" are merge patches to the manifest; "before" holds for both.
# "since" is the first minor version that has the kind or the field, and "until" the last that fixes it.
# $NAME is unique to the test.
- manifest:
    apiVersion: apps/v1
    kind: Deployment
    spec: &workload
      selector: {matchLabels: {a: b}}
      template: {metadata: {labels: {a: b, c: d}}, spec: {containers: &containers [{name: app, image: "app:1"}]}}
  changes: [&selector {field: selector, after: {spec: {selector: {matchLabels: {c: d}}}}}]
- manifest: {apiVersion: apps/v1, kind: DaemonSet, spec: *workload}
  changes: [*selector]
- manifest: {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
  changes: [*selector]
- manifest: {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
  changes:
    - *selector
    - {field: serviceName, before: {spec: {serviceName: a}}, after: {spec: {serviceName: b}}}
    - {field: podManagementPolicy, after: {spec: {podManagementPolicy: Parallel}}}
    - field: volumeClaimTemplates
      before: {spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]}}
      after: {spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 3Gi}}}}]}}
    - {field: revisionHistoryLimit, until: 30, after: {spec: {revisionHistoryLimit: 3}}}
- manifest: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {a: b}}
  changes: [{field: data, after: {data: {a: c}}}]
- manifest:
    apiVersion: batch/v1
    kind: Job
    spec: {parallelism: 0, completions: 2, template: {spec: {restartPolicy: Never, containers: *containers}}}
  changes:
    - {field: template, after: {spec: {template: {spec: {containers: [{name: app, image: "app:2"}]}}}}}
    - field: selector
      before: {spec: {manualSelector: true, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b, c: d}}}}}
      after: {spec: {selector: {matchLabels: {c: d}}}}
    - {field: completions, after: {spec: {completions: 3}}}
    - {field: completions, before: &indexed {spec: {completionMode: Indexed}}, after: {spec: {completions: 3}}}
    - {field: completionMode, after: *indexed}
    - {field: podFailurePolicy, after: {spec: {podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [1]}}]}}}}
    - {field: backoffLimitPerIndex, before: *indexed, after: {spec: {backoffLimitPerIndex: 1}}}
    - {field: successPolicy, since: 31, before: *indexed, after: {spec: {successPolicy: {rules: [{succeededCount: 1}]}}}}
    - {field: managedBy, since: 32, after: {spec: {managedBy: example.com/nobody}}}
- manifest: {apiVersion: v1, kind: Pod, spec: {containers: *containers}}
  changes:
    - {field: restartPolicy, after: {spec: {restartPolicy: Never}}}
    - {field: containers, after: {spec: {containers: [{name: app, image: "app:1", args: [a]}]}}}
    - {field: initContainers, after: {spec: {initContainers: [{name: init, image: init}]}}}
    - {field: tolerations, before: {spec: {tolerations: [{key: a, operator: Exists}]}}, after: {spec: {tolerations: [{key: b, operator: Exists}]}}}
    - {field: schedulingGates, after: {spec: {schedulingGates: [{name: example.com/a}]}}}
    - {field: activeDeadlineSeconds, before: &deadline {spec: {activeDeadlineSeconds: 9000}}, after: {spec: {activeDeadlineSeconds: 9001}}}
    - {field: activeDeadlineSeconds, before: *deadline, after: {spec: {activeDeadlineSeconds: null}}}
    - {field: nodeSelector, before: {spec: {schedulingGates: [{name: example.com/a}], nodeSelector: {a: b}}}, after: {spec: {nodeSelector: {a: c}}}}
    - field: affinity
      before:
        spec:
          schedulingGates: [{name: example.com/a}]
          affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: &nodes {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
      after:
        spec:
          affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: &otherNodes {nodeSelectorTerms: [{matchExpressions: [{key: b, operator: Exists}]}]}}}
- manifest: {apiVersion: v1, kind: Service, spec: {ports: [{port: 80}]}}
  changes:
    - {field: clusterIP, after: &headless {spec: {clusterIP: None}}}
    - {field: clusterIP, before: *headless, after: {spec: {clusterIP: null}}}
    - {field: clusterIP, before: *headless, after: {spec: {clusterIP: null, type: LoadBalancer}}}
    - {field: loadBalancerClass, before: {spec: {type: LoadBalancer, loadBalancerClass: example.com/a}}, after: {spec: {loadBalancerClass: example.com/b}}}
    # The server allocates the lowest node ports last, so these are free.
    - field: healthCheckNodePort
      before: {spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30011}}
      after: {spec: {healthCheckNodePort: 30012}}
- manifest: {apiVersion: v1, kind: Secret, stringData: {a: first}}
  changes:
    - {field: type, after: {type: example.com/a}}
    - {field: type, before: {type: example.com/a}, after: {type: null}}
    - {field: data, before: &locked {immutable: true}, after: {stringData: {a: second}}}
    - {field: immutable, before: *locked, after: {immutable: null}}
- manifest: {apiVersion: v1, kind: ConfigMap, immutable: true, data: {a: b}}
  changes:
    - {field: data, after: {data: {a: null, c: d}}}
    - {field: binaryData, after: {binaryData: {c: eA==}}}
    - {field: immutable, after: {immutable: false}}
- manifest: {apiVersion: v1, kind: PersistentVolumeClaim, spec: *claim}
  changes:
    - {field: accessModes, after: {spec: {accessModes: [ReadWriteMany]}}}
    - {field: storageClassName, before: {spec: {storageClassName: a}}, after: {spec: {storageClassName: b}}}
    - {field: volumeMode, after: {spec: {volumeMode: Block}}}
- manifest:
    apiVersion: v1
    kind: PersistentVolume
    spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, csi: {driver: example.com, volumeHandle: a}}
  changes:
    - {field: csi, after: {spec: {csi: {volumeHandle: b}}}}
    - {field: volumeMode, after: {spec: {volumeMode: Block}}}
    - {field: nodeAffinity, before: {spec: {nodeAffinity: {required: *nodes}}}, after: {spec: {nodeAffinity: {required: *otherNodes}}}}
    - {field: volumeAttributesClassName, since: 34, before: {spec: {volumeAttributesClassName: a}}, after: {spec: {volumeAttributesClassName: null}}}
- manifest: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {pods: "1"}, scopes: [BestEffort]}}
  changes: [{field: scopes, after: {spec: {scopes: [NotBestEffort]}}}]
- manifest: {apiVersion: v1, kind: Node, spec: {podCIDR: 192.0.2.0/25, podCIDRs: [192.0.2.0/25], providerID: a}}
  changes:
    - {field: podCIDR, after: {spec: {podCIDR: 192.0.2.128/25, podCIDRs: [192.0.2.128/25]}}}
    - {field: providerID, after: {spec: {providerID: b}}}
- manifest:
    apiVersion: events.k8s.io/v1
    kind: Event
    eventTime: "2025-01-01T00:00:00.000000Z"
    regarding: {kind: Pod, namespace: $NAME, name: a}
    reportingController: example.com/a
    reportingInstance: a
    type: Normal
    action: A
    reason: A
    note: a
  changes:
    - {field: reason, after: {reason: B}}
    - {field: note, after: {note: b}}
- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: {kind: Role, name: a}}
  changes: [&roleRef {field: roleRef, after: {roleRef: {name: b}}}]
- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: {kind: ClusterRole, name: a}}
  changes: [*roleRef]
- manifest: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4}
  changes: [{field: addressType, after: {addressType: IPv6}}]
- manifest: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a}}
  changes: [{field: controller, after: {spec: {controller: example.com/b}}}]
- manifest: {apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 192.0.2.1}, spec: {parentRef: {group: example.com, resource: things, name: a}}}
  changes: [{field: parentRef, since: 33, after: {spec: {parentRef: {name: b}}}}]
# Services take their addresses from every ServiceCIDR of their family, and no test has one of IPv6.
- manifest: {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: ["2001:db8:a::/120"]}}
  changes: [{field: cidrs, since: 33, after: {spec: {cidrs: ["2001:db8:b::/120"]}}}]
- manifest: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}
  changes: [{field: handler, after: {handler: b}}]
- manifest: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
  changes:
    - {field: value, after: {value: 2}}
    - {field: preemptionPolicy, after: {preemptionPolicy: Never}}
- manifest: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: example.com/a}
  changes:
    - {field: provisioner, after: {provisioner: example.com/b}}
    - {field: parameters, after: {parameters: {a: b}}}
    - {field: reclaimPolicy, after: {reclaimPolicy: Retain}}
    - {field: volumeBindingMode, after: {volumeBindingMode: WaitForFirstConsumer}}
- manifest: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: a.example.com, parameters: {a: b}}
  changes:
    - {field: driverName, since: 34, after: {driverName: b.example.com}}
    - {field: parameters, since: 34, after: {parameters: {a: c}}}
- manifest: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, spec: {attacher: example.com, nodeName: a, source: {persistentVolumeName: a}}}
  changes: [{field: spec, after: {spec: {nodeName: b}}}]
- manifest: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {attachRequired: true}}
  changes:
    - {field: attachRequired, after: {spec: {attachRequired: false}}}
    - {field: volumeLifecycleModes, after: {spec: {volumeLifecycleModes: [Ephemeral]}}}
- manifest: {apiVersion: storage.k8s.io/v1, kind: CSINode, spec: {drivers: [{name: example.com, nodeID: a}]}}
  changes: [{field: drivers, after: {spec: {drivers: [{name: example.com, nodeID: b}]}}}]
- manifest: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: a}
  changes:
    - {field: storageClassName, after: {storageClassName: b}}
    - {field: nodeTopology, after: {nodeTopology: {matchLabels: {a: b}}}}
- manifest: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}
  changes: [{field: spec, since: 34, after: &otherDevices {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: b}}]}}}}]
- manifest: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}}
  changes: [{field: spec, since: 34, after: {spec: *otherDevices}}]
- manifest:
    apiVersion: resource.k8s.io/v1
    kind: ResourceSlice
    spec: {driver: a.example.com, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}}
  changes:
    - {field: driver, since: 34, after: {spec: {driver: b.example.com}}}
    - {field: nodeName, since: 34, after: {spec: {nodeName: b}}}
    - {field: pool.name, since: 34, after: {spec: {pool: {name: b}}}}
- manifest:
    apiVersion: storagemigration.k8s.io/v1
    kind: StorageVersionMigration
    spec: {resource: {group: absent.example.com, resource: things}}
  changes: [{field: spec, since: 37, after: {spec: {resource: {resource: others}}}}]
- manifest:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: things.$NAME.example.com}
    spec:
      group: $NAME.example.com
      names: {kind: Thing, plural: things}
      scope: Namespaced
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  changes: [{field: scope, after: {spec: {scope: Cluster}}}]

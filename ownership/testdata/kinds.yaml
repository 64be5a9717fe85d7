# Plain manifests of the kinds that operators own, each with hand edits as JSON or merge patches.
- manifest:
    apiVersion: apps/v1
    kind: Deployment
    spec:
      replicas: 0
      revisionHistoryLimit: 0
      strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 50%}}
      selector: {matchLabels: {app: a}}
      template:
        metadata: {labels: {app: a}, annotations: {empty: ""}}
        spec:
          serviceAccountName: a
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 0
          securityContext: {runAsUser: 0}
          tolerations: [{operator: Exists}]
          imagePullSecrets: [{name: b}, {name: a}]
          topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: config, configMap: {name: a, defaultMode: 0}}
          initContainers: [{name: z, image: z}, {name: a, image: a}]
          containers:
            - name: app
              image: app
              args: ["", "0"]
              ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
              env:
                - {name: EMPTY, value: ""}
                - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
                - {name: CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
              resources: {limits: {cpu: 0.5, memory: 1024Mi}, requests: {cpu: "0"}}
              readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: X, value: ""}]}}
              livenessProbe: {grpc: {port: 81}}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
  edits:
    - [{op: move, from: /spec/template/spec/initContainers/0, path: /spec/template/spec/initContainers/1}]
    - [{op: remove, path: /spec/template/spec/containers/0/ports/1}]
    - [{op: remove, path: /spec/template/spec/topologySpreadConstraints/0/labelSelector}]
    - [{op: replace, path: /spec/template/spec/containers/0/resources/limits/memory, value: 2Gi}]
- manifest:
    apiVersion: apps/v1
    kind: StatefulSet
    spec:
      selector: {matchLabels: {app: a}}
      updateStrategy: {rollingUpdate: {partition: 0}}
      template: &pod
        metadata: {labels: {app: a}}
        spec: {containers: [{name: app, image: app}]}
      volumeClaimTemplates:
        - metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 1024Mi}}}
  edits: [{spec: {updateStrategy: {rollingUpdate: {partition: 2}}}}]
- manifest:
    apiVersion: apps/v1
    kind: DaemonSet
    spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}, template: *pod}
  edits: [[{op: replace, path: /spec/template/spec/containers/0/image, value: x}]]
- manifest:
    apiVersion: apps/v1
    kind: ReplicaSet
    spec: {replicas: 0, selector: {matchLabels: {app: a}}, template: *pod}
  edits: [{spec: {replicas: 1}}]
- manifest:
    apiVersion: v1
    kind: Pod
    spec: {containers: [{name: app, image: app}], tolerations: [{key: a, operator: Exists}]}
  edits: [[{op: replace, path: /spec/containers/0/image, value: x}]]
- manifest:
    apiVersion: batch/v1
    kind: Job
    spec:
      parallelism: 0
      backoffLimit: 0
      template: &once
        spec: {restartPolicy: Never, containers: [{name: app, image: app}]}
  edits: [{spec: {parallelism: 1}}]
- manifest:
    apiVersion: batch/v1
    kind: CronJob
    spec: {schedule: "@daily", suspend: false, successfulJobsHistoryLimit: 0, jobTemplate: {spec: {template: *once}}}
  edits:
    - {spec: {suspend: true}}
    - [{op: replace, path: /spec/jobTemplate/spec/template/spec/containers/0/image, value: x}]
- manifest:
    apiVersion: v1
    kind: Service
    spec:
      type: NodePort
      selector: {app: a}
      ports: [{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}, {name: http, port: 80, targetPort: http}]
  edits:
    - {spec: {selector: {extra: x}}}
    - [{op: move, from: /spec/ports/0, path: /spec/ports/2}]
    - [{op: replace, path: /spec/ports/2/targetPort, value: 1}]
- manifest:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    spec:
      tls: [{}]
      rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {name: http}}}}]}}]
  edits: [[{op: add, path: /spec/rules/-, value: {host: a.invalid}}]]
- manifest:
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    spec:
      podSelector: {}
      ingress: [{}]
      egress: [{to: [{namespaceSelector: {}}], ports: [{port: 53}]}]
  edits:
    - {spec: {podSelector: {matchLabels: {app: x}}}}
    - {spec: {ingress: null}}
- manifest:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
  edits: [[{op: add, path: /rules/0/verbs/-, value: delete}]]
- manifest:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    roleRef: {kind: Role, name: a}
    subjects: [{kind: ServiceAccount, name: a}, {kind: User, name: nobody}]
  edits: [[{op: remove, path: /subjects/0}]]
- manifest:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    rules: [{nonResourceURLs: [/healthz], verbs: [get]}]
  edits: [{rules: null}]
- manifest:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: absent}
    subjects: [{kind: Group, name: nobody}]
  edits: [[{op: add, path: /subjects/-, value: {kind: User, name: x}}]]
- manifest:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {annotations: {a: b}}
    spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 0.5Gi}}}
  edits: [{metadata: {annotations: {a: x}}}]
- manifest:
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
      maxReplicas: 3
      behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
      metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: "0.1"}}}]
  edits: [{spec: {maxReplicas: 9}}]
- manifest:
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    spec: {maxUnavailable: 0, selector: {}}
  edits: [{spec: {selector: {matchLabels: {app: x}}}}, {spec: {selector: null}}]
- manifest:
    apiVersion: v1
    kind: Secret
    data: {a: YQ==, both: YQ==, empty: ""}
    stringData: {b: b, both: b}
  edits: [{data: {b: eA==}}, {stringData: {empty: x}}]
- manifest:
    apiVersion: v1
    kind: ConfigMap
    immutable: false
    data: {empty: "", f.g: "x: y"}
    binaryData: {bytes: AP8=}
  edits: [{data: {empty: null}}, {binaryData: null}]
- manifest:
    apiVersion: v1
    kind: ServiceAccount
    automountServiceAccountToken: false
    secrets: [{name: a}]
    imagePullSecrets: [{name: a}]
  edits: [{automountServiceAccountToken: null}, {secrets: null}]
- manifest:
    apiVersion: v1
    kind: ResourceQuota
    spec: {hard: {count/absent.example.com: "0", requests.nvidia.com/gpu: 1000m}}
  edits: [{spec: {hard: {count/absent.example.com: "1"}}}]
- manifest:
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    # No request matches these rules, so the Service is never called.
    webhooks: &webhooks
      - name: a.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        clientConfig: {service: {namespace: default, name: absent}}
        rules: [{apiGroups: [absent.example.com], apiVersions: [v1], operations: [CREATE], resources: [things]}]
  edits: [[{op: add, path: /webhooks/0/rules/0/operations/-, value: DELETE}]]
- manifest:
    apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    webhooks: *webhooks
  edits: [{webhooks: null}]
- manifest:
    apiVersion: parts.example.com/v1
    kind: Widget
    spec:
      enabled: false
      size: 0
      values: {only: {key: 0.5}, list: [{a: 1}]}
      selector: {a: b}
      tags: [b, a]
      steps: [b, a]
      ports: [{port: 1, protocol: UDP}, {port: 1}]
  edits:
    - {spec: {values: {only: {key: null}}}}
    - {spec: {selector: {c: d}}}
    - {spec: {tags: [a, b]}}
    - {spec: {tags: [b]}}
    - [{op: remove, path: /spec/ports/1}]

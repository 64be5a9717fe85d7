// Package kubelet is a stand-in for the kubelet and the scheduler, for machines with no container runtime. It runs each
// Pod as a local process and reports what really happened to that process. It isolates nothing, so give it only Pods
// that you would run in your own shell.
//
// As on a node:
//   - A Pod gets its args, environment and volumes, and waits for a missing ConfigMap, Secret or claim. The files of a
//     ConfigMap, Secret, downward API or projected volume are links into the folder ..data.
//   - runAsNonRoot is checked against the image's user.
//   - A container is restarted as restartPolicy says, and is Ready when its readiness probe passes.
//   - A container's end is reported, with its exit code and termination message, while the Pod is still Running.
//   - A Pod is stopped by SIGTERM and then SIGKILL. The signal goes to the first process alone, which on Linux ignores
//     it as PID 1 does if it has no handler, unless the Pod sets shareProcessNamespace.
//
// Unlike on a node:
//   - An image is a local program; see Options. A Pod has one container, which runs as you.
//   - There is no mount namespace. Volumes are written once, to a scratch folder, and none is read-only. Their mount
//     paths and the termination message path are rewritten in args and environment values, but not inside files.
//   - Every claim is bound and grown at once, with no PersistentVolume. Its folder lasts as long as its UID.
//   - There is no network namespace. Each Pod has its own address in 127.0.0.0/8, which its program must be told to
//     listen on. macOS has only 127.0.0.1, so there all Pods share it and only one test can run at a time.
//   - There is no DNS. When a container starts, host names in its args and environment values are replaced by a Pod's
//     address, and it waits until there is one. A host name ends in .svc or .svc.cluster.local, is POD.SERVICE for a
//     headless Service, or follows --master-host. A Service's ports are not mapped.
//   - Of the scheduling rules only nodeSelector counts. Resources, lifecycle hooks, and liveness and startup probes are
//     ignored, and the back-off between restarts is a second.
package kubelet

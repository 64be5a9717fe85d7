// Package kubelet is a stand-in for the kubelet and the scheduler, for machines with no container runtime. It runs each
// Pod as a local process and reports what really happened to that process. It isolates nothing, so give it only Pods
// that you would run in your own shell.
//
// As on a node, a Pod gets its args, environment and volumes (ConfigMap, Secret, emptyDir, downward API, projected),
// waits for a missing ConfigMap or Secret, reports its exit code and termination message, and is stopped by SIGTERM and
// then SIGKILL when it is deleted or outlives activeDeadlineSeconds.
//
// Unlike on a node:
//   - Every image is Locust. A Pod has one container and is never restarted.
//   - There is no mount namespace. Volumes are written once, to a scratch folder, and their mount paths and the
//     termination message path are rewritten in args and environment values, but not inside files.
//   - There is no network namespace. Each Pod has its own address in 127.0.0.0/8, which Locust is told to listen on.
//     macOS has only 127.0.0.1, so there all Pods share it and only one test can run at a time.
//   - There is no DNS. A Service name in --master-host is replaced by the address of the Pod that it selects, and the
//     worker stays Pending until that Pod runs.
//   - Of the scheduling rules only nodeSelector counts. Resources, probes and security contexts are ignored.
package kubelet

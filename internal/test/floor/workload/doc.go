// Package workload is the job on which the request floor is pinned and the benchmarks are run: an App
// with a finalizer, a ConfigMap, a Deployment, a Service and a Ready condition, on four workers.
//
// It holds the children, the operator written with reconcilekit, and a driver that takes any operator
// through an App's life and checks what it stored.
package workload

package readiness

import (
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// byKind holds the kinds that kstatus judges by more than their conditions.
var byKind = map[schema.GroupKind]func(subject) error{
	{Kind: "Pod"}:                                  podReady,
	{Kind: "ConfigMap"}:                            alwaysReady,
	{Kind: "Secret"}:                               alwaysReady,
	{Kind: "Service"}:                              serviceReady,
	{Kind: "PersistentVolumeClaim"}:                claimReady,
	{Group: "apps", Kind: "Deployment"}:            deploymentReady,
	{Group: "apps", Kind: "ReplicaSet"}:            replicaSetReady,
	{Group: "apps", Kind: "StatefulSet"}:           statefulSetReady,
	{Group: "apps", Kind: "DaemonSet"}:             daemonSetReady,
	{Group: "batch", Kind: "Job"}:                  jobReady,
	{Group: "batch", Kind: "CronJob"}:              alwaysReady,
	{Group: "policy", Kind: "PodDisruptionBudget"}: alwaysReady,

	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}: definitionReady,
}

// schedulingGrace is how long a new Pod may be unschedulable before it has failed.
const schedulingGrace = 15 * time.Second

func alwaysReady(subject) error { return nil }

// reach returns a Wait for the first of the status counters that is below want.
func (s subject) reach(want int64, counters ...string) error {
	for _, name := range counters {
		if have := s.count(name); have < want {
			return notYet("%s is %d of %d", name, have, want)
		}
	}
	return nil
}

// scaled is reach for spec.replicas, and also waits for surplus pods to go.
func (s subject) scaled(counters ...string) error {
	want := s.spec.get("replicas").int(1)
	if err := s.reach(want, counters...); err != nil {
		return err
	}
	if have := s.count("replicas"); have > want {
		return notYet("replicas is %d, above %d", have, want)
	}
	return nil
}

func deploymentReady(s subject) error {
	// With no deadline, the controller writes no Progressing condition.
	rolledOut, available := s.spec.get("progressDeadlineSeconds").int(math.MaxInt32) == math.MaxInt32, false
	for c := range s.conditions {
		switch {
		case c.typ == "Progressing" && c.reason() == "ProgressDeadlineExceeded":
			return failed("%s", c)
		case c.is("Progressing", "True") && c.reason() == "NewReplicaSetAvailable":
			rolledOut = true
		case c.is("Available", "True"):
			available = true
		}
	}
	if err := s.scaled("readyReplicas", "updatedReplicas", "replicas"); err != nil {
		return err
	}
	if err := s.reach(s.count("updatedReplicas"), "availableReplicas"); err != nil {
		return err
	}
	if !rolledOut || !available {
		return notYet("its rollout is not complete")
	}
	return nil
}

func replicaSetReady(s subject) error {
	for c := range s.conditions {
		if c.is("ReplicaFailure", "True") {
			return notYet("%s", c)
		}
	}
	return s.scaled("readyReplicas", "availableReplicas", "fullyLabeledReplicas")
}

func statefulSetReady(s subject) error {
	strategy := s.spec.get("updateStrategy")
	if strategy.get("type").string() == "OnDelete" {
		return nil
	}
	if err := s.scaled("readyReplicas", "replicas"); err != nil {
		return err
	}
	want := s.spec.get("replicas").int(1)
	if partition := strategy.get("rollingUpdate").get("partition").int(-1); partition != -1 {
		return s.reach(want-partition, "updatedReplicas")
	}
	if s.status.get("currentRevision").string() != s.status.get("updateRevision").string() {
		return notYet("its rollout is not complete")
	}
	return s.reach(want, "currentReplicas")
}

func daemonSetReady(s subject) error {
	want := s.status.get("desiredNumberScheduled").int(-1)
	if want == -1 || s.obj.GetGeneration() == 0 || !s.status.get("observedGeneration").present() {
		return notYet("its controller has not seen it")
	}
	return s.reach(want, "numberReady", "numberAvailable", "updatedNumberScheduled", "currentNumberScheduled")
}

func jobReady(s subject) error {
	for c := range s.conditions {
		if c.is("Complete", "True") {
			return nil
		}
		if c.is("Failed", "True") {
			return failed("%s", c)
		}
	}
	return notYet("it is not complete")
}

func podReady(s subject) error {
	phase := s.status.get("phase").string()
	switch phase {
	case "Succeeded", "Failed":
		return nil
	case "":
		return notYet("it has no phase")
	case "Running":
		return runningPodReady(s)
	case "Pending":
		for c := range s.conditions {
			unschedulable := c.is("PodScheduled", "False") && c.reason() == "Unschedulable"
			if unschedulable && time.Since(s.obj.GetCreationTimestamp().Time) >= schedulingGrace {
				return failed("%s", c)
			}
		}
	}
	return notYet("its phase is %s", phase)
}

func runningPodReady(s subject) error {
	for c := range s.conditions {
		if c.is("Ready", "True") {
			return nil
		}
	}
	var crashing []string
	for container := range s.status.get("containerStatuses").items {
		if container.get("state").get("waiting").get("reason").string() == "CrashLoopBackOff" {
			crashing = append(crashing, container.get("name").string())
		}
	}
	if len(crashing) > 0 {
		return failed("CrashLoopBackOff in %s", strings.Join(crashing, ", "))
	}
	return notYet("it is running but not ready")
}

func serviceReady(s subject) error {
	if s.spec.get("type").string() == "LoadBalancer" && s.spec.get("clusterIP").string() == "" {
		return notYet("it has no cluster IP")
	}
	return nil
}

func claimReady(s subject) error {
	if s.status.get("phase").string() != "Bound" {
		return notYet("it is not bound")
	}
	return nil
}

func definitionReady(s subject) error {
	for c := range s.conditions {
		refused := c.is("Established", "False") && c.reason() != "Installing"
		if refused || c.is("NamesAccepted", "False") {
			return failed("%s", c)
		}
		if c.is("Established", "True") {
			return nil
		}
	}
	return notYet("it is not established")
}

# Prometheus alert rules for an operator built with reconcilekit. reference.md explains the metrics, and
# troubleshooting.md what to do about each alert.
#
# The rules on reconcile_condition need conditions.NewCollector, and honor_labels on the scrape job: without it
# "namespace" is the operator's own. "max by" merges the replicas, and keeps a changing reason from restarting "for".
groups:
  - name: reconcilekit
    rules:
      - alert: ObjectStalled
        expr: |
          max by (group, kind, namespace, name) (reconcile_condition{type="Stalled", status="True", reason!="Contested"})
          unless on (group, kind, namespace, name) reconcile_condition{type="Paused", status="True"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} needs a person: read its Stalled condition."

      # A contest ends 90 seconds after the last edit, so a burst of edits does not fire.
      - alert: ChildContested
        expr: |
          max by (group, kind, namespace, name) (reconcile_condition{type="Stalled", status="True", reason="Contested"})
          unless on (group, kind, namespace, name) reconcile_condition{type="Paused", status="True"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Someone keeps changing a child of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }}: its Stalled condition says who."

      # A fight that is too slow to count as contested, such as one with a GitOps tool that syncs every ten minutes.
      - alert: ChildrenKeepBeingRepaired
        expr: sum by (job, manager, kind) (increase(reconcile_child_writes_total{action="repair"}[15m])) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.manager }} has kept repairing {{ $labels.kind }} children for an hour: its log says who changes them."

      - alert: ObjectNotReady
        expr: |
          max by (group, kind, namespace, name) (reconcile_condition{type="Ready", status!="True"})
          unless on (group, kind, namespace, name) reconcile_condition{type=~"Paused|Stalled", status="True"}
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has not been ready for 30 minutes."

      # This also catches what no condition can show, such as a status that cannot be saved. The window is longer than
      # the default backoff's cap of 10 minutes, and "for" is longer than the window, so that one burst does not fire.
      - alert: ControllerKeepsFailing
        expr: sum by (job, controller) (increase(reconcile_outcomes_total{class=~"Retry|Blocked", reason!="Conflict"}[15m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Passes of the {{ $labels.controller }} controller have been failing for 30 minutes."

      # A series is born at 1, which increase() does not see: the second half catches the first panic.
      - alert: ControllerPanicked
        expr: |
          sum by (job, controller) (
            increase(reconcile_outcomes_total{reason="Panic"}[15m]) > 0
            or (reconcile_outcomes_total{reason="Panic"} unless reconcile_outcomes_total{reason="Panic"} offset 15m)
          )
        labels:
          severity: warning
        annotations:
          summary: "The {{ $labels.controller }} controller panicked: the stack is in its log."

# Unit tests of alerts.yaml, for `make check-alerts`.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a stalled object fires once across replicas and reasons, and a paused one does not
    interval: 1m
    input_series:
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="web", type="Stalled", status="True", reason="Forbidden"}
        values: 1+0x3 stale
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="web", type="Stalled", status="True", reason="Invalid"}
        values: _x4 1+0x36 stale
      - series: reconcile_condition{pod="b", group="g", kind="App", namespace="shop", name="web", type="Stalled", status="True", reason="Invalid"}
        values: _x4 1+0x36 stale
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="web", type="Ready", status="False", reason="Invalid"}
        values: 1+0x40 stale
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="old", type="Stalled", status="True", reason="Invalid"}
        values: 1+0x45
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="old", type="Paused", status="True", reason="Paused"}
        values: 1+0x45
    alert_rule_test:
      - {alertname: ObjectStalled, eval_time: 4m}
      - alertname: ObjectStalled
        eval_time: 5m
        exp_alerts: &stalled
          - exp_labels: {severity: warning, group: g, kind: App, namespace: shop, name: web}
            exp_annotations: {summary: "App shop/web needs a person: read its Stalled condition."}
      - {alertname: ObjectStalled, eval_time: 35m, exp_alerts: *stalled}
      - {alertname: ObjectNotReady, eval_time: 35m}
      - {alertname: ChildContested, eval_time: 35m}
      - {alertname: ObjectStalled, eval_time: 42m}

  - name: a lasting contest fires one alert across replicas, and a burst of edits or a paused owner fires none
    interval: 1m
    input_series:
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="web", type="Stalled", status="True", reason="Contested"}
        values: 1+0x10 stale
      - series: reconcile_condition{pod="b", group="g", kind="App", namespace="shop", name="web", type="Stalled", status="True", reason="Contested"}
        values: 1+0x10 stale
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="burst", type="Stalled", status="True", reason="Contested"}
        values: 1+0x2 stale
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="old", type="Stalled", status="True", reason="Contested"}
        values: 1+0x15
      - series: reconcile_condition{pod="a", group="g", kind="App", namespace="shop", name="old", type="Paused", status="True", reason="Paused"}
        values: 1+0x15
    alert_rule_test:
      - {alertname: ChildContested, eval_time: 4m}
      - alertname: ChildContested
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, group: g, kind: App, namespace: shop, name: web}
            exp_annotations: {summary: "Someone keeps changing a child of App shop/web: its Stalled condition says who."}
      - {alertname: ObjectStalled, eval_time: 5m}
      - {alertname: ChildContested, eval_time: 12m}

  - name: one repair every ten minutes fires, and half an hour of edits or steady updates do not
    interval: 1m
    input_series:
      - series: reconcile_child_writes_total{job="op", manager="app.example.com", kind="Deployment", action="repair"}
        values: 1 2+0x9 3+0x9 4+0x9 5+0x9 6+0x9 7+0x9 8+0x29
      - series: reconcile_child_writes_total{job="op", manager="app.example.com", kind="ConfigMap", action="repair"}
        values: 1+3x30 91+0x59
      - series: reconcile_child_writes_total{job="op", manager="app.example.com", kind="Service", action="update"}
        values: 1+5x90
    alert_rule_test:
      - {alertname: ChildrenKeepBeingRepaired, eval_time: 59m}
      - alertname: ChildrenKeepBeingRepaired
        eval_time: 62m
        exp_alerts:
          - exp_labels: {severity: warning, job: op, manager: app.example.com, kind: Deployment}
            exp_annotations: {summary: "app.example.com has kept repairing Deployment children for an hour: its log says who changes them."}
      - {alertname: ChildrenKeepBeingRepaired, eval_time: 80m}

  - name: a rollout that hangs fires, and one that ends or is paused does not
    interval: 1m
    input_series:
      - series: reconcile_condition{group="g", kind="App", namespace="shop", name="hung", type="Ready", status="False", reason="Progressing"}
        values: 1+0x40
      - series: reconcile_condition{group="g", kind="App", namespace="shop", name="slow", type="Ready", status="False", reason="Progressing"}
        values: 1+0x27 stale
      - series: reconcile_condition{group="g", kind="App", namespace="shop", name="slow", type="Ready", status="True", reason="Succeeded"}
        values: _x28 1+0x12
      - series: reconcile_condition{group="g", kind="App", namespace="shop", name="old", type="Ready", status="False", reason="Progressing"}
        values: 1+0x40
      - series: reconcile_condition{group="g", kind="App", namespace="shop", name="old", type="Paused", status="True", reason="Paused"}
        values: 1+0x40
    alert_rule_test:
      - {alertname: ObjectNotReady, eval_time: 29m}
      - alertname: ObjectNotReady
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, group: g, kind: App, namespace: shop, name: hung}
            exp_annotations: {summary: App shop/hung has not been ready for 30 minutes.}

  - name: one failure every ten minutes fires, and a burst, waits and conflicts do not
    interval: 1m
    input_series:
      - series: reconcile_outcomes_total{job="op", controller="capped", class="Retry", reason="Timeout"}
        values: 1 2+0x9 3+0x9 4+0x9 5+0x9
      - series: reconcile_outcomes_total{job="op", controller="burst", class="Retry", reason="Error"}
        values: 1+100x5 501+0x35
      - series: reconcile_outcomes_total{job="op", controller="busy", class="Retry", reason="Conflict"}
        values: 1+5x40
      - series: reconcile_outcomes_total{job="op", controller="busy", class="Wait", reason="Progressing"}
        values: 1+5x40
    alert_rule_test:
      - {alertname: ControllerKeepsFailing, eval_time: 18m}
      - alertname: ControllerKeepsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: op, controller: capped}
            exp_annotations: {summary: Passes of the capped controller have been failing for 30 minutes.}

  - name: the first panic fires, and so does a later one
    interval: 1m
    input_series:
      - series: reconcile_outcomes_total{job="op", controller="app", class="Retry", reason="Panic"}
        values: _x20 1+0x29 2+0x5
    alert_rule_test:
      - {alertname: ControllerPanicked, eval_time: 19m}
      - alertname: ControllerPanicked
        eval_time: 21m
        exp_alerts: &panicked
          - exp_labels: {severity: warning, job: op, controller: app}
            exp_annotations: {summary: "The app controller panicked: the stack is in its log."}
      - {alertname: ControllerPanicked, eval_time: 40m}
      - {alertname: ControllerPanicked, eval_time: 51m, exp_alerts: *panicked}

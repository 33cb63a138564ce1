# For `promtool test rules`. Its clock starts at 0.
rule_files:
  - ../../deploy/prometheus/alerts.yml
evaluation_interval: 1m

tests:
  - name: a budget warns, is spent, and starts again
    interval: 1m
    input_series:
      - series: buddyledger_budget_used_ratio{budget="weekly", group="ana"}
        values: 0.79 0.8 1 0
      - series: buddyledger_budget_used_ratio{budget="all"}
        values: 0 0 0 1.5
    alert_rule_test:
      - { eval_time: 0m, alertname: BuddyledgerBudgetNearlySpent, exp_alerts: [] }
      - eval_time: 1m
        alertname: BuddyledgerBudgetNearlySpent
        exp_alerts:
          - exp_labels: { budget: weekly, group: ana, severity: warning }
            exp_annotations: { summary: Budget "weekly" for ana is 80% used. }
      - { eval_time: 1m, alertname: BuddyledgerBudgetSpent, exp_alerts: [] }
      - { eval_time: 2m, alertname: BuddyledgerBudgetNearlySpent, exp_alerts: [] }
      - eval_time: 2m
        alertname: BuddyledgerBudgetSpent
        exp_alerts:
          - exp_labels: { budget: weekly, group: ana, severity: critical }
            exp_annotations: { summary: Budget "weekly" for ana is spent. }
      - eval_time: 3m
        alertname: BuddyledgerBudgetSpent
        exp_alerts:
          - exp_labels: { budget: all, severity: critical }
            exp_annotations: { summary: Budget "all" is spent. }

  - name: a user is silent after a weekend and until taken to have left
    interval: 1m
    input_series:
      - series: buddyledger_user_last_contact_timestamp_seconds{user="weekend"}
        values: -259200+0x70
      - series: buddyledger_user_last_contact_timestamp_seconds{user="silent"}
        values: -432000+0x70
      - series: buddyledger_user_last_contact_timestamp_seconds{user="left"}
        values: -2678400+0x70
      - series: buddyledger_user_incomplete{user="relayed"}
        values: 1+0x70
      - series: buddyledger_user_incomplete{user="healed"}
        values: 1 1 0+0x68
    alert_rule_test:
      - eval_time: 20m
        alertname: BuddyledgerUserSilent
        exp_alerts:
          - exp_labels: { user: silent, severity: warning }
            exp_annotations: { summary: Nothing has come from silent for over four days. }
      - eval_time: 61m
        alertname: BuddyledgerUserIncomplete
        exp_alerts:
          - exp_labels: { user: relayed, severity: warning }
            exp_annotations:
              summary: Records of relayed are missing. Run `buddyledger service resend` on their machine.

  - name: a lasting backlog alerts, and a burst does not
    interval: 1m
    input_series:
      - series: buddyledger_intake_backlog{instance="slow"}
        values: 60000+0x40
      - series: buddyledger_intake_backlog{instance="burst"}
        values: 0+0x8 150000 150000 150000 0+0x29
      - series: buddyledger_forward_lag_seconds{instance="cut off"}
        values: 0+60x40
    alert_rule_test:
      - eval_time: 11m
        alertname: BuddyledgerIntakeBacklog
        exp_alerts:
          - exp_labels: { instance: slow, severity: warning }
            exp_annotations: { summary: slow takes records faster than it reconciles them. }
      - { eval_time: 30m, alertname: BuddyledgerForwardBacklog, exp_alerts: [] }
      - eval_time: 31m
        alertname: BuddyledgerForwardBacklog
        exp_alerts:
          - exp_labels: { instance: cut off, severity: warning }
            exp_annotations: { summary: cut off has had records to forward for over 30 minutes. }

  - name: a sidecar that is down, not ready or in trouble alerts once
    interval: 1m
    input_series:
      - { series: 'up{job="buddyledger", instance="down"}', values: 0+0x12 }
      - { series: 'up{job="other", instance="other"}', values: 0+0x12 }
      - { series: 'buddyledger_ready{job="buddyledger", instance="full"}', values: 0+0x12 }
      - { series: 'buddyledger_troubles{job="buddyledger", instance="full"}', values: 1+0x12 }
    alert_rule_test:
      - eval_time: 11m
        alertname: BuddyledgerUnhealthy
        exp_alerts:
          - exp_labels: { job: buddyledger, instance: down, severity: critical }
            exp_annotations: { summary: down is down or in trouble. Run `buddyledger doctor` there. }
          - exp_labels: { job: buddyledger, instance: full, severity: critical }
            exp_annotations: { summary: full is down or in trouble. Run `buddyledger doctor` there. }

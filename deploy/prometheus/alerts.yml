groups:
  - name: buddyledger
    rules:
      - alert: BuddyledgerBudgetNearlySpent
        expr: buddyledger_budget_used_ratio >= 0.8 < 1
        labels:
          severity: warning
        annotations:
          summary: >-
            Budget "{{ $labels.budget }}"{{ with $labels.group }} for {{ . }}{{ end }}
            is {{ $value | humanizePercentage }} used.

      - alert: BuddyledgerBudgetSpent
        expr: buddyledger_budget_used_ratio >= 1
        labels:
          severity: critical
        annotations:
          summary: >-
            Budget "{{ $labels.budget }}"{{ with $labels.group }} for {{ . }}{{ end }}
            is spent.

      # Four days see past a weekend. After 30, the user is taken to have left.
      - alert: BuddyledgerUserSilent
        expr: time() - buddyledger_user_last_contact_timestamp_seconds > 4 * 86400 < 30 * 86400
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Nothing has come from {{ $labels.user }} for over four days.

      # A sidecar fills a gap by itself. One behind a Collector does not learn of it.
      - alert: BuddyledgerUserIncomplete
        expr: buddyledger_user_incomplete > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            Records of {{ $labels.user }} are missing.
            Run `buddyledger service resend` on their machine.

      # At 200,000, exports are refused.
      - alert: BuddyledgerIntakeBacklog
        expr: buddyledger_intake_backlog > 50000
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} takes records faster than it reconciles them."

      - alert: BuddyledgerForwardBacklog
        expr: buddyledger_forward_lag_seconds > 1800
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has had records to forward for over 30 minutes."

      - alert: BuddyledgerUnhealthy
        expr: up{job="buddyledger"} == 0 or buddyledger_ready == 0 or buddyledger_troubles > 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is down or in trouble. Run `buddyledger doctor` there."

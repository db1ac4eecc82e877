# Alerts for muster. They assume that its scrape job is named "muster".
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: up{job="muster"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "muster on {{ $labels.instance }} does not answer"

      - alert: MusterCheckFailing
        expr: muster_check_failing == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }}: check {{ $labels.check }} is failing"

      # The service retries a failing check by itself, so the phase alternates with running.
      - alert: MusterRunFailed
        expr: |
          max_over_time(muster_pipeline_phase{phase="failed"}[10m]) == 1
          unless ignoring (phase) muster_pipeline_phase{phase="idle"} == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }} has failed; see muster status"

      - alert: MusterChangeHeld
        expr: muster_pipeline_phase{phase="held"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }} waits for muster approve"

      - alert: MusterWaitingForState
        expr: |
          muster_pipeline_phase{phase="waiting"} == 1
          unless ignoring (phase) muster_waiting_for_window == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }}: the state is locked, missing or unreadable"

      - alert: MusterRunTooLong
        expr: |
          time() - muster_last_run_start_timestamp_seconds > 3 * 3600
          and ignoring (phase) muster_pipeline_phase{phase="running"} == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }} has been running for three hours"

      - alert: MusterHostsPending
        expr: muster_pending_hosts > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }}: {{ $value }} hosts are still not configured"

      - alert: MusterHostsDrifted
        expr: muster_drifted_hosts > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }}: {{ $value }} hosts have drifted; see muster diff"

      - alert: MusterDriftUnknown
        expr: muster_drift_look_failures > 0 or time() - muster_drift_next_look_timestamp_seconds > 6 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }}: the look for drift has failed or is overdue"

      - alert: MusterScheduleNotKept
        expr: muster_schedule_failing == 1 or time() - muster_schedule_next_timestamp_seconds > 6 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.pipeline }}/{{ $labels.workspace }}: step {{ $labels.step }} has failed or is overdue"

      - alert: MusterNotificationsLost
        expr: increase(muster_notifications_total{result="failed"}[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "muster on {{ $labels.instance }} cannot deliver its notifications"

# Name this file under rule_files in prometheus.yml.
groups:
  - name: tpagent
    rules:
      - alert: TpagentMetricsStale
        expr: time() - tpagent_metrics_timestamp_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "tpagent metrics has not run on {{ $labels.instance }} for ten minutes"

      - alert: TpagentLosingRuns
        expr: |
          sum by (job_id) (rate(tpagent_lost_runs_total[10m]))
            > 0.01 * sum by (job_id) (rate(tpagent_runs_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} loses over 1% of its kernel runs, so its figures are too low"

      - alert: TpagentGpuMostlyIdle
        expr: |
          sum by (job_id) (rate(tpagent_idle_seconds_total[30m]))
            > 4 * sum by (job_id) (rate(tpagent_busy_seconds_total[30m]))
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The GPUs of job {{ $labels.job_id }} are idle for over 80% of the recorded time"

      - alert: TpagentDeviceFault
        expr: tpagent_device_faults > 0 unless tpagent_device_faults offset 30m >= tpagent_device_faults
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} hit a device fault on {{ $labels.instance }}; tpagent report shows its last launches"

      - alert: TpagentJobsOmitted
        expr: tpagent_jobs_omitted > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} holds traces of more jobs than it exports; keep traces for less time"

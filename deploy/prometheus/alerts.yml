# Name this file under rule_files in prometheus.yml.
groups:
  - name: tpagent
    rules:
      # A mean step, by what the GPU did. Under TPAGENT_EVERY the counters stand still between windows, so the
      # latest windows stand in for them.
      - record: job_id:tpagent_ledger_seconds:mean
        expr: |
          sum by (job_id, entry) (rate(tpagent_ledger_seconds_total[15m]))
            / on (job_id) group_left () (sum by (job_id) (rate(tpagent_ledger_steps_total[15m])) > 0)
          or avg by (job_id, entry) (tpagent_window_ledger_seconds)
      - record: job_id:tpagent_ledger_idle_seconds:mean
        expr: |
          sum by (job_id, cause) (rate(tpagent_ledger_idle_seconds_total[15m]))
            / on (job_id) group_left () (sum by (job_id) (rate(tpagent_ledger_steps_total[15m])) > 0)
          or avg by (job_id, cause) (tpagent_window_idle_seconds)
      - record: job_id:tpagent_busy:ratio
        expr: |
          avg by (job_id) (tpagent_window_busy_ratio)
          or sum by (job_id) (rate(tpagent_busy_seconds_total[30m]))
            / sum by (job_id) (rate(tpagent_busy_seconds_total[30m]) + rate(tpagent_idle_seconds_total[30m]))
      - record: job_id:tpagent_no_work:ratio
        expr: |
          sum by (job_id) (rate(tpagent_no_work_seconds_total[30m]))
            / sum by (job_id) (rate(tpagent_elapsed_seconds_total[30m]))
      # Each part's share of the last hour's recorded time, for jobs that are still running. That of steps is goodput.
      - record: job_id:tpagent_job_seconds:ratio
        expr: |
          sum by (job_id, part) (rate(tpagent_job_seconds_total[1h]))
            / on (job_id) group_left () sum by (job_id) (rate(tpagent_job_seconds_total[1h]))
          and on (job_id) sum by (job_id) (rate(tpagent_job_seconds_total[15m])) > 0
      - record: job_id:tpagent_start_up_seconds:mean
        expr: |
          sum by (job_id) (tpagent_job_seconds_total{part="start_up"}) / (sum by (job_id) (tpagent_processes) > 0)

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
          or avg by (job_id) (tpagent_window_lost_ratio) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} loses over 1% of its kernel runs, so its figures are too low"

      # A server that waits for requests wastes nothing that its code could use.
      - alert: TpagentGpuMostlyIdle
        expr: |
          job_id:tpagent_busy:ratio < 0.2
            unless job_id:tpagent_busy:ratio + job_id:tpagent_no_work:ratio >= 0.2
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The GPUs of job {{ $labels.job_id }} are idle for over 80% of the recorded time"

      # A job loses nothing while it has no work, and one in which no steps were found has no goodput.
      - alert: TpagentLowGoodput
        expr: |
          sum by (job_id) (job_id:tpagent_job_seconds:ratio{part!~"steps|no_work"}) > 0.5
            and on (job_id) job_id:tpagent_job_seconds:ratio{part="steps"}
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} spends {{ $value | humanizePercentage }} of its time outside steps, though it has work; tpagent report --by job says where"

      # It ends half an hour after the start-up has.
      - alert: TpagentLongStartUp
        expr: |
          job_id:tpagent_start_up_seconds:mean > 900
            unless sum by (job_id) (tpagent_job_seconds_total{part="start_up"} offset 30m)
              >= sum by (job_id) (tpagent_job_seconds_total{part="start_up"})
        labels: {severity: info}
        annotations:
          summary: "A process of job {{ $labels.job_id }} has spent {{ $value | humanizeDuration }} starting up; tpagent report --by job says on what"

      - alert: TpagentTimeLostToStalls
        expr: sum by (job_id) (job_id:tpagent_job_seconds:ratio{part="stall"}) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} loses {{ $value | humanizePercentage }} of its time to stalls; tpagent report --by step names their lines"

      # Rates of two counters give the mean step. The hour ended 15 minutes ago, so that it is not yet slowed itself.
      # Steps without marks are timed only in windows, so there the latest is set against the two before.
      # More traffic makes longer steps too. It shows in the load of a second: that of a step also grows with slower code.
      - alert: TpagentStepSlower
        expr: |
          sum by (job_id) (rate(tpagent_step_seconds_total[10m])) / sum by (job_id) (rate(tpagent_steps_total[10m]))
            > 1.25 * sum by (job_id) (rate(tpagent_step_seconds_total[1h] offset 15m))
                   / sum by (job_id) (rate(tpagent_steps_total[1h] offset 15m))
            unless sum by (job_id) (rate(tpagent_kind_tokens_total[10m]))
              > 1.1 * sum by (job_id) (rate(tpagent_kind_tokens_total[1h] offset 15m))
            unless sum by (job_id) (rate(tpagent_kind_samples_total[10m]))
              > 1.1 * sum by (job_id) (rate(tpagent_kind_samples_total[1h] offset 15m))
          or (
            avg by (job_id) (tpagent_window_step_seconds{window="latest"})
              > 1.25 * avg by (job_id) (tpagent_window_step_seconds{window="earlier"})
            unless on (job_id) tpagent_seconds_since_last_step
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A step of job {{ $labels.job_id }} takes {{ $value | humanizeDuration }}, over 25% more than before"

      # Not the launch rate, which is the program's nature and no mishap.
      - alert: TpagentStepHeldUp
        expr: |
          job_id:tpagent_ledger_idle_seconds:mean{cause!~"launch_.*|unknown"}
            / on (job_id) group_left () sum by (job_id) (job_id:tpagent_ledger_seconds:mean)
            > 0.3
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "The GPUs of job {{ $labels.job_id }} are idle for {{ $value | humanizePercentage }} of each step, with the cause {{ $labels.cause }}; tpagent report names the line"

      # The others wait in collectives for a rank whose own part of a step is longer than theirs. A node
      # exports only its slowest ranks, so the job's mean stands in for the median rank.
      - alert: TpagentLateRank
        expr: |
          max by (job_id, rank, instance) (tpagent_rank_own_step_seconds) > on (job_id) group_left ()
            sum by (job_id) (job_id:tpagent_ledger_seconds:mean{entry!="communication"})
              + 0.05 * sum by (job_id) (job_id:tpagent_ledger_seconds:mean)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rank {{ $labels.rank }} of job {{ $labels.job_id }} on {{ $labels.instance }} holds the others up; tpagent report says why"
      - alert: TpagentJobStalled
        expr: |
          min by (job_id) (tpagent_seconds_since_last_step) > 600
            and sum by (job_id) (tpagent_stalled_processes) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} has made no step for {{ $value | humanizeDuration }}; tpagent report says what it waits for"
      - alert: TpagentDeviceFault
        expr: tpagent_device_faults > 0 unless tpagent_device_faults offset 30m >= tpagent_device_faults
        labels: {severity: warning}
        annotations:
          summary: "Job {{ $labels.job_id }} hit a device fault on {{ $labels.instance }}; tpagent report shows its last launches"

      - alert: TpagentInputsSkipped
        expr: tpagent_skipped_inputs > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "tpagent metrics cannot read some files on {{ $labels.instance }}; its log names them"

      - alert: TpagentJobsOmitted
        expr: tpagent_jobs_omitted > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} holds traces of more jobs than it exports; keep traces for less time"

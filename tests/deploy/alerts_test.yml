# For `promtool test rules`. Everything is wrong with the job and node "bad", and nothing with "good".
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'tpagent_metrics_timestamp_seconds{instance="good"}', values: 0+60x120}
      - {series: 'tpagent_metrics_timestamp_seconds{instance="bad"}', values: 0+0x120}
      - {series: 'tpagent_runs_total{job_id="good"}', values: 0+1000x120}
      - {series: 'tpagent_runs_total{job_id="bad"}', values: 0+1000x120}
      - {series: 'tpagent_lost_runs_total{job_id="good",cause="cupti"}', values: 0+9x120}
      - {series: 'tpagent_lost_runs_total{job_id="bad",cause="cupti"}', values: 0+6x120}
      - {series: 'tpagent_lost_runs_total{job_id="bad",cause="overflow"}', values: 0+6x120}
      - {series: 'tpagent_busy_seconds_total{job_id="good"}', values: 0+15x120}
      - {series: 'tpagent_idle_seconds_total{job_id="good"}', values: 0+45x120}
      - {series: 'tpagent_busy_seconds_total{job_id="bad"}', values: 0+10x120}
      - {series: 'tpagent_idle_seconds_total{job_id="bad"}', values: 0+50x120}
      - {series: 'tpagent_device_faults{job_id="good"}', values: 0+0x120}
      - {series: 'tpagent_device_faults{job_id="bad"}', values: 0+0x70 1+0x50}
      - {series: 'tpagent_jobs_omitted{instance="good"}', values: 0+0x120}
      - {series: 'tpagent_jobs_omitted{instance="bad"}', values: 2+0x120}
      - {series: 'tpagent_skipped_inputs{instance="good"}', values: 0+0x60 1+0x5 0+0x55}
      - {series: 'tpagent_skipped_inputs{instance="bad"}', values: 1+0x120}
      # After an hour, good's steps get 20% longer and bad's 50%.
      - {series: 'tpagent_step_seconds_total{job_id="good"}', values: 0+60x120}
      - {series: 'tpagent_step_seconds_total{job_id="bad"}', values: 0+60x120}
      - {series: 'tpagent_steps_total{job_id="good"}', values: 0+600x60 36500+500x60}
      - {series: 'tpagent_steps_total{job_id="bad"}', values: 0+600x60 36400+400x60}
      - {series: 'tpagent_ledger_seconds_total{job_id="good",entry="compute"}', values: 0+20x120}
      - {series: 'tpagent_ledger_seconds_total{job_id="good",entry="idle"}', values: 0+40x120}
      - {series: 'tpagent_ledger_idle_seconds_total{job_id="good",cause="launch_rate"}', values: 0+25x120}
      - {series: 'tpagent_ledger_idle_seconds_total{job_id="good",cause="host_code"}', values: 0+15x120}
      - {series: 'tpagent_ledger_seconds_total{job_id="bad",entry="compute"}', values: 0+40x120}
      - {series: 'tpagent_ledger_seconds_total{job_id="bad",entry="idle"}', values: 0+20x120}
      - {series: 'tpagent_ledger_idle_seconds_total{job_id="bad",cause="host_code"}', values: 0+20x120}
      # A step takes 0.1 s at first, so the slowest ranks are 4% and 100% over it.
      - {series: 'tpagent_ledger_steps_total{job_id="good"}', values: 0+600x120}
      - {series: 'tpagent_ledger_steps_total{job_id="bad"}', values: 0+600x120}
      - {series: 'tpagent_rank_own_step_seconds{job_id="good",rank="1"}', values: 0.104+0x120}
      - {series: 'tpagent_rank_own_step_seconds{job_id="bad",rank="0"}', values: 0.09+0x120}
      - {series: 'tpagent_rank_own_step_seconds{job_id="bad",rank="1"}', values: 0.2+0x120}
      - {series: 'tpagent_seconds_since_last_step{job_id="good"}', values: 30+0x120}
      - {series: 'tpagent_stalled_processes{job_id="good"}', values: 1+0x120}
      - {series: 'tpagent_seconds_since_last_step{job_id="bad"}', values: 0+60x120}
      - {series: 'tpagent_stalled_processes{job_id="bad"}', values: 3+0x120}
    promql_expr_test:
      - expr: count by (alertname, job_id, instance) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="TpagentMetricsStale",instance="bad"}', value: 1}
          - {labels: '{alertname="TpagentLosingRuns",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentGpuMostlyIdle",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentStepSlower",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentStepHeldUp",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentLateRank",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentJobStalled",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentInputsSkipped",instance="bad"}', value: 1}
          - {labels: '{alertname="TpagentDeviceFault",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentJobsOmitted",instance="bad"}', value: 1}
      - expr: ALERTS{alertname="TpagentDeviceFault"}
        eval_time: 110m
        exp_samples: []
  # Windows are so rare that no counter moves, and the steps have no marks.
  - interval: 1m
    input_series:
      - {series: 'tpagent_ledger_steps_total{job_id="bad"}', values: 9+0x60}
      - {series: 'tpagent_ledger_seconds_total{job_id="bad",entry="idle"}', values: 9+0x60}
      - {series: 'tpagent_ledger_idle_seconds_total{job_id="bad",cause="host_code"}', values: 9+0x60}
      - {series: 'tpagent_window_lost_ratio{job_id="good"}', values: 0.009+0x60}
      - {series: 'tpagent_window_lost_ratio{job_id="bad"}', values: 0.02+0x60}
      - {series: 'tpagent_window_busy_ratio{job_id="good"}', values: 0.25+0x60}
      - {series: 'tpagent_window_busy_ratio{job_id="bad"}', values: 0.15+0x60}
      - {series: 'tpagent_window_step_seconds{job_id="good",window="earlier"}', values: 0.1+0x60}
      - {series: 'tpagent_window_step_seconds{job_id="good",window="latest"}', values: 0.12+0x60}
      - {series: 'tpagent_window_step_seconds{job_id="bad",window="earlier"}', values: 0.1+0x60}
      - {series: 'tpagent_window_step_seconds{job_id="bad",window="latest"}', values: 0.15+0x60}
      - {series: 'tpagent_window_ledger_seconds{job_id="good",entry="compute"}', values: 0.08+0x60}
      - {series: 'tpagent_window_ledger_seconds{job_id="good",entry="idle"}', values: 0.02+0x60}
      - {series: 'tpagent_window_idle_seconds{job_id="good",cause="host_code"}', values: 0.02+0x60}
      - {series: 'tpagent_window_ledger_seconds{job_id="bad",entry="compute"}', values: 0.06+0x60}
      - {series: 'tpagent_window_ledger_seconds{job_id="bad",entry="idle"}', values: 0.04+0x60}
      - {series: 'tpagent_window_idle_seconds{job_id="bad",cause="host_code"}', values: 0.04+0x60}
      - {series: 'tpagent_rank_own_step_seconds{job_id="good",rank="1"}', values: 0.104+0x60}
      - {series: 'tpagent_rank_own_step_seconds{job_id="bad",rank="1"}', values: 0.106+0x60}
    promql_expr_test:
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="TpagentLosingRuns",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentGpuMostlyIdle",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentStepSlower",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentStepHeldUp",job_id="bad"}', value: 1}
          - {labels: '{alertname="TpagentLateRank",job_id="bad"}', value: 1}
  # Servers. "quiet" has no traffic, and "starved" has work for nine tenths of the time. After an hour the steps of the
  # others get 50% longer: with more tokens or samples in a second, or with the same.
  - interval: 1m
    input_series:
      - {series: 'tpagent_busy_seconds_total{job_id="quiet"}', values: 5+0x120}
      - {series: 'tpagent_idle_seconds_total{job_id="quiet"}', values: 0+60x120}
      - {series: 'tpagent_elapsed_seconds_total{job_id="quiet"}', values: 0+60x120}
      - {series: 'tpagent_no_work_seconds_total{job_id="quiet"}', values: 0+59.9x120}
      - {series: 'tpagent_window_busy_ratio{job_id="starved"}', values: 0.05+0x120}
      - {series: 'tpagent_elapsed_seconds_total{job_id="starved"}', values: 0+60x120}
      - {series: 'tpagent_no_work_seconds_total{job_id="starved"}', values: 0+6x120}
      - {series: 'tpagent_step_seconds_total{job_id="more-tokens"}', values: 0+60x120}
      - {series: 'tpagent_steps_total{job_id="more-tokens"}', values: 0+600x60 36400+400x60}
      - {series: 'tpagent_kind_tokens_total{job_id="more-tokens",kind="decode"}', values: 0+600x60 36900+900x60}
      - {series: 'tpagent_step_seconds_total{job_id="more-samples"}', values: 0+60x120}
      - {series: 'tpagent_steps_total{job_id="more-samples"}', values: 0+600x60 36400+400x60}
      - {series: 'tpagent_kind_samples_total{job_id="more-samples",kind="step"}', values: 0+600x60 36900+900x60}
      - {series: 'tpagent_step_seconds_total{job_id="slower"}', values: 0+60x120}
      - {series: 'tpagent_steps_total{job_id="slower"}', values: 0+600x60 36400+400x60}
      - {series: 'tpagent_kind_tokens_total{job_id="slower",kind="decode"}', values: 0+600x120}
    promql_expr_test:
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="TpagentGpuMostlyIdle",job_id="starved"}', value: 1}
          - {labels: '{alertname="TpagentStepSlower",job_id="slower"}', value: 1}
  # The parts of jobs. Each minute has 60 s for each process, of which the unrecorded ones are in no part.
  - interval: 1m
    input_series:
      - {series: 'tpagent_job_seconds_total{job_id="good",part="steps"}', values: 0+0x13 0+54x106}
      - {series: 'tpagent_job_seconds_total{job_id="good",part="evaluation"}', values: 0+0x13 0+3.5x106}
      - {series: 'tpagent_job_seconds_total{job_id="good",part="stall"}', values: 0+0x13 0+2.5x106}
      - {series: 'tpagent_job_seconds_total{job_id="good",part="start_up"}', values: 0+60x13 840+0x106}
      - {series: 'tpagent_processes{job_id="good"}', values: 1+0x120}
      - {series: 'tpagent_job_seconds_total{job_id="saving",part="steps"}', values: 0+27x120}
      - {series: 'tpagent_job_seconds_total{job_id="saving",part="checkpoint"}', values: 0+33x120}
      - {series: 'tpagent_job_seconds_total{job_id="stalling",part="steps"}', values: 0+56x120}
      - {series: 'tpagent_job_seconds_total{job_id="stalling",part="stall"}', values: 0+4x120}
      # A server whose few requests mostly stall, and one that has had none for a long time.
      - {series: 'tpagent_job_seconds_total{job_id="quiet",part="steps"}', values: 0+0.2x120}
      - {series: 'tpagent_job_seconds_total{job_id="quiet",part="stall"}', values: 0+0.8x120}
      - {series: 'tpagent_job_seconds_total{job_id="quiet",part="no_work"}', values: 0+59x120}
      - {series: 'tpagent_job_seconds_total{job_id="unused",part="steps"}', values: 5+0x120}
      - {series: 'tpagent_job_seconds_total{job_id="unused",part="start_up"}', values: 120+0x120}
      - {series: 'tpagent_job_seconds_total{job_id="unused",part="no_work"}', values: 0+60x120}
      - {series: 'tpagent_processes{job_id="unused"}', values: 1+0x120}
      - {series: 'tpagent_job_seconds_total{job_id="paused",part="steps"}', values: 0+6x120}
      - {series: 'tpagent_unrecorded_seconds_total{job_id="paused"}', values: 0+54x120}
      - {series: 'tpagent_job_seconds_total{job_id="stepless",part="other"}', values: 0+60x120}
      # It ended after five minutes, most of which were its start-up.
      - {series: 'tpagent_job_seconds_total{job_id="short",part="start_up"}', values: 0+60x4 240+0x115}
      - {series: 'tpagent_job_seconds_total{job_id="short",part="steps"}', values: 0+0x4 60+0x115}
      # Eight processes start for ten minutes, and two for twenty.
      - {series: 'tpagent_job_seconds_total{job_id="wide",part="start_up"}', values: 0+480x10 4800+0x109}
      - {series: 'tpagent_processes{job_id="wide"}', values: 8+0x120}
      - {series: 'tpagent_job_seconds_total{job_id="compiling",part="start_up"}', values: 0+120x20 2400+0x99}
      - {series: 'tpagent_job_seconds_total{job_id="compiling",part="steps"}', values: _x21 120+120x99}
      - {series: 'tpagent_processes{job_id="compiling"}', values: 2+0x120}
    promql_expr_test:
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="TpagentLongStartUp",job_id="compiling"}', value: 1}
          - {labels: '{alertname="TpagentTimeLostToStalls",job_id="stalling"}', value: 1}
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="TpagentLongStartUp",job_id="compiling"}', value: 1}
          - {labels: '{alertname="TpagentLowGoodput",job_id="saving"}', value: 1}
          - {labels: '{alertname="TpagentTimeLostToStalls",job_id="stalling"}', value: 1}
      - expr: count by (alertname, job_id) (ALERTS{alertstate="firing"})
        eval_time: 100m
        exp_samples:
          - {labels: '{alertname="TpagentLowGoodput",job_id="saving"}', value: 1}
          - {labels: '{alertname="TpagentTimeLostToStalls",job_id="stalling"}', value: 1}
      - expr: round(job_id:tpagent_job_seconds:ratio{part="steps",job_id=~"saving|paused"}, 0.01)
        eval_time: 100m
        exp_samples:
          - {labels: '{job_id="saving",part="steps"}', value: 0.45}
          - {labels: '{job_id="paused",part="steps"}', value: 1}

-- Each workload's mean step and its ledger, in milliseconds, by day and GPU model.
SELECT
    labels['workload'] AS workload,
    toDate(started) AS day,
    gpu_model,
    count() AS processes,
    round(avgWeighted(step_mean_ns, step_count) / 1e6, 3) AS step_ms,
    round(avgWeighted(step_compute_ns, step_count) / 1e6, 3) AS compute_ms,
    round(avgWeighted(step_communication_ns, step_count) / 1e6, 3) AS communication_ms,
    round(avgWeighted(step_copy_ns, step_count) / 1e6, 3) AS copy_ms,
    round(avgWeighted(step_idle_ns, step_count) / 1e6, 3) AS idle_ms,
    round(avgWeighted(step_tpagent_ns, step_count) / 1e6, 3) AS tpagent_ms
FROM tpagent_processes FINAL
WHERE step_count > 0 AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY workload, day, gpu_model
ORDER BY workload, day, gpu_model

-- The causes that kept the fleet's GPUs idle for longest within steps, by workload.
SELECT
    labels['workload'] AS workload,
    cause,
    round(sum(idle_ns * step_count) / 1e9, 6) AS idle_seconds,
    round(sum(idle_ns * step_count) / sum(step_mean_ns * step_count), 3) AS share_of_step,
    uniqExact(job) AS jobs
FROM tpagent_processes FINAL
ARRAY JOIN mapKeys(step_idle_by_cause) AS cause, mapValues(step_idle_by_cause) AS idle_ns
WHERE idle_ns > 0 AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY workload, cause
ORDER BY idle_seconds DESC, workload, cause
LIMIT 100

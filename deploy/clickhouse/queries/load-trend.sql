-- Each kind of step of each workload, by day and GPU model: its mean time beside its mean load. Where the time moves
-- and the load does not, the program has changed.
-- With a whole number as its weight, avgWeighted drops the fractions of the values.
WITH toFloat64(count) AS weight
SELECT
    labels['workload'] AS workload,
    kind,
    toDate(started) AS day,
    gpu_model,
    sum(count) AS steps,
    round(avgWeighted(mean_ns, weight) / 1e6, 3) AS step_ms,
    round(avgWeighted(requests, weight), 1) AS step_requests,
    round(avgWeighted(tokens, weight), 1) AS step_tokens,
    round(avgWeighted(samples, weight), 1) AS step_samples
FROM tpagent_step_kinds
WHERE count > 0 AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY workload, kind, day, gpu_model
ORDER BY workload, kind, day, gpu_model

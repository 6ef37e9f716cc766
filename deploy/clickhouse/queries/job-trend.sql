-- Each workload's goodput, start-up and stalls, by day and GPU model. Shares are of the GPU hours whose part
-- is known, and the other figures are the mean of a process. Without steps, goodput and stalls are unknown.
WITH
    sumIf(gpu_seconds, part != 'unknown') AS known_seconds,
    sumIf(gpu_seconds, part = 'steps') > 0 AS has_steps,
    nullIf(uniqExactIf(process, part != 'unknown' AND gpu_seconds > 0), 0) AS known_processes
SELECT
    labels['workload'] AS workload,
    toDate(started) AS day,
    gpu_model,
    round(known_seconds / 3600, 6) AS gpu_hours,
    if(has_steps, round(sum(gpu_seconds * (part = 'steps')) / known_seconds, 4), NULL) AS goodput,
    round(sumIf(seconds, part = 'start_up' AND gpu_seconds > 0) / known_processes, 3) AS start_up_seconds,
    if(has_steps, round(sum(count * (part = 'stall')) / known_processes, 1), NULL) AS stalls,
    if(has_steps, round(sum(gpu_seconds * (part = 'stall')) / known_seconds, 4), NULL) AS stall_share,
    if(isNull(known_processes), NULL, countIf(isNull(process))) AS restarts,
    countIf(isNull(seconds)) AS processes_without_parts
FROM tpagent_job_parts
WHERE started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY workload, day, gpu_model
ORDER BY workload, day, gpu_model

-- The fleet's GPU hours outside steps, by cause, each with the workload and line that have the most of them.
-- The share is of all hours whose part is known. Hours whose part is unknown come last, and are not known to
-- be lost.
WITH places AS (
    SELECT
        part, cause, labels['workload'] AS place_workload, line AS place_line,
        sum(gpu_seconds) AS place_seconds, uniqExactState(if(job = '', run, job)) AS place_jobs,
        sum(if(part = 'unknown', 0, place_seconds)) OVER () AS known_seconds
    FROM tpagent_job_parts
    WHERE started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
    GROUP BY part, cause, place_workload, place_line)
SELECT
    part,
    cause,
    round(sum(place_seconds) / 3600, 6) AS gpu_hours,
    if(part = 'unknown', NULL, round(sum(place_seconds) / any(known_seconds), 4)) AS share,
    uniqExactMerge(place_jobs) AS jobs,
    argMax((place_workload, place_line), (ifNull(place_seconds, 0), place_workload)).1 AS top_workload,
    argMax((place_workload, place_line), (ifNull(place_seconds, 0), place_workload)).2 AS top_line,
    round(max(place_seconds) / 3600, 6) AS top_gpu_hours
FROM places
WHERE part != 'steps'
GROUP BY part, cause
HAVING ifNull(sum(place_seconds), 1) > 0
ORDER BY part = 'unknown', sum(place_seconds) DESC, part, cause

-- The fleet's kernels by observed GPU time.
SELECT
    name,
    sum(count) AS runs,
    sum(total_ns) AS gpu_ns,
    round(gpu_ns / sum(gpu_ns) OVER (), 4) AS share,
    uniqExact(job) AS jobs
FROM tpagent_kernels
WHERE started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY name
ORDER BY gpu_ns DESC, name
LIMIT 100

-- One kernel's mean time by day and GPU model.
SELECT
    toDate(started) AS day,
    gpu_model,
    sum(count) AS runs,
    round(sum(total_ns) / runs) AS mean_ns,
    uniqExact(hash) AS compilations
FROM tpagent_kernels
WHERE name = {kernel:String} AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY day, gpu_model
ORDER BY day, gpu_model

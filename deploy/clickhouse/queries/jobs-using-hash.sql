-- The jobs that ran one compilation. The hash is Triton's, else the module's, and may be shortened.
SELECT job, user, labels['workload'] AS workload, name, max(started) AS last_started, sum(count) AS runs
FROM tpagent_kernels
WHERE hash != '' AND startsWith(hash, {hash:String}) AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
GROUP BY job, user, workload, name
ORDER BY last_started DESC, job

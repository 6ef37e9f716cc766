-- Late ranks, by their kernels alone: those took 5% longer than the same runs take on their run's median rank.
-- Means are compared, as ranks under a budget observe different numbers of runs. Communication kernels are left
-- out, as the ranks that wait in them are the fast ones.
SELECT job, run, rank, host, round(sum(rank_ns) / sum(runs * usual_ns), 3) AS slowdown
FROM
(
    SELECT
        job, run, rank, host,
        sum(count) AS runs,
        sum(total_ns) AS rank_ns,
        quantileExactLow(0.5)(rank_ns / runs) OVER (PARTITION BY job, run, name) AS usual_ns
    FROM tpagent_kernels
    WHERE run != '' AND rank IS NOT NULL AND NOT communication AND count > 0
        AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
    GROUP BY job, run, rank, host, name
)
GROUP BY job, run, rank, host
HAVING slowdown >= 1 + 0.05
ORDER BY slowdown DESC, run, rank
LIMIT 100

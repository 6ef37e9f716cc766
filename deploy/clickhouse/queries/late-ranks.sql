-- Late ranks, by their ledgers: their usual own time in a step exceeds that of their run's median rank by 5% of the
-- step. `tpagent report` on the run's summaries also sees who waits for whom, and says why.
SELECT job, run, rank, host, round((own_ns - usual_ns) / 1e6, 3) AS late_ms, round(step_ns / 1e6, 3) AS step_ms
FROM
(
    SELECT
        job, run, rank, host,
        step_mean_ns AS step_ns,
        -- Rows that an earlier release loaded have only the mean.
        coalesce(step_usual_own_ns, step_compute_ns + step_copy_ns + step_idle_ns) AS own_ns,
        quantileExactLow(0.5)(own_ns) OVER (PARTITION BY job, run) AS usual_ns
    FROM tpagent_processes FINAL
    WHERE run != '' AND rank IS NOT NULL AND step_communication_ns > 0
        AND started >= now64() - toIntervalSecond(round({days:Float64} * 86400))
)
WHERE own_ns - usual_ns >= 0.05 * step_ns
ORDER BY late_ms DESC, run, rank
LIMIT 100

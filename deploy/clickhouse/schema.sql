-- One row for each recorded process, as `tpagent report --by process --json` prints it. A process that is loaded
-- again replaces itself, the fullest snapshot winning. Replacement is lazy, so read this table with FINAL.
CREATE TABLE IF NOT EXISTS tpagent_processes
(
    process String,
    job String,
    run String,
    rank Nullable(Int32),
    world_size UInt32,
    host LowCardinality(String),
    user LowCardinality(String),
    command String,
    labels Map(String, String),
    gpu_model LowCardinality(String),
    start_unix_ns UInt64,
    elapsed_ns UInt64,
    ended_cleanly Bool,
    executions UInt64,
    total_ns UInt64,
    dropped UInt64,
    untimed UInt64,
    coverage Float64,
    kernels Array(Tuple(
        name LowCardinality(String),
        hash LowCardinality(String),
        communication Bool,
        count UInt64,
        total_ns UInt64,
        p50_ns UInt64,
        p99_ns UInt64)),
    started DateTime('UTC') MATERIALIZED intDiv(start_unix_ns, 1000000000),
    version UInt128 MATERIALIZED bitShiftLeft(toUInt128(elapsed_ns), 64) + executions
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMM(started)
ORDER BY process;

-- The mean steady step of one of the process's GPUs, and its ledger. Each is NULL where it is unknown: without steps,
-- in a summary that is older than steps, and for the ledger also where a budget's windows held no whole step.
-- They are added apart from the table, so that this file also migrates a database that lacks them.
ALTER TABLE tpagent_processes
    ADD COLUMN IF NOT EXISTS step_count Nullable(UInt64),
    ADD COLUMN IF NOT EXISTS step_source LowCardinality(Nullable(String)),
    ADD COLUMN IF NOT EXISTS step_mean_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_p50_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_p99_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_compute_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_communication_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_copy_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_idle_ns Nullable(Float64),
    ADD COLUMN IF NOT EXISTS step_idle_by_cause Map(LowCardinality(String), Float64),
    -- What tells a late rank: a step without its communication, and without the few slowest steps.
    ADD COLUMN IF NOT EXISTS step_usual_own_ns Nullable(Float64),
    -- The columns above are of the main loop. This has each kind of step in it or beside it, with its mean load.
    ADD COLUMN IF NOT EXISTS step_kinds Array(Tuple(
        name LowCardinality(String),
        beside Bool,
        count UInt64,
        mean_ns Nullable(Float64),
        p50_ns Nullable(Float64),
        p99_ns Nullable(Float64),
        compute_ns Nullable(Float64),
        communication_ns Nullable(Float64),
        copy_ns Nullable(Float64),
        idle_ns Nullable(Float64),
        tpagent_ns Nullable(Float64),
        requests Nullable(Float64),
        tokens Nullable(Float64),
        samples Nullable(Float64),
        padding Nullable(Float64),
        outside_graphs Nullable(Float64))),
    -- For how long the process had nothing to do, in all.
    ADD COLUMN IF NOT EXISTS step_no_work_ns Nullable(UInt64),
    -- The ledger's entry for the cost of recording. Where it is NULL, step_idle_ns holds that cost.
    ADD COLUMN IF NOT EXISTS step_tpagent_ns Nullable(Float64);

-- One row for each kind of step of each process. A figure is NULL where it is unknown.
CREATE OR REPLACE VIEW tpagent_step_kinds AS
SELECT
    process, job, run, rank, host, user, labels, gpu_model, started,
    step.name AS kind, step.beside AS beside, step.count AS count,
    step.mean_ns AS mean_ns, step.p50_ns AS p50_ns, step.p99_ns AS p99_ns,
    step.compute_ns AS compute_ns, step.communication_ns AS communication_ns, step.copy_ns AS copy_ns,
    step.idle_ns AS idle_ns, step.tpagent_ns AS tpagent_ns,
    step.requests AS requests, step.tokens AS tokens, step.samples AS samples,
    step.padding AS padding, step.outside_graphs AS outside_graphs
FROM tpagent_processes FINAL
ARRAY JOIN step_kinds AS step;

-- One row for each kernel of each process. Counts and times are observed ones, also under a budget.
CREATE OR REPLACE VIEW tpagent_kernels AS
SELECT
    process, job, run, rank, host, user, labels, gpu_model, started, coverage,
    kernel.name AS name, kernel.hash AS hash, kernel.communication AS communication, kernel.count AS count,
    kernel.total_ns AS total_ns, kernel.p50_ns AS p50_ns, kernel.p99_ns AS p99_ns
FROM tpagent_processes FINAL
ARRAY JOIN kernels AS kernel;

-- One row for each process whose summary divides its life into the parts of a job. A wait for a stalled rank
-- has that rank's cause only if one summary held both, so of equal snapshots the one that came with the most
-- others wins.
CREATE TABLE IF NOT EXISTS tpagent_lives
(
    process String,
    job String,
    run String,
    rank Nullable(Int32),
    user LowCardinality(String),
    labels Map(String, String),
    gpu_model LowCardinality(String),
    start_unix_ns UInt64,
    before_cuda_ns UInt64,
    after_cuda_ns UInt64,
    gpus UInt32,
    has_steps Bool,
    failed Bool,
    restarts UInt32,
    run_processes UInt32,
    causes Array(Tuple(
        part LowCardinality(String),
        cause LowCardinality(Nullable(String)),
        line Nullable(String),
        recorded Bool,
        estimated Bool,
        count UInt64,
        ns UInt64)),
    started DateTime('UTC') MATERIALIZED intDiv(start_unix_ns, 1000000000),
    version UInt128 MATERIALIZED bitShiftLeft(toUInt128(after_cuda_ns), 64) + run_processes
)
ENGINE = ReplacingMergeTree(version)
PARTITION BY toYYYYMM(started)
ORDER BY process;

-- One row for each restart of a job, with the time in which nothing ran. An attempt is a series of processes
-- whose lives overlap. Attempts come in different summaries, so only the database sees them side by side.
CREATE OR REPLACE VIEW tpagent_restarts AS
WITH
    lives AS (
        SELECT
            process, job, run, rank, user, labels, gpu_model, started, start_unix_ns, gpus, failed, restarts,
            if(job = '', run, job) AS job_key,
            start_unix_ns - before_cuda_ns AS begin_ns,
            start_unix_ns + after_cuda_ns AS end_ns,
            start_unix_ns > max(end_ns) OVER (PARTITION BY user, job_key ORDER BY start_unix_ns, process
                                              ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS opens
        FROM tpagent_lives FINAL
        WHERE gpus > 0),
    numbered AS (
        SELECT *, sum(opens) OVER (PARTITION BY user, job_key ORDER BY start_unix_ns, process) AS attempt
        FROM lives),
    attempts AS (
        SELECT
            user, job_key, attempt,
            argMin((job, run, labels, gpu_model, started, restarts), (start_unix_ns, process)) AS first,
            min(begin_ns) AS began_ns, max(end_ns) AS ended_ns, max(failed) AS has_failed,
            -- A process that replaces a rank has that rank's GPUs.
            arraySum(seat -> seat.2, groupUniqArray((ifNull(toString(rank), process), gpus))) AS attempt_gpus
        FROM numbered
        GROUP BY user, job_key, attempt),
    pairs AS (
        SELECT *, lagInFrame((ended_ns, has_failed, first.6))
                  OVER (PARTITION BY user, job_key ORDER BY attempt) AS before
        FROM attempts)
SELECT
    first.1 AS job, first.2 AS run, user, first.3 AS labels, first.4 AS gpu_model, first.5 AS started,
    attempt_gpus AS gpus, greatest(toInt64(began_ns) - toInt64(before.1), 0) / 1e9 AS down_seconds
FROM pairs
-- Otherwise it is just the job's next program.
WHERE attempt > 1 AND (before.2 OR before.3 != first.6);

-- One row for each cause in each part of each process's life, and one without a process for each restart. The
-- part is 'unknown' where it cannot be told whether the time was of use. A summary without parts has one such
-- row, of NULLs.
CREATE OR REPLACE VIEW tpagent_job_parts AS
WITH NOT has_steps AND item.part = 'other' AS may_be_work
SELECT
    toNullable(process) AS process, job, run, rank, user, labels, gpu_model, started,
    if(may_be_work OR NOT item.recorded, 'unknown', item.part) AS part,
    if(may_be_work AND item.recorded, 'no steps were found', item.cause) AS cause,
    if(may_be_work, NULL, item.line) AS line,
    item.estimated AS estimated, item.count AS count, item.ns / 1e9 AS seconds, seconds * gpus AS gpu_seconds
FROM tpagent_lives FINAL
ARRAY JOIN causes AS item
UNION ALL
SELECT
    NULL, job, run, NULL, user, labels, gpu_model, started,
    'other', 'waiting for a restart', NULL, false, 1, down_seconds, down_seconds * gpus
FROM tpagent_restarts
UNION ALL
SELECT
    process, job, run, rank, user, labels, gpu_model, started,
    'unknown', 'its summary has no parts', NULL, false, NULL, NULL, NULL
FROM tpagent_processes FINAL
WHERE process NOT IN (SELECT process FROM tpagent_lives);

-- The SHA-256 of each summary that is loaded in full, so that the loader need not read it again.
CREATE TABLE IF NOT EXISTS tpagent_loaded (digest String) ENGINE = ReplacingMergeTree ORDER BY digest;

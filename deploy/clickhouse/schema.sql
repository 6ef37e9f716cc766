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

-- The SHA-256 of each summary that is loaded in full, so that the loader need not read it again.
CREATE TABLE IF NOT EXISTS tpagent_loaded (digest String) ENGINE = ReplacingMergeTree ORDER BY digest;

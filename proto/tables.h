// The columns of a frame's tables, declared once. The agent's writer, the reader and `dump` expand these
// lists. trace.proto gives each column its field number and meaning.
//
// A table is a list of COLUMN(table, name, type, flags). The writer stores every value as a number. The type
// says what a reader makes of it: u64, u32, an enum of trace.proto, or the dictionary entry with that id.
#pragma once

#include <stdint.h>

enum tp_column_flags {
    // Stored as the difference from the row before.
    TP_DELTA = 1,
    // Left empty when all its stored values are 0.
    TP_OPTIONAL = 2,
    // Times, which hardly repeat, so a search for repeats would be wasted on them.
    TP_MEASURED = 4,
    // A duration or size. A frame with a negative one is malformed.
    TP_AMOUNT = 8,
    // A list with a length of its own, which is no part of a row.
    TP_LIST = 16,
};

#define TP_COLUMNS_launch(COLUMN, table)                                                                     \
    COLUMN(table, correlation, u64, TP_DELTA)                                                                \
    COLUMN(table, time_ns, u64, TP_DELTA | TP_MEASURED)                                                      \
    COLUMN(table, site, site, TP_DELTA)                                                                      \
    COLUMN(table, arguments, arguments, TP_DELTA | TP_OPTIONAL)                                              \
    COLUMN(table, range, range, TP_DELTA | TP_OPTIONAL)                                                      \
    COLUMN(table, scope, scope, TP_DELTA | TP_OPTIONAL)                                                      \
    COLUMN(table, scopes_entered, u32, TP_OPTIONAL)                                                          \
    COLUMN(table, call_ticks, u32, TP_MEASURED | TP_OPTIONAL)                                                \
    COLUMN(table, own_ticks, u32, TP_MEASURED | TP_OPTIONAL)

enum {
    // Coarse, so that a launch's two durations cost under a byte together.
    TP_TICK_NS = 256,
};

// untimed alone is a uint32 field. All others are sint64.
#define TP_COLUMNS_execution(COLUMN, table)                                                                  \
    COLUMN(table, correlation, u64, TP_DELTA)                                                                \
    COLUMN(table, gap_ns, u64, TP_MEASURED)                                                                  \
    COLUMN(table, duration_ns, u64, TP_MEASURED | TP_AMOUNT)                                                 \
    COLUMN(table, geometry, geometry, TP_DELTA)                                                              \
    COLUMN(table, node, node, TP_DELTA | TP_OPTIONAL)                                                        \
    COLUMN(table, window, window, TP_DELTA | TP_OPTIONAL)                                                    \
    COLUMN(table, untimed, u32, TP_LIST)

#define TP_COLUMNS_closure(COLUMN, table)                                                                    \
    COLUMN(table, failed, u64, TP_LIST | TP_DELTA)                                                           \
    COLUMN(table, captured, u64, TP_LIST | TP_DELTA)                                                         \
    COLUMN(table, finished, u64, TP_LIST | TP_DELTA)                                                         \
    COLUMN(table, abandoned, u64, TP_LIST | TP_DELTA)

#define TP_COLUMNS_transfer(COLUMN, table)                                                                   \
    COLUMN(table, kind, transfer_kind, TP_OPTIONAL)                                                          \
    COLUMN(table, start_ns, u64, TP_DELTA | TP_MEASURED)                                                     \
    COLUMN(table, duration_ns, u64, TP_MEASURED | TP_AMOUNT)                                                 \
    COLUMN(table, bytes, u64, TP_AMOUNT)                                                                     \
    COLUMN(table, device, u32, TP_OPTIONAL)                                                                  \
    COLUMN(table, stream, u32, TP_OPTIONAL)                                                                  \
    COLUMN(table, scope, scope, TP_DELTA | TP_OPTIONAL)                                                      \
    COLUMN(table, graph, u32, TP_OPTIONAL)                                                                   \
    COLUMN(table, site, site, TP_DELTA | TP_OPTIONAL)                                                        \
    COLUMN(table, queued_ns, u64, TP_MEASURED | TP_OPTIONAL)                                                 \
    COLUMN(table, further_copies, u64, TP_AMOUNT | TP_OPTIONAL)                                              \
    COLUMN(table, host_memory, host_memory, TP_OPTIONAL)                                                     \
    COLUMN(table, range, range, TP_DELTA | TP_OPTIONAL)

#define TP_COLUMNS_span(COLUMN, table)                                                                       \
    COLUMN(table, kind, span_kind, TP_OPTIONAL)                                                              \
    COLUMN(table, range, range, TP_DELTA)                                                                    \
    COLUMN(table, start_ns, u64, TP_DELTA | TP_MEASURED)                                                     \
    COLUMN(table, duration_ns, u64, TP_MEASURED | TP_AMOUNT | TP_OPTIONAL)                                   \
    COLUMN(table, thread, u32, TP_DELTA)

#define TP_COLUMNS_timed_call(COLUMN, table)                                                                 \
    COLUMN(table, start_ns, u64, TP_DELTA | TP_MEASURED)                                                     \
    COLUMN(table, duration_ns, u64, TP_MEASURED | TP_AMOUNT)                                                 \
    COLUMN(table, site, site, TP_DELTA)                                                                      \
    COLUMN(table, range, range, TP_DELTA | TP_OPTIONAL)

#define TP_COLUMNS_host_sample(COLUMN, table)                                                                \
    COLUMN(table, time_ns, u64, TP_DELTA | TP_MEASURED)                                                      \
    COLUMN(table, thread, u32, TP_DELTA)                                                                     \
    COLUMN(table, stack, stack, TP_DELTA)                                                                    \
    COLUMN(table, state, thread_state, TP_OPTIONAL)                                                          \
    COLUMN(table, holder_stack, stack, TP_DELTA | TP_OPTIONAL)                                               \
    COLUMN(table, holder_name, label, TP_DELTA | TP_OPTIONAL)

#define TP_COLUMNS_flight_sample(COLUMN, table)                                                              \
    TP_COLUMNS_host_sample(COLUMN, table) COLUMN(table, period_us, u32, TP_MEASURED)

#define TP_COLUMNS_step_mark(COLUMN, table)                                                                  \
    COLUMN(table, kind, step_mark_kind, TP_OPTIONAL)                                                         \
    COLUMN(table, start_ns, u64, TP_DELTA | TP_MEASURED)                                                     \
    COLUMN(table, duration_ns, u64, TP_MEASURED | TP_AMOUNT | TP_OPTIONAL)                                   \
    COLUMN(table, thread, u32, TP_DELTA)                                                                     \
    COLUMN(table, key, u64, TP_DELTA | TP_OPTIONAL)                                                          \
    COLUMN(table, name, label, TP_DELTA | TP_OPTIONAL)                                                       \
    COLUMN(table, requests, u32, TP_OPTIONAL)                                                                \
    COLUMN(table, tokens, u32, TP_OPTIONAL)                                                                  \
    COLUMN(table, samples, u32, TP_OPTIONAL)                                                                 \
    COLUMN(table, padded_tokens, u32, TP_OPTIONAL)                                                           \
    COLUMN(table, ends_slow_step, u32, TP_OPTIONAL)                                                          \
    COLUMN(table, omitted_steps, u32, TP_OPTIONAL)                                                           \
    COLUMN(table, omitted_slow_steps, u32, TP_OPTIONAL)                                                      \
    COLUMN(table, omitted_no_work_ns, u64, TP_AMOUNT | TP_OPTIONAL)

#define TP_COLUMNS_collective(COLUMN, table)                                                                 \
    COLUMN(table, function, nccl_function, 0)                                                                \
    COLUMN(table, data_type, nccl_type, 0)                                                                   \
    COLUMN(table, bytes, u64, TP_AMOUNT)                                                                     \
    COLUMN(table, communicator, u64, TP_DELTA)                                                               \
    COLUMN(table, group_size, u32, 0)                                                                        \
    COLUMN(table, group_rank, u32, 0)                                                                        \
    COLUMN(table, peer, u32, TP_OPTIONAL)                                                                    \
    COLUMN(table, sequence, u64, TP_DELTA)                                                                   \
    COLUMN(table, replay, u64, TP_OPTIONAL)                                                                  \
    COLUMN(table, correlation, u64, TP_DELTA)                                                                \
    COLUMN(table, start_ns, u64, TP_DELTA | TP_MEASURED)                                                     \
    COLUMN(table, duration_ns, u64, TP_MEASURED | TP_AMOUNT)                                                 \
    COLUMN(table, queued_ns, u64, TP_MEASURED | TP_OPTIONAL)                                                 \
    COLUMN(table, device, u32, TP_OPTIONAL)                                                                  \
    COLUMN(table, more, u32, TP_OPTIONAL)                                                                    \
    COLUMN(table, site, site, TP_DELTA | TP_OPTIONAL)                                                        \
    COLUMN(table, scope, scope, TP_DELTA | TP_OPTIONAL)

// Lists of TABLE(field of Frame, kind of row, message). Each row of a plain table is an event by itself: its
// struct, its reading and its line in `dump` follow from its columns. Rows of the others are joined first.
#define TP_PLAIN_TABLES(TABLE)                                                                               \
    TABLE(transfers, transfer, Transfers)                                                                    \
    TABLE(spans, span, Spans)                                                                                \
    TABLE(calls, timed_call, Calls)                                                                          \
    TABLE(samples, host_sample, Samples)                                                                     \
    TABLE(collectives, collective, Collectives)                                                              \
    TABLE(step_marks, step_mark, StepMarks)                                                                  \
    TABLE(flight_samples, flight_sample, FlightSamples)

#define TP_ROW_TABLES(TABLE)                                                                                 \
    TABLE(launches, launch, Launches)                                                                        \
    TABLE(executions, execution, Executions)                                                                 \
    TP_PLAIN_TABLES(TABLE)

#define TP_FRAME_TABLES(TABLE)                                                                               \
    TABLE(carried, launch, Launches)                                                                         \
    TABLE(closures, closure, Closures)                                                                       \
    TP_ROW_TABLES(TABLE)

// struct tp_KIND_row holds one row as numbers, with no delta applied.
#define TP_ROW_MEMBER(table, name, type, flags) uint64_t name;
#define TP_ROW_STRUCT(table, kind, Message)                                                                  \
    struct tp_##kind##_row {                                                                                 \
        TP_COLUMNS_##kind(TP_ROW_MEMBER, table)                                                              \
    };
TP_ROW_TABLES(TP_ROW_STRUCT)

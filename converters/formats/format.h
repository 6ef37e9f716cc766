// An output format of `tpagent export`. converters/formats/NAME.c defines `const struct tp_format
// tp_format_NAME`, and the build lists it. Code that formats share, or that one splits off, goes in
// subfolders.
#pragma once

#include "converters/trace/trace.h"

enum tp_export_table {
    TP_EXPORT_KERNELS,
    TP_EXPORT_COPIES,
    TP_EXPORT_WAITS,
    TP_EXPORT_STEPS,
};

struct tp_export_options {
    const char *output;
    // Keep every launch, where the format would keep a sample.
    bool all;
    bool gzip;
    // For csv and jsonl: an enum tp_export_table.
    int table;

    // For tritonparse. A negative size was not given.
    bool full_source;
    int64_t max_source_size;
    bool sass;
    int64_t launches;
};

struct tp_format {
    // Joins the trace and writes options->output. Returns the exit code. The command then warns of losses,
    // and of a selection that matched nothing.
    int (*export)(struct tp_trace *trace, const struct tp_export_options *options);
};

// Both end with NULL.
extern const struct tp_format *const tp_formats[];
extern const char *const tp_format_names[];

// An output format of `tpagent export`. converters/formats/NAME.c defines `const struct tp_format
// tp_format_NAME`, and the build lists it. Code that formats share, or that one splits off, goes in
// subfolders.
#pragma once

#include "converters/trace/join.h"
#include "converters/util/output.h"

enum tp_export_table {
    TP_EXPORT_KERNELS,
    TP_EXPORT_COPIES,
    TP_EXPORT_WAITS,
    TP_EXPORT_STEPS,
};

// The command's options, and what it has opened.
struct tp_export {
    struct tp_trace *trace;
    // NULL for a format that opens its own files.
    struct tp_output *file;

    const char *output;
    // An index into tp_formats, or -1 until the output's name has decided.
    int format;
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

// A format has one of the two functions. Both join the trace, after which the command warns of its losses.
struct tp_format {
    // Fills request->file, which the command opens and commits.
    void (*write)(const struct tp_export *request);
    // Makes request->output itself, since that may be a folder. Returns the exit code.
    int (*export)(const struct tp_export *request);
    bool is_binary;
    bool is_always_compressed;
};

// Both end with NULL.
extern const struct tp_format *const tp_formats[];
extern const char *const tp_format_names[];

// The files of an export to a folder. None of them changes until all are written. Start from {path}.
struct tp_folder {
    const char *path;
    TP_ARRAY(struct tp_output *) outputs;
    bool failed;
};

// A file at that path within the folder, which owns it. NULL, with the cause printed once, after a failure.
struct tp_output *tp_folder_add(struct tp_folder *folder, const char *name, bool gzip);
// Puts all files in place, unless one failed, and frees them.
bool tp_folder_commit(struct tp_folder *folder);

static inline void tp_buffer_message(struct tp_buffer *out, const ProtobufCMessage *message)
{
    char *room = tp_buffer_room(out, protobuf_c_message_get_packed_size(message));
    out->size += protobuf_c_message_pack(message, (uint8_t *)room);
}

// Where the instructions of a cubin's function came from, read with libdw. Callable from any thread.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "converters/profile/names.h"
#include "converters/util/memory.h"

// A line of source. It has no padding. file is from one tp_names, and NULL where nothing is known.
struct tp_origin {
    const char *file;
    uint32_t line;
    // Tells the expressions of a line apart: the line and column of the innermost inlined code.
    uint32_t spot;
};

static inline struct tp_origin tp_origin_of(const char *file, uint64_t line, uint64_t column)
{
    return (struct tp_origin){file, (uint32_t)line, (uint32_t)(line << 10 ^ column)};
}

struct tp_address_row {
    // From the function's start. A row holds until the next.
    uint64_t offset;
    struct tp_origin origin;
};

struct tp_address_table {
    TP_ARRAY(struct tp_address_row) rows;
};

enum tp_line_language {
    TP_LINES_OF_SOURCE,
    // Lines of the PTX that the cubin embeds.
    TP_LINES_OF_PTX,
};

// Empty if the bytes are no cubin, or have no lines for the function. The caller frees rows.items.
struct tp_address_table tp_read_address_table(struct tp_names *names, const char *cubin, size_t size,
                                              const char *symbol, enum tp_line_language language);

struct tp_origin tp_origin_at(const struct tp_address_table *table, uint64_t offset);

// Inlined code is charged to the innermost of its callers that the user wrote, or else to the outermost.
struct tp_origin tp_inlined_origin(struct tp_origin callee, struct tp_origin caller);

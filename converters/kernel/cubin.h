// What can be read from a stored cubin: its PTX, its SASS and where its instructions came from. Callable from
// any thread; the caller frees each result.
#pragma once

#include "converters/profile/names.h"

// The PTX that the compiler embedded, or NULL if there is none or the bytes are no ELF file. May alter them.
char *tp_cubin_ptx(char *cubin, size_t size);

// The path of nvdisasm: TRITON_NVDISASM_PATH, else from PATH or the toolkit. NULL if there is none.
char *tp_find_nvdisasm(void);

// The function's SASS with its source lines, laid out as tritonparse's tracer does. NULL if nvdisasm fails.
char *tp_cubin_sass(const char *nvdisasm, const char *cubin, size_t size, const char *function);

// A line of source. It has no padding. file is from one tp_names, and NULL where nothing is known.
struct tp_origin {
    const char *file;
    uint32_t line;
    // Tells the expressions of a line apart: the line and column of the innermost inlined code.
    uint32_t expression;
};

static inline struct tp_origin tp_origin_of(const char *file, uint64_t line, uint64_t column)
{
    return (struct tp_origin){file, (uint32_t)line, (uint32_t)(line << 10 ^ column)};
}

// Inlined code is attributed to the innermost of its callers that the user wrote, or else to the outermost.
struct tp_origin tp_inlined_origin(struct tp_origin callee, struct tp_origin caller);

struct tp_address_row {
    // From the function's start. A row holds until the next.
    uint64_t offset;
    struct tp_origin origin;
};

typedef TP_ARRAY(struct tp_address_row) tp_address_table;

// A function's lines of source, or with of_ptx those of the PTX that the cubin embeds. Empty if the bytes are
// NULL or no cubin, or have no lines for the function.
tp_address_table tp_cubin_lines(struct tp_names *names, const char *cubin, size_t size, const char *symbol,
                                bool of_ptx);
struct tp_origin tp_origin_at(const tp_address_table *table, uint64_t offset);

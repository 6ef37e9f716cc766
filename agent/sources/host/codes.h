// The sampler's copies of code objects, by their address in the program.
//
// Python gives a freed address to new code, so a copy is checked against the original. Checking each one for
// each sample would cost more than all else, so a check holds for an eighth of the time that the code has
// been known, and for 100 ms at most.
#pragma once

#include "agent/core/hash_table.h"
#include "agent/sources/host/frames.h"
#include "agent/sources/host/line_table.h"

enum {
    // The object itself, its name, its file and its line table.
    TP_CODE_PARTS = 4,
};

struct tp_code {
    // The function's name and its file, as in a tp_stack_message.
    const uint8_t *names;
    size_t names_size;
    uint64_t names_hash;
    int first_visible_offset;
    bool is_relay;

    struct tp_line_table lines;
    int last_offset;
    uint32_t last_line;

    struct iovec parts[TP_CODE_PARTS];
    // The leading parts that tell this code from any other, and their hash.
    size_t telling_parts;
    uint64_t fingerprint;
    uint64_t first_seen_ns;
    uint64_t trusted_until_ns;
    uint8_t content[];
};

// A zeroed one is empty.
struct tp_codes {
    struct tp_hash_table by_address;
    size_t bytes;
    // Counts the copies ever made. One made from code that had just died holds rubbish.
    uint64_t copies;
    struct tp_bytes scratch;
};

// Gives each frame its code, from the outermost inwards, until one has no readable code object. Returns the
// index of the last that got one, or chain->depth. The pointers hold until the next call.
size_t tp_codes_find(struct tp_codes *codes, const struct tp_frame_chain *chain, uint64_t now_ns,
                     struct tp_code *found[TP_PY_MAX_DEPTH]);

uint32_t tp_code_line(struct tp_code *code, int offset);

static inline bool tp_code_is(const struct tp_code *code, const char *function, const char *file_suffix)
{
    const char *name = (const char *)code->names;
    return strcmp(name, function) == 0 && tp_ends_with(name + strlen(name) + 1, file_suffix);
}

// What the parts of a summary's reader share: the names read so far. Whatever is wrong sets malformed.
#pragma once

#include "converters/profile/summary.h"

struct tp_read_names {
    TP_ARRAY(const void *) by_id;
};

struct tp_summary_reader {
    struct tp_summary contents;
    struct tp_read_names texts;
    struct tp_read_names calls;
    struct tp_read_names facts;
    struct tp_stats stats;
    bool malformed;
};

struct tp_read_column {
    const int32_t *differences;
    size_t count;
    uint32_t value;
};

void tp_add_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from);
// NULL for id 0.
const void *tp_look_up(struct tp_summary_reader *reader, const struct tp_read_names *entries, uint32_t id);
const char *tp_required_text(struct tp_summary_reader *reader, uint32_t id);
// For facts whose values are source lines.
const struct tp_facts *tp_current_lines(struct tp_summary_reader *reader, const struct tp_facts *stored);
// Call once for each row, in order.
uint32_t tp_next_value(struct tp_summary_reader *reader, struct tp_read_column *column, size_t row);

// What the parts of a summary's reader share: the names read so far. Whatever is wrong sets malformed.
#pragma once

#include "converters/profile/summary.h"

struct tp_summary_reader {
    struct tp_summary contents;
    uint32_t version;
    // By type, and by id less 1.
    TP_ARRAY(const void *) entries[TP_FACTS + 1];
    uint32_t highest_texts[TP_FACTS + 1];
    // Those of the process that is being read.
    struct tp_table tables[TP_BREAKDOWNS];
    bool malformed;
};

void tp_add_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from);
// type is that of a text, a call or facts. NULL for id 0.
const void *tp_look_up(struct tp_summary_reader *reader, enum tp_dimension_type type, uint64_t id);

// What the parts of a summary's reader share. file_read.c reads frames and processes, table_read.c their
// names and rows, and version_1.c what older releases stored otherwise. Whatever is wrong sets malformed,
// after which nothing that was read is used.
#pragma once

#include "converters/profile/summary.h"

struct tp_summary_reader {
    struct tp_summary contents;
    uint32_t version;
    // By type, and by id less 1.
    TP_ARRAY(const void *) entries[TP_FACTS + 1];
    uint32_t highest_texts[TP_FACTS + 1];
    // Those of the process that is being read, until they are packed.
    struct tp_table tables[TP_BREAKDOWNS];
    bool malformed;
};

void tp_read_names(struct tp_summary_reader *reader, const Tpagent__Names *from);
// type is that of a text, a call or facts. NULL for id 0.
const void *tp_look_up(struct tp_summary_reader *reader, enum tp_dimension_type type, uint64_t id);
// Adds to the reader's table, and checks that the sum has all that other code relies on.
void tp_add_read_row(struct tp_summary_reader *reader, enum tp_breakdown breakdown, const struct tp_row *row);
// The breakdown must be a known one.
void tp_read_table(struct tp_summary_reader *reader, const Tpagent__Table *from);

// These write the names of version 1 as they are written now, so that none looks like a change and no literal
// is passed on. The first works in place, and returns text.
char *tp_renew_text(char *text);
struct tp_fact tp_renew_fact(struct tp_names *names, struct tp_fact fact);
// Moves the process's rows to the reader's tables, and leaves the rest of it as version 2 has it.
void tp_read_version_1(struct tp_summary_reader *reader, Tpagent__ProcessSummary *from);

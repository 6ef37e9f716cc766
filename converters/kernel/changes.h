// How a kernel differs between two runs. The result points into the studies. Callable from any thread.
#pragma once

#include "converters/kernel/study.h"

struct tp_changed_fact {
    const char *name;
    // Each is NULL where that run lacks the fact.
    const char *before;
    const char *after;
};

struct tp_changed_line {
    // '-', '+', or ' ' for an equal line near those.
    char mark;
    const struct tp_listed_line *line;
    // Equal lines were left out before it.
    bool follows_gap;
};

struct tp_code_changes {
    // False if a run lacks that listing.
    bool compared;
    TP_ARRAY(struct tp_changed_line) lines;
};

struct tp_study_changes {
    const struct tp_study *base;
    // Of the main build and shape.
    TP_ARRAY(struct tp_changed_fact) facts;
    // PTX is not compared: one more register renumbers all that follow.
    struct tp_code_changes code[TP_LANGUAGE_PTX];
};

struct tp_study_changes tp_compare_studies(const struct tp_study *base, const struct tp_study *study);
void tp_study_changes_release(struct tp_study_changes *changes);

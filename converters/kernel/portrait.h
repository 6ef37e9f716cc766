// A kernel's study, together with its changes since a base run. One thread at a time.
#pragma once

#include "converters/kernel/changes.h"

// The runs that `tpagent kernel` and `tpagent view` look at.
struct tp_subjects {
    struct tp_subject *own;
    // Each may be NULL.
    struct tp_subject *base;
    const char *source_folder;
};

struct tp_portrait {
    struct tp_study study;
    // The rest is zeroed unless the base run has the kernel.
    struct tp_study base;
    struct tp_study_changes changes;
};

// paths is [BASE] INPUT. Prints the cause and returns false on failure. Close the subjects whatever the
// result.
bool tp_subjects_open(struct tp_subjects *subjects, const char *const *paths, size_t count,
                      const struct tp_selection *selection);
void tp_subjects_close(struct tp_subjects *subjects);

struct tp_portrait *tp_portray(const struct tp_subjects *subjects, const struct tp_row *kernel);
void tp_portrait_free(struct tp_portrait *portrait);

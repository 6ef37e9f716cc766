#include "converters/kernel/portrait.h"

#include <errno.h>
#include <unistd.h>

bool tp_subjects_open(struct tp_subjects *subjects, const char *const *paths, size_t count,
                      const struct tp_selection *selection)
{
    if (subjects->source_folder && access(subjects->source_folder, X_OK) != 0) {
        tp_error("cannot use --source %s: %s", subjects->source_folder, strerror(errno));
        return false;
    }
    subjects->base = count > 1 ? tp_subject_open(paths[0], selection) : NULL;
    subjects->own = count == 1 || subjects->base ? tp_subject_open(paths[count - 1], selection) : NULL;
    return subjects->own != NULL;
}

void tp_subjects_close(struct tp_subjects *subjects)
{
    tp_subject_close(subjects->own);
    tp_subject_close(subjects->base);
}

struct tp_portrait *tp_portray(const struct tp_subjects *subjects, const struct tp_row *kernel)
{
    struct tp_portrait *portrait = tp_alloc(1, sizeof *portrait);
    portrait->study = tp_study_kernel(subjects->own, kernel, subjects->source_folder);
    const struct tp_row *earlier =
        subjects->base ? tp_counterpart_in(subjects->base, kernel->key.kernel) : NULL;
    if (earlier) {
        // The folder has today's source, which says nothing of the base run's.
        portrait->base = tp_study_kernel(subjects->base, earlier, NULL);
        portrait->changes = tp_compare_studies(&portrait->base, &portrait->study);
    }
    return portrait;
}

void tp_portrait_free(struct tp_portrait *portrait)
{
    tp_study_changes_release(&portrait->changes);
    tp_study_release(&portrait->base);
    tp_study_release(&portrait->study);
    free(portrait);
}

#include "converters/trace/selection.h"

#include "common/glob.h"
#include "common/kernel_names.h"
#include "converters/util/demangle.h"

#include <strings.h>

// True without any terms.
static bool any_matches(const struct tp_selection *selection, const char *option,
                        const struct tp_text_list *terms, bool (*match)(const char *typed, const char *text),
                        const char *text)
{
    bool any = !terms->texts.count;
    TP_EACH(typed, terms->texts) {
        bool matches = match(*typed, text);
        tp_unmatched_note(selection->unmatched, option, *typed, matches, text);
        any |= matches;
    }
    return any;
}

static bool names_run(const char *typed, const char *id)
{
    return strcasecmp(typed, "all") == 0 || strcmp(typed, id) == 0;
}

bool tp_selects_run(const struct tp_selection *selection, const char *id)
{
    return any_matches(selection, "run", &selection->runs, names_run, id);
}

bool tp_selects_process(const struct tp_selection *selection, const char *host, int32_t rank)
{
    bool has_rank = !selection->ranks.ranges.count;
    TP_EACH(range, selection->ranks.ranges) {
        int64_t distance = TP_MAX(range->first - rank, rank - range->last);
        tp_unmatched_note_rank(selection->unmatched, range->typed, (uint64_t)TP_MAX(distance, 0), rank);
        has_rank |= distance <= 0;
    }
    return any_matches(selection, "host", &selection->hosts, tp_glob_match, host) && has_rank;
}

// What to type for a kernel that the glob missed: its function's name, or stars around a word that only its
// template arguments or parameters hold.
static char *kernel_suggestion(const char *glob, const char *signature)
{
    char *name = tp_function_name(signature);
    if (!strstr(signature, glob) || strstr(name, glob))
        return name;
    free(name);
    return tp_sprintf("*%s*", glob);
}

bool tp_selects_kernel(const struct tp_selection *selection, const char *symbol, const char *signature)
{
    bool any = !selection->kernels.texts.count;
    for (size_t i = 0; i < selection->kernels.texts.count; i++) {
        const char *glob = selection->kernels.texts.items[i];
        bool matches = tp_kernel_matches(&glob, 1, symbol, signature);
        char *suggestion = kernel_suggestion(glob, signature ? signature : symbol);
        tp_unmatched_note(selection->unmatched, "kernel", glob, matches, suggestion);
        free(suggestion);
        any |= matches;
    }
    return any;
}

bool tp_selects_range(const struct tp_selection *selection, const char *text)
{
    return any_matches(selection, "nvtx", &selection->ranges, tp_glob_match, text);
}

bool tp_selection_picks_processes(const struct tp_selection *selection)
{
    return selection->hosts.texts.count || selection->ranks.ranges.count;
}

bool tp_selection_is_partial(const struct tp_selection *selection)
{
    return selection->kernels.texts.count || selection->ranges.texts.count || selection->from >= 0 ||
           selection->to >= 0 || selection->steady;
}

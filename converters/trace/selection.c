#include "converters/trace/selection.h"

#include "common/glob.h"
#include "common/kernel_names.h"

#include <pthread.h>
#include <strings.h>

enum {
    // A trace can have millions of NVTX texts, and a suggestion must not slow its reading.
    MAX_CANDIDATES = 20000,
};

// `--option typed`, which is known by the address of typed.
struct term {
    const char *option;
    const char *typed;
    // It has matched, or the user has been told.
    bool settled;
    size_t candidates;
    struct tp_nearest nearest;
};

static pthread_mutex_t terms_lock = PTHREAD_MUTEX_INITIALIZER;

static struct term *lock_term(struct tp_map *terms, const char *option, const char *typed, bool matched)
{
    pthread_mutex_lock(&terms_lock);
    struct term *term = tp_map_value(terms, (const void *)&typed, sizeof typed, sizeof *term);
    term->option = option;
    term->typed = typed;
    term->settled |= matched;
    return term;
}

static void note_text(struct tp_map *terms, const char *option, const char *typed, bool matched,
                      const char *candidate)
{
    if (!terms)
        return;
    struct term *term = lock_term(terms, option, typed, matched);
    if (!term->settled && term->candidates++ < MAX_CANDIDATES)
        tp_nearest_offer(&term->nearest, typed, candidate);
    pthread_mutex_unlock(&terms_lock);
}

static void note_rank(struct tp_map *terms, const char *typed, uint64_t distance, int32_t rank)
{
    if (!terms)
        return;
    struct tp_nearest *nearest = &lock_term(terms, "rank", typed, distance == 0)->nearest;
    if (rank >= 0 && (!nearest->text || distance < nearest->distance.edits)) {
        free(nearest->text);
        *nearest = (struct tp_nearest){.text = tp_sprintf("%d", rank), .distance.edits = distance};
    }
    pthread_mutex_unlock(&terms_lock);
}

// True without any terms.
static bool any_matches(const struct tp_selection *selection, const char *option,
                        const struct tp_text_list *terms, bool (*match)(const char *typed, const char *text),
                        const char *text)
{
    bool any = !terms->texts.count;
    TP_EACH(typed, terms->texts) {
        bool matches = match(*typed, text);
        note_text(selection->unmatched, option, *typed, matches, text);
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
    bool has_rank = !selection->ranks.count;
    TP_EACH(range, selection->ranks) {
        int64_t distance = TP_MAX(range->first - rank, rank - range->last);
        note_rank(selection->unmatched, range->typed, (uint64_t)TP_MAX(distance, 0), rank);
        has_rank |= distance <= 0;
    }
    return any_matches(selection, "host", &selection->hosts, tp_glob_match, host) && has_rank;
}

bool tp_selects_kernel(const struct tp_selection *selection, const char *symbol, const char *signature)
{
    bool any = !selection->kernels.texts.count;
    const char *whole = signature ? signature : symbol;
    TP_EACH(glob, selection->kernels.texts) {
        bool matches = tp_kernel_matches(glob, 1, symbol, signature);
        // What to type instead: the function's name, or stars around a word that only its template arguments
        // or parameters hold.
        TP_FREED char *name = tp_function_name(whole);
        TP_FREED char *starred =
            strstr(whole, *glob) && !strstr(name, *glob) ? tp_sprintf("*%s*", *glob) : NULL;
        note_text(selection->unmatched, "kernel", *glob, matches, starred ? starred : name);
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
    return selection->hosts.texts.count || selection->ranks.count;
}

bool tp_selection_is_partial(const struct tp_selection *selection)
{
    return selection->kernels.texts.count || selection->ranges.texts.count || selection->from >= 0 ||
           selection->to >= 0 || selection->steady;
}

// Empty if every term has matched.
static const char *describe_unmatched(struct tp_map *terms)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; terms && i < terms->entries.count; i++) {
        struct term *term = terms->entries.items[i].value;
        if (term->settled)
            continue;
        term->settled = true;
        tp_buffer_printf(&text, "%s--%s '%s' matches nothing", text.size ? "; " : "", term->option,
                         term->typed);
        if (term->nearest.text)
            tp_buffer_printf(&text, ", and the nearest is '%s'", term->nearest.text);
        else
            tp_buffer_printf(&text, ": no process has a %s", term->option);
    }
    return tp_buffer_temporary(&text);
}

void tp_unmatched_error(struct tp_map *unmatched)
{
    const char *text = describe_unmatched(unmatched);
    tp_error("%s", *text ? text : "the selection matches nothing: no process has that run, host and rank");
}

void tp_unmatched_warn(struct tp_map *unmatched)
{
    const char *text = describe_unmatched(unmatched);
    if (*text)
        tp_warn("%s", text);
}

void tp_unmatched_release(struct tp_map *unmatched)
{
    TP_EACH(entry, unmatched->entries)
        free(((struct term *)entry->value)->nearest.text);
    tp_map_release(unmatched);
}

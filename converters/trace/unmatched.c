#include "converters/trace/unmatched.h"

#include "converters/util/buffer.h"
#include "converters/util/map.h"
#include "converters/util/nearest.h"

#include <pthread.h>

enum {
    // A trace can have millions of NVTX texts, and a suggestion must not slow its reading.
    MAX_CANDIDATES = 20000,
};

struct term {
    const char *option;
    const char *typed;
    // It has matched, or the user has been told.
    bool settled;
    size_t candidates;
    struct tp_nearest nearest;
};

struct tp_unmatched {
    pthread_mutex_t lock;
    // From the address of what was typed to its struct term.
    struct tp_map terms;
};

struct tp_unmatched *tp_unmatched_new(void)
{
    struct tp_unmatched *watcher = tp_alloc(1, sizeof *watcher);
    pthread_mutex_init(&watcher->lock, NULL);
    return watcher;
}

static void free_term(void *term)
{
    free(((struct term *)term)->nearest.text);
    free(term);
}

void tp_unmatched_free(struct tp_unmatched *watcher)
{
    if (watcher)
        tp_map_free(&watcher->terms, free_term);
    free(watcher);
}

static struct term *lock_term(struct tp_unmatched *watcher, const char *option, const char *typed,
                              bool matched)
{
    pthread_mutex_lock(&watcher->lock);
    struct tp_map_entry *entry = tp_map_put(&watcher->terms, (const void *)&typed, sizeof typed);
    if (!entry->value)
        entry->value = tp_memdup(&(struct term){.option = option, .typed = typed}, sizeof(struct term));
    struct term *term = entry->value;
    term->settled |= matched;
    return term;
}

void tp_unmatched_note(struct tp_unmatched *watcher, const char *option, const char *typed, bool matched,
                       const char *candidate)
{
    if (!watcher)
        return;
    struct term *term = lock_term(watcher, option, typed, matched);
    if (!term->settled && term->candidates++ < MAX_CANDIDATES)
        tp_nearest_offer(&term->nearest, typed, candidate);
    pthread_mutex_unlock(&watcher->lock);
}

void tp_unmatched_note_rank(struct tp_unmatched *watcher, const char *typed, uint64_t distance, int32_t rank)
{
    if (!watcher)
        return;
    struct tp_nearest *nearest = &lock_term(watcher, "rank", typed, distance == 0)->nearest;
    if (rank >= 0 && (!nearest->text || distance < nearest->distance.edits)) {
        free(nearest->text);
        *nearest = (struct tp_nearest){.text = tp_sprintf("%d", rank), .distance.edits = distance};
    }
    pthread_mutex_unlock(&watcher->lock);
}

// Empty if every term has matched. The caller frees it.
static char *describe(struct tp_unmatched *watcher)
{
    struct tp_buffer text = {0};
    for (size_t i = 0; watcher && i < watcher->terms.entries.count; i++) {
        struct term *term = watcher->terms.entries.items[i].value;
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
    return tp_buffer_take(&text);
}

void tp_unmatched_error(struct tp_unmatched *watcher)
{
    char *text = describe(watcher);
    tp_error("%s", *text ? text : "the selection matches nothing: no process has that run, host and rank");
    free(text);
}

void tp_unmatched_warn(struct tp_unmatched *watcher)
{
    char *text = describe(watcher);
    if (*text)
        tp_warn("%s", text);
    free(text);
}

#include "converters/compare/matching.h"

#include "converters/collect/facts.h"
#include "converters/knowledge/naming.h"

#define NO_TRACK SIZE_MAX

// Stronger evidence is used up first, so that a weak match never takes the partner of a strong one.
enum evidence {
    SAME_NAME_AND_SOURCE,
    SAME_SOURCE,
    SAME_NAME,
    SAME_FAMILY,
    EVIDENCE_KINDS,
};

enum {
    // Of the kernels that fit the evidence, this many are weighed on either side of a kernel's number.
    NEIGHBOURS = 16,
};

struct sighting {
    struct tp_kernel_figures *kernel;
    struct family *family;
    const char *source;
    const struct tp_call *line;
    long number;
    size_t run;
};

struct family {
    TP_ARRAY(size_t) tracks;
    // The last run that has a member, plus 1.
    size_t seen;
};

// A track that is still free in this run. Those that fit the same evidence have equal keys.
struct candidate {
    uintptr_t key[2];
    long number;
    size_t track;
    // Towards the nearest free candidate below and above. Its own place while it is free.
    ptrdiff_t free[2];
};

struct matcher {
    // The latest of each track.
    TP_ARRAY(struct sighting) sightings;
    struct tp_map families;
    // By key and number.
    TP_ARRAY(struct candidate) candidates;
};

static void free_family(void *family)
{
    free(((struct family *)family)->tracks.items);
    free(family);
}

static struct candidate candidate_for(enum evidence evidence, const struct sighting *sighting)
{
    bool by_name = evidence == SAME_NAME_AND_SOURCE || evidence == SAME_NAME;
    bool by_source = evidence == SAME_NAME_AND_SOURCE || evidence == SAME_SOURCE;
    return (struct candidate){
        .key = {by_name ? (uintptr_t)sighting->kernel->name : (uintptr_t)sighting->family,
                by_source ? (uintptr_t)sighting->source : 0},
        .number = sighting->number,
        .track = sighting->kernel->track};
}

static int by_key_and_number(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = memcmp(a->key, b->key, sizeof a->key);
    order = order ? order : TP_COMPARE(a->number, b->number);
    return order ? order : TP_COMPARE(a->track, b->track);
}

// Whether a is the likelier earlier self of new: by recency, launching line, shape, then nearness of number.
static bool is_likelier(const struct sighting *a, const struct sighting *b, const struct sighting *new)
{
    const struct tp_facts *shape = new->kernel->top.shape;
    int order = TP_COMPARE(a->run, b->run);
    order = order ? order : TP_COMPARE(a->line == new->line, b->line == new->line);
    order = order ? order : TP_COMPARE(a->kernel->top.shape == shape, b->kernel->top.shape == shape);
    order = order ? order : TP_COMPARE(labs(b->number - new->number), labs(a->number - new->number));
    return order ? order > 0 : a->kernel->track < b->kernel->track;
}

// The first free candidate from place on, downwards or upwards, or NULL.
static struct candidate *next_free(struct matcher *matcher, ptrdiff_t place, bool upwards)
{
    struct candidate *items = matcher->candidates.items;
    ptrdiff_t found = place;
    while ((size_t)found < matcher->candidates.count && items[found].free[upwards] != found)
        found = items[found].free[upwards];
    // Shortens the way for the next search.
    for (ptrdiff_t next; place != found; place = next) {
        next = items[place].free[upwards];
        items[place].free[upwards] = found;
    }
    return (size_t)found < matcher->candidates.count ? &items[found] : NULL;
}

static ptrdiff_t place_of(const struct matcher *matcher, const struct candidate *wanted)
{
    size_t low = 0;
    for (size_t high = matcher->candidates.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_key_and_number(&matcher->candidates.items[middle], wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (ptrdiff_t)low;
}

static void take_likeliest(struct matcher *matcher, enum evidence evidence, const struct sighting *new)
{
    struct candidate wanted = candidate_for(evidence, new);
    struct sighting *sightings = matcher->sightings.items;
    struct candidate *best = NULL;
    ptrdiff_t start = place_of(matcher, &wanted);
    for (int upwards = 0; upwards < 2; upwards++) {
        ptrdiff_t place = upwards ? start : start - 1;
        for (int i = 0; i < NEIGHBOURS; i++) {
            struct candidate *old = next_free(matcher, place, upwards);
            if (!old || memcmp(old->key, wanted.key, sizeof wanted.key) != 0)
                break;
            if (!best || is_likelier(&sightings[old->track], &sightings[best->track], new))
                best = old;
            place = old - matcher->candidates.items + (upwards ? 1 : -1);
        }
    }
    if (!best)
        return;
    best->free[0]--;
    best->free[1]++;
    new->kernel->track = best->track;
    sightings[best->track] = *new;
}

static void list_candidates(struct matcher *matcher, enum evidence evidence, struct family *const *families,
                            size_t family_count, size_t run)
{
    matcher->candidates.count = 0;
    for (size_t i = 0; i < family_count; i++) {
        for (size_t k = 0; k < families[i]->tracks.count; k++) {
            const struct sighting *old = &matcher->sightings.items[families[i]->tracks.items[k]];
            if (old->run != run && (evidence != SAME_SOURCE || old->source))
                TP_PUSH(matcher->candidates, candidate_for(evidence, old));
        }
    }
    TP_SORT(matcher->candidates, by_key_and_number);
    for (size_t i = 0; i < matcher->candidates.count; i++)
        matcher->candidates.items[i].free[0] = matcher->candidates.items[i].free[1] = (ptrdiff_t)i;
}

static void match_run(struct matcher *matcher, struct tp_kernel_list *list, size_t run)
{
    struct sighting *sightings = tp_alloc(list->figures.count, sizeof *sightings);
    TP_ARRAY(struct family *) families = {0};
    for (size_t i = 0; i < list->figures.count; i++) {
        struct tp_kernel_figures *kernel = &list->figures.items[i];
        size_t length = tp_kernel_family_length(kernel->name);
        struct tp_map_entry *entry = tp_map_put(&matcher->families, kernel->name, length);
        struct family *family = entry->value = entry->value ? entry->value : tp_alloc(1, sizeof *family);
        if (family->seen <= run)
            TP_PUSH(families, family);
        family->seen = run + 1;
        kernel->track = NO_TRACK;
        sightings[i] =
            (struct sighting){kernel,
                              family,
                              tp_facts_get(kernel->top.build, TP_FACT_SOURCE),
                              length < strlen(kernel->name) ? tp_user_call(kernel->top.stack) : NULL,
                              kernel->name[length] ? strtol(kernel->name + length + 1, NULL, 10) : 0,
                              run};
    }
    for (enum evidence evidence = 0; evidence < EVIDENCE_KINDS && matcher->sightings.count; evidence++) {
        list_candidates(matcher, evidence, families.items, families.count, run);
        for (size_t i = 0; i < list->figures.count; i++)
            if (sightings[i].kernel->track == NO_TRACK)
                take_likeliest(matcher, evidence, &sightings[i]);
    }
    for (size_t i = 0; i < list->figures.count; i++) {
        if (sightings[i].kernel->track != NO_TRACK)
            continue;
        sightings[i].kernel->track = matcher->sightings.count;
        TP_PUSH(sightings[i].family->tracks, matcher->sightings.count);
        TP_PUSH(matcher->sightings, sightings[i]);
    }
    free(families.items);
    free(sightings);
}

size_t tp_match_kernels(struct tp_kernel_list *lists, size_t run_count)
{
    struct matcher matcher = {0};
    for (size_t run = 0; run < run_count; run++)
        match_run(&matcher, &lists[run], run);
    free(matcher.sightings.items);
    free(matcher.candidates.items);
    tp_map_free(&matcher.families, free_family);
    return matcher.sightings.count;
}

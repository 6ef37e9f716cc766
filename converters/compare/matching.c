// Follows kernels from run to run. Most keep their name. Inductor's are numbered in the order of its graph,
// so one new operation renames all that come after it.
//
// A track is one kernel over many runs. A family is the names that differ only in Inductor's number. Each
// run's kernels take the free tracks of their family in four rounds, from the strongest evidence to the
// weakest, and those that find none begin new tracks. A family can be huge, so each kernel weighs only the
// tracks whose numbers are near its own.
#include "converters/compare/workload.h"

#include "converters/knowledge/naming.h"
#include "converters/profile/fact_names.h"

#define NO_TRACK SIZE_MAX

enum evidence {
    SAME_NAME_AND_SOURCE,
    SAME_SOURCE,
    SAME_NAME,
    SAME_FAMILY,
    EVIDENCE_KINDS,
};

enum {
    // Of the kernels that fit the evidence, this many are weighed on either side of a kernel's number. All
    // of them would take quadratic time.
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
    uintptr_t key[3];
    long number;
    size_t track;
    // Towards the nearest free candidate below and above. Its own place while it is free.
    ptrdiff_t free[2];
};

struct matcher {
    // The latest of each track.
    TP_ARRAY(struct sighting) sightings;
    struct tp_map families;
    // Those of the current run.
    TP_ARRAY(struct family *) seen;
    // By key and number.
    TP_ARRAY(struct candidate) candidates;
};

static struct candidate candidate_for(enum evidence evidence, const struct sighting *sighting)
{
    bool by_name = evidence == SAME_NAME_AND_SOURCE || evidence == SAME_NAME;
    bool by_source = evidence == SAME_NAME_AND_SOURCE || evidence == SAME_SOURCE;
    return (struct candidate){
        .key = {by_name ? (uintptr_t)sighting->kernel->name : (uintptr_t)sighting->family,
                by_source ? (uintptr_t)sighting->source : 0, sighting->kernel->beside},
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

static void take_likeliest(struct matcher *matcher, enum evidence evidence, const struct sighting *new)
{
    struct candidate wanted = candidate_for(evidence, new);
    struct sighting *sightings = matcher->sightings.items;
    struct candidate *best = NULL;
    size_t start;
    TP_FIRST_WHERE(start, matcher->candidates.count,
                   by_key_and_number(&matcher->candidates.items[start], &wanted) >= 0);
    for (int upwards = 0; upwards < 2; upwards++) {
        ptrdiff_t place = (ptrdiff_t)start - !upwards;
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

static void list_candidates(struct matcher *matcher, enum evidence evidence, size_t run)
{
    matcher->candidates.count = 0;
    TP_EACH(family, matcher->seen) {
        TP_EACH(track, (*family)->tracks) {
            const struct sighting *old = &matcher->sightings.items[*track];
            if (old->run != run && (evidence != SAME_SOURCE || old->source))
                TP_PUSH(matcher->candidates, candidate_for(evidence, old));
        }
    }
    TP_SORT(matcher->candidates, by_key_and_number);
    TP_EACH(candidate, matcher->candidates)
        candidate->free[0] = candidate->free[1] = candidate - matcher->candidates.items;
}

static void match_run(struct matcher *matcher, struct tp_workload *workload, size_t run)
{
    TP_FREED TP_ARRAY(struct sighting) sightings = {0};
    matcher->seen.count = 0;
    TP_EACH(kernel, workload->runs[run].kernels) {
        size_t length = tp_kernel_family_length(kernel->name);
        struct family *family = tp_map_value(&matcher->families, kernel->name, length, sizeof *family);
        if (family->seen <= run)
            TP_PUSH(matcher->seen, family);
        family->seen = run + 1;
        kernel->track = NO_TRACK;
        struct sighting new = {kernel, family, tp_facts_get(kernel->top.build, TP_FACT_SOURCE), .run = run};
        if (kernel->name[length]) {
            new.line = tp_user_call(kernel->top.stack);
            new.number = strtol(kernel->name + length + 1, NULL, 10);
        }
        TP_PUSH(sightings, new);
    }
    for (enum evidence evidence = 0; evidence < EVIDENCE_KINDS && matcher->sightings.count; evidence++) {
        list_candidates(matcher, evidence, run);
        TP_EACH(new, sightings)
            if (new->kernel->track == NO_TRACK)
                take_likeliest(matcher, evidence, new);
    }
    TP_EACH(new, sightings) {
        if (new->kernel->track != NO_TRACK)
            continue;
        new->kernel->track = matcher->sightings.count;
        TP_PUSH(new->family->tracks, matcher->sightings.count);
        TP_PUSH(matcher->sightings, *new);
    }
}

void tp_match_kernels(struct tp_workload *workload)
{
    struct matcher matcher = {0};
    for (size_t run = 0; run < workload->run_count; run++)
        match_run(&matcher, workload, run);
    workload->track_count = matcher.sightings.count;
    workload->tracks = tp_alloc(workload->track_count, sizeof *workload->tracks);
    for (size_t run = 0; run < workload->run_count; run++) {
        TP_SORT_BY(kernel, workload->runs[run].kernels, kernel->track);
        TP_EACH(kernel, workload->runs[run].kernels) {
            struct tp_track *track = &workload->tracks[kernel->track];
            *track = (struct tp_track){kernel->name, tp_is_communication_kernel(kernel->name), kernel->beside,
                                       track->name ? track->first_run : run, run};
        }
    }
    TP_EACH(family, matcher.families.entries)
        free(((struct family *)family->value)->tracks.items);
    tp_map_release(&matcher.families);
    free(matcher.seen.items);
    free(matcher.sightings.items);
    free(matcher.candidates.items);
}

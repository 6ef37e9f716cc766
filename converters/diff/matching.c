#include "converters/diff/matching.h"

#include "converters/summary/facts.h"
#include "converters/summary/naming.h"

#define NO_TRACK SIZE_MAX

// Stronger evidence is used up first, so that a weak match never takes the partner of a strong one.
enum evidence {
    SAME_NAME_AND_SOURCE,
    SAME_SOURCE,
    SAME_NAME,
    SAME_FAMILY,
    EVIDENCE_KINDS,
};

struct sighting {
    const struct tp_kernel_figures *kernel;
    const char *source;
    size_t run;
};

struct family {
    TP_ARRAY(size_t) tracks;
};

struct matcher {
    // The latest of each track.
    TP_ARRAY(struct sighting) sightings;
    struct tp_map families;
};

static void free_family(void *family)
{
    free(((struct family *)family)->tracks.items);
    free(family);
}

static struct family *family_of(struct matcher *matcher, const char *name)
{
    struct tp_map_entry *entry = tp_map_put(&matcher->families, name, tp_kernel_family_length(name));
    return entry->value = entry->value ? entry->value : tp_alloc(1, sizeof(struct family));
}

static long number_of(const char *name)
{
    const char *suffix = name + tp_kernel_family_length(name);
    return *suffix ? strtol(suffix + 1, NULL, 10) : 0;
}

static bool fits(enum evidence evidence, const struct sighting *old, const struct sighting *new)
{
    bool name = old->kernel->name == new->kernel->name;
    bool source = old->source == new->source;
    return evidence == SAME_FAMILY || (evidence == SAME_NAME && name) ||
           (evidence == SAME_SOURCE && source && new->source) || (name && source);
}

// Whether a is the likelier earlier self of kernel: by recency, launching line, shape, then nearness of
// number.
static bool is_likelier(const struct sighting *a, const struct sighting *b,
                        const struct tp_kernel_figures *kernel)
{
    const struct tp_call *line = tp_user_call(kernel->top.stack);
    long number = number_of(kernel->name);
    int order = TP_COMPARE(a->run, b->run);
    order = order ? order
                  : TP_COMPARE(tp_user_call(a->kernel->top.stack) == line,
                               tp_user_call(b->kernel->top.stack) == line);
    order = order ? order
                  : TP_COMPARE(a->kernel->top.shape == kernel->top.shape,
                               b->kernel->top.shape == kernel->top.shape);
    return order ? order > 0
                 : labs(number_of(a->kernel->name) - number) < labs(number_of(b->kernel->name) - number);
}

static size_t find_track(struct matcher *matcher, enum evidence evidence, const struct sighting *new)
{
    const struct family *family = family_of(matcher, new->kernel->name);
    size_t best = NO_TRACK;
    for (size_t i = 0; i < family->tracks.count && matcher->sightings.items; i++) {
        const struct sighting *old = &matcher->sightings.items[family->tracks.items[i]];
        if (old->run != new->run && fits(evidence, old, new) &&
            (best == NO_TRACK || is_likelier(old, &matcher->sightings.items[best], new->kernel)))
            best = family->tracks.items[i];
    }
    return best;
}

// Returns each kernel's track.
static size_t *match_run(struct matcher *matcher, const struct tp_kernel_list *list, size_t run)
{
    size_t *tracks = tp_alloc(list->figures.count, sizeof *tracks);
    for (size_t i = 0; i < list->figures.count; i++)
        tracks[i] = NO_TRACK;
    for (enum evidence evidence = 0; evidence < EVIDENCE_KINDS; evidence++) {
        for (size_t i = 0; i < list->figures.count; i++) {
            if (tracks[i] != NO_TRACK)
                continue;
            const struct tp_kernel_figures *kernel = &list->figures.items[i];
            struct sighting sighting = {kernel, tp_facts_get(kernel->top.build, TP_FACT_SOURCE), run};
            tracks[i] = find_track(matcher, evidence, &sighting);
            if (tracks[i] != NO_TRACK) {
                matcher->sightings.items[tracks[i]] = sighting;
            } else if (evidence == SAME_FAMILY) {
                struct family *family = family_of(matcher, kernel->name);
                tracks[i] = matcher->sightings.count;
                TP_PUSH(family->tracks, tracks[i]);
                TP_PUSH(matcher->sightings, sighting);
            }
        }
    }
    return tracks;
}

size_t tp_match_kernels(struct tp_kernel_list *lists, size_t run_count)
{
    struct matcher matcher = {0};
    for (size_t run = 0; run < run_count; run++)
        lists[run].tracks = match_run(&matcher, &lists[run], run);
    free(matcher.sightings.items);
    tp_map_free(&matcher.families, free_family);
    return matcher.sightings.count;
}

// What report and diff say: one reason why a profile's time goes where it does, or why two profiles differ.
// Its texts are phrases (phrase.h) and temporary, so a finding owns nothing.
#pragma once

#include "converters/findings/phrase.h"

struct tp_finding {
    // For JSON, such as "misaligned" or "more_work". May be NULL.
    const char *kind;
    enum tp_entry entry;
    const char *title;
    // The most telling first.
    struct tp_phrases details;
    // The time that it is about: of a step, else of the run or of a unit of work. In a difference that is the
    // new run's, beside the baseline's. NAN for a finding that is no part of the time.
    double ns;
    double before_ns;
    // Where the findings about an entry moved further than it did, the first has the change of its other
    // parts.
    double rest_ns;
    // ns as a share of all compute kernels', where a sample of operators tells no more.
    double share;
    // The part of ns that its remedy would spare, or 0 if that is not known.
    double avoidable;
    // What a step would gain without it, if that is known. In a difference, with it as in the baseline.
    bool has_saving;
    double saves_ns;
    // Whole sentences, or NULL.
    const char *remedy;
    // Where to look, and a phrase that leads there. Each may be NULL.
    const struct tp_call *stack;
    const char *place;
};

#define TP_SETTING_FINDING "setting"

// The most telling first. Declare it TP_FREED.
struct tp_finding_list {
    TP_ARRAY(struct tp_finding) list;
};

static inline const char *tp_entry_title(enum tp_entry entry)
{
    return entry == TP_ENTRY_COPY ? "copies" : tp_entry_names[entry];
}

// ns may be NAN.
static inline void tp_set_saving(struct tp_finding *finding, double ns)
{
    finding->has_saving = !isnan(ns);
    finding->saves_ns = ns;
}

static inline double tp_saving(const struct tp_finding *finding)
{
    return finding->has_saving ? finding->saves_ns : NAN;
}

// Takes the arguments of printf. An empty detail is left out.
#define tp_add_detail(finding, ...) tp_add_phrase(&(finding)->details, tp_text(__VA_ARGS__))

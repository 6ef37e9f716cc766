// Decides when PyTorch's operator callbacks are on. It is a function of the events given to it, with no clock
// and no lock. A zeroed one is off, until its first launch or tp_sampling_begin.
//
// Where steps are marked, whole ones are sampled, from one mark to the next. Elsewhere a stretch lasts
// while launches come from new places, and then for twice the program's rhythm, so that it holds a whole step
// wherever the steps begin. Either way samples start dense and thin out, to under 1% of the program.
#pragma once

#include "agent/core/base.h"
#include "common/step_leader.h"

enum {
    TP_SAMPLING_SITES = 1 << 14,
};

struct tp_sampled_site {
    uint32_t tag;
    // In launches, wrapping.
    uint32_t last_seen;
    uint32_t distance;
};

struct tp_sampling {
    bool on;
    // All times are counts of launches.
    uint64_t now;
    uint64_t switched_at;

    struct {
        // Of several optimizers, the marks of one delimit the steps.
        struct tp_step_leader leader;
        // Its marks since one of another, and between the last two of those: 5 for a critic that steps five
        // times for each step of a generator. 0 without another.
        uint32_t since_other;
        uint32_t turn;
        // Until the next switch.
        uint32_t steps_left;
        uint32_t rest_steps;
        uint64_t last_at;
        uint64_t longest_step;
        bool in_charge;
    } marks;

    struct {
        uint64_t last_novelty_at;
        // The longest distance at which a site has recurred twice in a row.
        uint32_t rhythm;
        uint32_t doublings;
        // Launches that were sampled beyond their share.
        double debt;
        struct tp_sampled_site sites[TP_SAMPLING_SITES];
    } stretches;
};

struct tp_sampled_launch {
    // The kernel and its Python stack.
    uint64_t site;
    // The module that it works for, which tells equal layers apart. 0 while sampling is off.
    uint64_t place;
    // How many launches it stands for under a budget, else 1.
    uint32_t weight;
};

void tp_sampling_begin(struct tp_sampling *sampling);
void tp_sampling_end(struct tp_sampling *sampling);
void tp_sampling_launch(struct tp_sampling *sampling, struct tp_sampled_launch launch);
// A step has ended. The key is not 0, and tells what marked it, such as one of the optimizers.
void tp_sampling_mark(struct tp_sampling *sampling, uint64_t marker);
// Samples the step that begins at that many marks from now.
void tp_sampling_aim(struct tp_sampling *sampling, uint32_t marks);

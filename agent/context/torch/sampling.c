#include "agent/context/torch/sampling.h"

enum {
    // One step in 131: a prime, so that work done every so many steps is neither always nor never sampled.
    MAX_REST_STEPS = 130,
    // Marks have stopped, as in an evaluation, after this many steps' launches without one.
    STALE_STEPS = 4,
    // An optimizer that steps more rarely than this is no part of each step.
    LONGEST_TURN = 16,

    // A short program is sampled whole.
    FIRST_LAUNCHES = 256,
    MIN_STRETCH = 64,
    MAX_STRETCH = 1 << 15,
    // A rest is 2 stretches long at first, and 128 in the end.
    MAX_DOUBLINGS = 6,
    // What a program that keeps launching from new places may have sampled beyond its share.
    MAX_DEBT = 1 << 15,
    PROBES = 4,
};

#define SHARE (1.0 / (2 << MAX_DOUBLINGS))

void tp_sampling_begin(struct tp_sampling *sampling)
{
    sampling->on = true;
    sampling->switched_at = sampling->stretches.last_novelty_at = sampling->now;
}

void tp_sampling_end(struct tp_sampling *sampling)
{
    sampling->on = false;
    sampling->switched_at = sampling->now;
}

// Notes that the key has occurred, and returns whether it is new. Once the table is full, nothing is.
static bool visit(struct tp_sampling *sampling, uint64_t key, bool keeps_rhythm)
{
    uint32_t tag = (uint32_t)(key >> 32) | 1;
    for (unsigned probe = 0; probe < PROBES; probe++) {
        struct tp_sampled_site *site = &sampling->stretches.sites[(key + probe) % TP_SAMPLING_SITES];
        if (!site->tag) {
            *site = (struct tp_sampled_site){.tag = tag, .last_seen = (uint32_t)sampling->now};
            return true;
        }
        if (site->tag != tag)
            continue;
        uint32_t distance = (uint32_t)sampling->now - site->last_seen;
        uint32_t *rhythm = &sampling->stretches.rhythm;
        if (keeps_rhythm && distance == site->distance && distance > *rhythm && distance < MAX_STRETCH / 2) {
            // The stretches so far were too short to hold a step, so they do not count.
            if (distance > 2 * *rhythm)
                sampling->stretches.doublings = 0;
            *rhythm = distance;
        }
        *site = (struct tp_sampled_site){tag, (uint32_t)sampling->now, distance};
        break;
    }
    return false;
}

static void follow_stretches(struct tp_sampling *sampling, struct tp_sampled_launch launch)
{
    __typeof__(sampling->stretches) *stretches = &sampling->stretches;
    bool is_new = visit(sampling, tp_mix(launch.site, 0), true);
    if (launch.place)
        is_new |= visit(sampling, tp_mix(launch.site, launch.place), false);
    stretches->debt += launch.weight * (sampling->on - SHARE);
    stretches->debt = stretches->debt > 0 ? stretches->debt : 0;

    uint64_t length = 2 * (uint64_t)stretches->rhythm + 2;
    length = length > MIN_STRETCH ? length : MIN_STRETCH;
    uint64_t passed = sampling->now - sampling->switched_at;
    if (sampling->on) {
        if (is_new)
            stretches->last_novelty_at = sampling->now;
        bool is_done = sampling->now - stretches->last_novelty_at >= length && sampling->now > FIRST_LAUNCHES;
        if (is_done || passed >= MAX_STRETCH)
            tp_sampling_end(sampling);
    } else if (is_new && stretches->debt < MAX_DEBT / 2.0) {
        tp_sampling_begin(sampling);
    } else if (passed >= length * (2U << stretches->doublings) && stretches->debt < MAX_DEBT) {
        stretches->doublings += stretches->doublings < MAX_DOUBLINGS;
        tp_sampling_begin(sampling);
    }
}

void tp_sampling_launch(struct tp_sampling *sampling, struct tp_sampled_launch launch)
{
    sampling->now += launch.weight;
    if (sampling->now - sampling->marks.last_at > STALE_STEPS * sampling->marks.longest_step + MIN_STRETCH)
        sampling->marks.in_charge = false;
    if (!sampling->marks.in_charge)
        follow_stretches(sampling, launch);
}

void tp_sampling_mark(struct tp_sampling *sampling, uint64_t marker)
{
    __typeof__(sampling->marks) *marks = &sampling->marks;
    uint32_t markers = tp_step_leader_see(&marks->leader, marker);
    if (!markers)
        return;
    marks->since_other++;
    if (markers > 1 || marks->since_other > LONGEST_TURN)
        marks->turn = marks->since_other > LONGEST_TURN ? 0 : marks->since_other;
    marks->since_other = markers > 1 ? 0 : tp_min(marks->since_other, LONGEST_TURN);
    // A reader may cut the steps at another optimizer's marks. Two of its turns hold one of those.
    uint32_t sample_steps = marks->turn ? 2 * marks->turn : 1;
    if (sampling->now - marks->last_at > marks->longest_step)
        marks->longest_step = sampling->now - marks->last_at;
    marks->last_at = sampling->now;

    bool was_in_charge = marks->in_charge;
    marks->in_charge = true;
    if (was_in_charge && marks->steps_left > 1) {
        marks->steps_left--;
    } else if (sampling->on || !was_in_charge) {
        tp_sampling_end(sampling);
        marks->rest_steps = 2 * marks->rest_steps + 1;
        marks->rest_steps = marks->rest_steps < MAX_REST_STEPS ? marks->rest_steps : MAX_REST_STEPS;
        marks->steps_left = marks->rest_steps * sample_steps;
    } else {
        tp_sampling_begin(sampling);
        marks->steps_left = sample_steps;
    }
}

void tp_sampling_aim(struct tp_sampling *sampling, uint32_t marks)
{
    sampling->marks.in_charge = true;
    sampling->marks.last_at = sampling->now;
    sampling->marks.steps_left = marks;
}

// The points in a program at which it launches, waits or marks a step, as a tree of three levels. Zeroed, it
// has none. It uses the slots of the segment's sites, stacks and scopes. One thread at a time.
#pragma once

#include "converters/trace/events.h"

enum tp_grain {
    // A stack down to its outermost call of a model or an optimizer. Without one, the whole stack.
    TP_GRAIN_CALL,
    // A whole stack.
    TP_GRAIN_LINE,
    // A kernel or a graph that is launched there.
    TP_GRAIN_KERNEL,
    TP_GRAINS,
};

enum tp_deed {
    TP_DEED_LAUNCH,
    TP_DEED_REPLAY,
    // A wait for the GPU.
    TP_DEED_SYNC,
    // The end of an optimizer's step.
    TP_DEED_MARK,
    // The rest belong to no loop. A copy from the GPU, in a trace that does not say where the host waited.
    TP_DEED_FETCH,
    // A thread is blocked as it would be for a request, or it is seen not to be.
    TP_DEED_BLOCKED,
    TP_DEED_RUNNING,
};

// What a point means to the cutter. plan.h decides it.
struct tp_role {
    // 1 for the leading kind of step, more for others, and 0 outside steps or where a coarser point decides.
    uint8_t kind;
    // A step begins at the first opener after a closer.
    bool opens;
    bool closes;
    // An opener that comes later in a turn than another. After a step of another kind, it is still part of
    // that.
    bool is_late;
    // The model's call in a training step, and the call that asks for its backward pass.
    bool forward;
    bool backward;
    // It comes only in the middle of a call or a turn, so the cutter can do without it. Most launches do.
    bool is_inward;
    // A thread that is blocked there has no work.
    bool no_work;
};

struct tp_point {
    // In tp_points.all.
    uint32_t index;
    enum tp_grain grain;
    // The points around it, and itself. Finer ones are NULL.
    struct tp_point *at[TP_GRAINS];
    // Of a point with several, the first in the enum.
    enum tp_deed deed;
    // Of a call. NULL without a stack.
    const struct tp_call *path;
    bool in_model;
    bool in_optimizer;
    // It calls the function that tp_points.function names.
    bool is_named;
    // Autograd launches there, on a thread of its own.
    bool in_backward;
    // Of a blocked thread: its frames say that it waits for input, and not only the text of its line.
    bool surely_waits;
    // Identifies the model that a call runs, or from which its graph was captured. 0 if there is none.
    uint64_t model;
    // Of a line: how many modules were seen to launch from it, as equal layers do.
    uint32_t modules;
    // The first thread that came here, and whether another did.
    uint32_t thread;
    bool has_other_threads;

    // The rest is counted at the finest grain, starting with the events of the whole run and when they came.
    uint64_t events;
    uint64_t first_ns;
    uint64_t last_ns;
    // A bit for each GPU that ran it, and the time of the launches whose runs were read.
    uint64_t devices;
    uint64_t gpu_ns;
    uint64_t timed_launches;
    // The arguments of its last two launches, and how often a launch had others or none were recorded.
    uint32_t arguments[2];
    uint64_t new_arguments;
    // Whether the sample has it, at any grain.
    bool is_sampled;
    // Of a call: loops that follow each other all come here, so it belongs to none.
    bool is_shared;
    struct tp_role role;
};

struct tp_event {
    // A mark begins and ends when its optimizer returns.
    uint64_t time_ns;
    uint64_t end_ns;
    // At the finest grain.
    struct tp_point *point;
    uint32_t thread;
};

struct tp_point_kernel {
    const struct tp_point *point;
    // A hash.
    uint64_t name;
};

struct tp_points {
    // Set by the caller. A Python function, as package.module:Class.method, whose calls are the steps, or
    // NULL.
    const char *function;
    // The map owns them.
    TP_ARRAY(struct tp_point *) all;
    struct tp_map by_hash;
    // Pairs of a line and a module.
    struct tp_map modules;
    // What each point's first launch ran, which for a graph is many kernels.
    TP_ARRAY(struct tp_point_kernel) kernels;
    // For paths. NULL until there is one.
    struct tp_names *names;
    // What the slots point to. The caller resets it at the end of a segment.
    struct tp_arena segment_memory;
};

// These give a point at the finest grain, or NULL once there are too many. The first also gives NULL for a
// site in a compiler or an autotuner, and for a call that neither launches nor waits for the GPU.
struct tp_point *tp_site_point(struct tp_points *points, struct tp_site *site);
// For an event that has no stack. key tells graphs or optimizers apart.
struct tp_point *tp_bare_point(struct tp_points *points, enum tp_deed deed, uint64_t key, uint32_t thread);
struct tp_point *tp_sample_point(struct tp_points *points, const struct tp_host_sample *sample);

// These two note what tells one layer or model from another.
void tp_note_launch(struct tp_points *points, struct tp_point *point, const struct tp_launch *launch);
void tp_note_run(struct tp_points *points, struct tp_point *point, const struct tp_execution *run);
// Whether a thread that is sampled there, without the GIL, is blocked on something other than a data loader.
bool tp_waits_for_input(const struct tp_stack *stack);
void tp_points_release(struct tp_points *points);

static inline bool tp_launches(const struct tp_point *point)
{
    return point->deed <= TP_DEED_REPLAY;
}

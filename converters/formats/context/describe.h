// A run's context as text, for the formats that show each run. The caller frees each char *, which is NULL
// where there is nothing to describe. One thread at a time.
#pragma once

#include "converters/collect/facts.h"
#include "converters/collect/run_context.h"

// What an export knows during its join. A zeroed one describes all but kernel runs.
struct tp_describer {
    // These are the segment's. kept is memory for what the slots of its entries hold.
    const struct tp_process *process;
    struct tp_names *names;
    struct tp_arena kept;

    struct tp_run_contexts *contexts;
    struct tp_kernel_set *kernels;
    // From each kernel's name to its short one, or to NULL until that is asked for.
    struct tp_map short_names;
};

// Takes a pass over the trace for its steps, and one for its kernels.
struct tp_describer tp_describer_of_runs(struct tp_trace *trace);
// A consumer's begin_segment, for a state that begins with a describer.
void tp_describer_begin_segment(void *state, struct tp_segment *segment);
void tp_describer_release(struct tp_describer *describer);

// A name that tells a demangled one from those of the other selected kernels, and works in --kernel.
const char *tp_short_kernel_name(struct tp_describer *describer, const char *name);
// A slot for the text of the run's arguments, or NULL. Kernels with equal values share an entry but name the
// values differently, so only the first of them gets one.
void **tp_arguments_slot(struct tp_describer *describer, const struct tp_execution *run);

// "rank 3: python on HOST, pid 12", with part before the command.
char *tp_describe_process(const Tpagent__Header *header, const char *part);
// The user's own frame, as "FILE:LINE in FUNCTION".
char *tp_describe_line(const struct tp_call *stack);
// "OUTER > INNER".
char *tp_describe_range(const struct tp_range *range);
// The same from names. It uses the range's slot.
const char *tp_kept_range(struct tp_names *names, struct tp_range *range);
// "NAME=VALUE, NAME=VALUE" for a Triton kernel whose arguments were observed by name.
char *tp_describe_arguments(struct tp_names *names, const struct tp_execution *execution);

// A step's load under the names that exports give it. An amount is 0 where it is not known.
struct tp_load_parts {
    struct {
        const char *name;
        uint32_t amount;
    } items[4];
    size_t count;
};

struct tp_load_parts tp_parts_of_load(struct tp_load load);

// The site's Python stack, else its native one. NULL if site is, or has neither.
const struct tp_call *tp_site_stack(struct tp_names *names, const struct tp_site *site);

// Indexed by TransferKind, such as "copy host to device".
extern const char *const tp_transfer_titles[];
// Indexed by HostMemory, and NULL where that is unknown.
extern const char *const tp_host_memory_names[];

// The timed steps of one GPU, and what their order says about their mean. Neighbouring steps are often slow
// together, which makes it less certain than their spread suggests. Long steps that come at a fixed period
// make it more so. Empty when zeroed. One thread at a time.
#pragma once

#include "converters/collect/host_pace.h"
#include "converters/collect/step_loads.h"

struct tp_step_series {
    TP_ARRAY(struct tp_series_step {
        const struct tp_step *step;
        float ns;
        float brief_host_ns;
        bool was_seen;
    })
    list;
};

// TP_NO_BLOCK for a step that does not belong in the series.
size_t tp_block_of_step(const struct tp_steps *steps, const struct tp_step *step);

// Sets wander, regularity, series_error and interrupted_ns. rows are the GPU's, from tp_file_step_load.
void tp_describe_series(const struct tp_step_series *series, const struct tp_step_loads *loads,
                        struct tp_table *rows, const struct tp_host_pace *pace, Tpagent__Steps *result);

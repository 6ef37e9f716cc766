// The arguments that torch.profiler gives to a collective's kernel, as far as NCCL tells them. Empty when
// zeroed. One thread at a time.
#pragma once

#include "converters/trace/events.h"
#include "converters/util/json.h"
#include "converters/util/map.h"

struct tp_chrome_collectives {
    struct tp_map by_run;
};

// Replaces those of the last frame. A frame's collectives are read ahead, as the join gives them after its
// runs.
void tp_chrome_collectives_read(struct tp_chrome_collectives *collectives, const Tpagent__Frame *frame);
// Writes nothing for a run that holds no operation.
void tp_chrome_write_collective(const struct tp_chrome_collectives *collectives,
                                const struct tp_execution *run, struct tp_json *json);
void tp_chrome_collectives_free(struct tp_chrome_collectives *collectives);

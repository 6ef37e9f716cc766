// The `autotune` event. tritonparse joins it to its trials by the frames outside the autotuner.
#include "converters/formats/tritonparse/rank.h"
#include "converters/trace/entry_json.h"

void tp_write_autotune(struct tp_rank_export *rank, const struct tp_execution *run)
{
    if (!run->site || (!run->node && !run->launch))
        return;
    uint64_t time_ns = run->node ? run->node->facts->time_ns : run->launch->time_ns;
    uint64_t key[] = {rank->process->index, run->site->facts->thread, time_ns};
    const Tpagent__LaunchInputs *choice = tp_map_get(&rank->choices, key, sizeof key);
    if (!choice)
        return;
    // A node runs many times.
    tp_map_put(&rank->choices, key, sizeof key)->value = NULL;
    json_t *members = tp_parse_json_object(choice->autotune_json);
    if (!members) {
        tp_warn("left out an autotuner's choice, which is no JSON object in the trace");
        return;
    }
    json_decref(members);
    tp_begin_event(rank, "autotune", time_ns);
    tp_json_stack(&rank->json, "stack", run->site->python_stack);
    tp_json_members(&rank->json, choice->autotune_json);
    tp_json_end_object(&rank->json);
    tp_json_end_line(&rank->json);
}

#include "converters/history/accepted.h"

#include "converters/util/json.h"
#include "converters/util/output.h"
#include "proto/hash.h"

#include <jansson.h>

const char *tp_write_acceptance(const char *folder, const struct tp_workload_run *run, const char *reason)
{
    const char *process = run->summary.processes.items[0]->header->process;
    // A process's name comes from a file, and could hold any path.
    const char *path = tp_text("%s/%016" PRIx64 TP_ACCEPTED_SUFFIX, folder, tp_hash_text(0, process));
    struct tp_output *output = tp_output_open(path, TP_OUTPUT_REPLACES_LINK);
    if (!output)
        return NULL;
    struct tp_json json = {.out = tp_output_buffer(output)};
    TP_JSON_OBJECT(&json, NULL) {
        tp_json_string(&json, "reason", reason);
        tp_json_string(&json, "file", tp_base_name(run->path));
        tp_json_string(&json, "commit", run->commit);
        tp_json_string(&json, "process", process);
    }
    tp_json_end_line(&json);
    return tp_output_commit(output) ? path : NULL;
}

const char *tp_read_acceptance(struct tp_map *reasons, const char *path)
{
    json_error_t error;
    json_auto_t *root = json_load_file(path, 0, &error);
    const char *process, *reason;
    if (!root || json_unpack_ex(root, &error, 0, "{s:s, s:s}", "process", &process, "reason", &reason))
        return tp_text("no record of an accepted run: %s", error.text);
    tp_map_put_text(reasons, process)->value = (void *)tp_text("%s", reason);
    return NULL;
}

const char *tp_accepted_reason(const struct tp_map *reasons, const struct tp_summary *run)
{
    const char *reason = NULL;
    for (size_t i = 0; !reason && i < run->processes.count; i++)
        reason = tp_map_get_text(reasons, run->processes.items[i]->header->process);
    return reason;
}

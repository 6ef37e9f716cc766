#include "converters/formats/chrome/collectives.h"

#include "common/count.h"
#include "converters/trace/decode.h"

#define FUNCTION(name) TPAGENT__NCCL_FUNCTION__NCCL_FUNCTION_##name
#define TYPE(name) TPAGENT__NCCL_TYPE__NCCL_TYPE_##name

static const char *const function_names[] = {
    [FUNCTION(ALL_REDUCE)] = "allreduce",
    [FUNCTION(ALL_GATHER)] = "all_gather",
    [FUNCTION(REDUCE_SCATTER)] = "reduce_scatter",
    [FUNCTION(BROADCAST)] = "broadcast",
    [FUNCTION(REDUCE)] = "reduce",
    [FUNCTION(SEND)] = "send",
    [FUNCTION(RECV)] = "recv",
};

static const struct {
    const char *name;
    unsigned size;
} types[] = {
    [TYPE(INT8)] = {"Char", 1},
    [TYPE(UINT8)] = {"Byte", 1},
    [TYPE(INT32)] = {"Int", 4},
    [TYPE(UINT32)] = {"UInt32", 4},
    [TYPE(INT64)] = {"Long", 8},
    [TYPE(UINT64)] = {"UInt64", 8},
    [TYPE(FLOAT16)] = {"Half", 2},
    [TYPE(FLOAT32)] = {"Float", 4},
    [TYPE(FLOAT64)] = {"Double", 8},
    [TYPE(BFLOAT16)] = {"BFloat16", 2},
    [TYPE(FLOAT8E4M3)] = {"Float8_e4m3fn", 1},
    [TYPE(FLOAT8E5M2)] = {"Float8_e5m2", 1},
};

struct run_key {
    uint64_t correlation;
    uint64_t start_ns;
};

// All operations of one kernel. The function and the type are 0 where they differ or are unknown.
struct operations {
    uint64_t function;
    uint64_t data_type;
    uint64_t bytes;
    uint64_t group_size;
};

void tp_chrome_collectives_read(struct tp_chrome_collectives *collectives, const Tpagent__Frame *frame)
{
    tp_chrome_collectives_free(collectives);
    struct tp_collective_row row = {0};
    for (size_t i = 0, count = tp_collective_rows(frame->collectives); i < count; i++) {
        tp_next_collective(frame->collectives, i, &row);
        struct run_key key = {row.correlation, row.start_ns};
        struct operations next = {row.function < TP_COUNT(function_names) ? row.function : 0,
                                  row.data_type < TP_COUNT(types) ? row.data_type : 0, 0, row.group_size};
        struct tp_map_entry *entry = tp_map_put(&collectives->by_run, &key, sizeof key);
        struct operations *all = entry->value = entry->value ? entry->value : tp_memdup(&next, sizeof next);
        all->function = all->function == next.function ? all->function : 0;
        all->data_type = all->data_type == next.data_type ? all->data_type : 0;
        all->bytes += row.bytes;
    }
}

void tp_chrome_write_collective(const struct tp_chrome_collectives *collectives,
                                const struct tp_execution *run, struct tp_json *json)
{
    struct run_key key = {run->correlation, run->start_ns};
    const struct operations *all = tp_map_get(&collectives->by_run, &key, sizeof key);
    if (!all)
        return;
    tp_json_uint(json, "Group size", all->group_size);
    if (all->function)
        tp_json_string(json, "Collective name", function_names[all->function]);
    if (all->data_type)
        tp_json_string(json, "dtype", types[all->data_type].name);
    if (!all->function || !all->data_type)
        return;
    uint64_t part = all->bytes / types[all->data_type].size, whole = part * all->group_size;
    tp_json_uint(json, "In msg nelems", all->function == FUNCTION(REDUCE_SCATTER) ? whole : part);
    tp_json_uint(json, "Out msg nelems", all->function == FUNCTION(ALL_GATHER) ? whole : part);
}

void tp_chrome_collectives_free(struct tp_chrome_collectives *collectives)
{
    tp_map_free(&collectives->by_run, free);
}

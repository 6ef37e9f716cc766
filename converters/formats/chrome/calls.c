// The host's side of a Chrome trace: driver calls, and the operators and modules around them.
#include "converters/formats/chrome/file.h"
#include "converters/knowledge/kineto.h"
#include "proto/format_limits.h"

// A scope is not timed. It is shown from the first call that it made to the end of the last.
struct extent {
    const struct tp_scope *scope;
    uint32_t thread;
    uint64_t start_ns;
    uint64_t end_ns;
};

struct extents {
    // Each before those inside it, which is how readers tell parent from child when their times are equal.
    TP_ARRAY(struct extent) list;
    // Positions in list, outermost first.
    size_t open[TP_MAX_SCOPE_DEPTH];
    size_t depth;
};

struct tp_chrome_call *tp_chrome_call_at(struct tp_chrome_file *file, const struct tp_site *site,
                                         uint64_t start_ns)
{
    const uint64_t key[] = {site->facts->thread, start_ns};
    struct tp_map_entry *entry = tp_map_put(&file->call_positions, key, sizeof key);
    if (!entry->value) {
        TP_PUSH(file->calls, (struct tp_chrome_call){.site = site, .start_ns = start_ns});
        entry->value = (void *)(uintptr_t)file->calls.count;
    }
    return &file->calls.items[(uintptr_t)entry->value - 1];
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct tp_chrome_call *a = left, *b = right;
    int order = TP_COMPARE(a->site->facts->thread, b->site->facts->thread);
    order = order ? order : TP_COMPARE(a->start_ns, b->start_ns);
    return order ? order : TP_COMPARE(a->correlation, b->correlation);
}

// Makes scope and its parents the open ones. The innermost `entered` of them are new calls.
static void open_scopes(struct extents *extents, const struct tp_chrome_call *call,
                        const struct tp_scope *scope, uint32_t entered)
{
    if (!scope)
        return;
    open_scopes(extents, call, scope->parent, entered ? entered - 1 : 0);
    size_t level = scope->depth - 1;
    uint32_t thread = call->site->facts->thread;
    struct extent *open = level < extents->depth ? &extents->list.items[extents->open[level]] : NULL;
    if (entered || !open || open->scope != scope || open->thread != thread) {
        extents->open[level] = extents->list.count;
        extents->depth = scope->depth;
        open = TP_APPEND(extents->list);
        *open = (struct extent){.scope = scope, .thread = thread, .start_ns = call->start_ns};
    }
    open->end_ns = call->start_ns + call->duration_ns;
}

static void write_inputs(struct tp_json *json, const Tpagent__Arguments *inputs)
{
    TP_JSON_ARRAY(json, "Input Dims")
        TP_EACH_OF(value, inputs, values) {
            bool is_tensor = value->kind_case == TPAGENT__VALUE__KIND_TENSOR;
            tp_json_int64s(json, NULL, is_tensor ? value->tensor->shape : NULL,
                           is_tensor ? value->tensor->n_shape : 0);
        }
    TP_JSON_ARRAY(json, "Input type")
        TP_EACH_OF(value, inputs, values)
            tp_json_string(json, NULL,
                           value->kind_case == TPAGENT__VALUE__KIND_TENSOR ? value->tensor->dtype : "");
}

static void write_extent(struct tp_chrome_file *file, const struct extent *extent)
{
    const Tpagent__Scope *facts = extent->scope->facts;
    struct tp_kineto_name form = tp_kineto_scope(facts->kind);
    TP_FREED char *name = tp_sprintf("%s%s", form.name, facts->name[0] ? facts->name : facts->class_name);
    tp_chrome_begin_slice(file, (struct tp_chrome_track){TP_CHROME_THREAD, 0, extent->thread}, form.category,
                          name, extent->start_ns, extent->end_ns - extent->start_ns);
    if (extent->scope->inputs)
        write_inputs(&file->json, extent->scope->inputs->facts);
    tp_chrome_end_slice(file);
}

static void write_call(struct tp_chrome_file *file, const struct tp_chrome_call *call)
{
    const Tpagent__Site *site = call->site->facts;
    struct tp_chrome_track track = {TP_CHROME_THREAD, 0, site->thread};
    struct tp_kineto_name form = tp_kineto_call(site);
    tp_chrome_begin_slice(file, track, form.category, form.name, call->start_ns, call->duration_ns);
    tp_chrome_correlate(file, call->correlation);
    if (site->call[0])
        tp_json_string(&file->json, "driver call", site->call);
    tp_chrome_end_slice(file);
}

void tp_chrome_write_calls(void *state, struct tp_segment *segment)
{
    (void)segment;
    struct tp_chrome_file *file = state;
    TP_SORT(file->calls, by_thread_and_time);
    struct extents extents = {0};
    TP_EACH(call, file->calls) {
        // A wait does not say which scopes were open.
        if (!call->correlation)
            continue;
        open_scopes(&extents, call, call->scope, call->scopes_entered);
        extents.depth = call->scope ? call->scope->depth : 0;
    }
    TP_EACH(extent, extents.list)
        write_extent(file, extent);
    TP_EACH(call, file->calls)
        write_call(file, call);
    free(extents.list.items);
    file->calls.count = 0;
    tp_map_release(&file->call_positions);
}

#include "converters/formats/chrome/calls.h"

#include "common/text.h"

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
    TP_ARRAY(size_t) open;
};

struct tp_chrome_call *tp_chrome_call_at(struct tp_chrome_calls *calls, const struct tp_site *site,
                                         uint64_t start_ns)
{
    const uint64_t key[] = {site->facts->thread, start_ns};
    struct tp_map_entry *entry = tp_map_put(&calls->copies, key, sizeof key);
    if (!entry->value) {
        TP_PUSH(calls->list, (struct tp_chrome_call){.site = site, .start_ns = start_ns});
        entry->value = (void *)(uintptr_t)calls->list.count;
    }
    return &calls->list.items[(uintptr_t)entry->value - 1];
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
    struct extent *open =
        level < extents->open.count ? &extents->list.items[extents->open.items[level]] : NULL;
    if (entered || !open || open->scope != scope || open->thread != thread) {
        extents->open.count = level;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an array with room has items.
        TP_PUSH(extents->open, extents->list.count);
        open = TP_APPEND(extents->list);
        *open = (struct extent){.scope = scope, .thread = thread, .start_ns = call->start_ns};
    }
    open->end_ns = call->start_ns + call->duration_ns;
}

static void write_inputs(struct tp_json *json, const Tpagent__Arguments *inputs)
{
    tp_json_array(json, "Input Dims");
    for (size_t i = 0; i < inputs->n_values; i++) {
        const Tpagent__Value *value = inputs->values[i];
        bool is_tensor = value->kind_case == TPAGENT__VALUE__KIND_TENSOR;
        tp_json_int64s(json, NULL, is_tensor ? value->tensor->shape : NULL,
                       is_tensor ? value->tensor->n_shape : 0);
    }
    tp_json_end_array(json);
    tp_json_array(json, "Input type");
    for (size_t i = 0; i < inputs->n_values; i++) {
        const Tpagent__Value *value = inputs->values[i];
        tp_json_string(json, NULL,
                       value->kind_case == TPAGENT__VALUE__KIND_TENSOR ? value->tensor->dtype : "");
    }
    tp_json_end_array(json);
}

static void write_extent(struct tp_chrome_file *file, const struct extent *extent)
{
    static const char *const forms[][2] = {
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_UNKNOWN] = {"cpu_op", ""},
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_OPERATOR] = {"cpu_op", ""},
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_MODULE] = {"python_function", "nn.Module: "},
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_USER] = {"user_annotation", ""},
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_BACKWARD_NODE] = {"cpu_op", "autograd::engine::evaluate_function: "},
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_COMPILED_REGION] = {"cpu_op", "Torch-Compiled Region: "},
        [TPAGENT__SCOPE_KIND__SCOPE_KIND_FUSION] = {"cpu_op", ""},
    };
    const Tpagent__Scope *facts = extent->scope->facts;
    const char *const *form = forms[(size_t)facts->kind < TP_COUNT(forms) ? facts->kind : 0];
    char *name = tp_sprintf("%s%s", form[1], facts->name[0] ? facts->name : facts->class_name);
    tp_chrome_begin_slice(file, (struct tp_chrome_track){TP_CHROME_THREAD, 0, extent->thread}, form[0], name,
                          extent->start_ns, extent->end_ns - extent->start_ns);
    if (extent->scope->inputs)
        write_inputs(&file->json, extent->scope->inputs->facts);
    tp_chrome_end_slice(file);
    free(name);
}

// The agent sees the runtime's calls as the driver's, and readers look for the runtime's names.
static const char *runtime_name(const Tpagent__Site *site)
{
    static const char *const names[] = {
        [TPAGENT__API__API_UNKNOWN] = "cudaLaunchKernel",
        [TPAGENT__API__API_LAUNCH] = "cudaLaunchKernel",
        [TPAGENT__API__API_LAUNCH_EX] = "cudaLaunchKernelExC",
        [TPAGENT__API__API_LAUNCH_COOPERATIVE] = "cudaLaunchCooperativeKernel",
        [TPAGENT__API__API_GRAPH_LAUNCH] = "cudaGraphLaunch",
        [TPAGENT__API__API_STREAM_SYNCHRONIZE] = "cudaStreamSynchronize",
        [TPAGENT__API__API_EVENT_SYNCHRONIZE] = "cudaEventSynchronize",
        [TPAGENT__API__API_DEVICE_SYNCHRONIZE] = "cudaDeviceSynchronize",
        [TPAGENT__API__API_COPY] = "cudaMemcpy",
        [TPAGENT__API__API_COPY_ASYNC] = "cudaMemcpyAsync",
        [TPAGENT__API__API_MEMSET] = "cudaMemsetAsync",
    };
    const char *name = (size_t)site->api < TP_COUNT(names) ? names[site->api] : NULL;
    return name ? name : site->call;
}

static void write_call(struct tp_chrome_file *file, const struct tp_chrome_call *call)
{
    const Tpagent__Site *site = call->site->facts;
    struct tp_chrome_track track = {TP_CHROME_THREAD, 0, site->thread};
    const char *name = runtime_name(site);
    tp_chrome_begin_slice(file, track, tp_starts_with(name, "cuda") ? "cuda_runtime" : "cuda_driver", name,
                          call->start_ns, call->duration_ns);
    if (call->correlation)
        tp_chrome_correlation(file, call->correlation);
    if (site->call[0])
        tp_json_string(&file->json, "driver call", site->call);
    tp_chrome_end_slice(file);
    if (call->correlation)
        tp_chrome_arrow(file, track, call->start_ns, call->correlation);
}

void tp_chrome_write_calls(struct tp_chrome_file *file, struct tp_chrome_calls *calls)
{
    TP_SORT(calls->list, by_thread_and_time);
    struct extents extents = {0};
    for (size_t i = 0; i < calls->list.count; i++) {
        const struct tp_chrome_call *call = &calls->list.items[i];
        // A wait does not say which scopes were open.
        if (!call->correlation)
            continue;
        open_scopes(&extents, call, call->scope, call->scopes_entered);
        extents.open.count = call->scope ? call->scope->depth : 0;
    }
    for (size_t i = 0; i < extents.list.count; i++)
        write_extent(file, &extents.list.items[i]);
    for (size_t i = 0; i < calls->list.count; i++)
        write_call(file, &calls->list.items[i]);
    free(extents.list.items);
    free(extents.open.items);
    free(calls->list.items);
    tp_map_release(&calls->copies);
    *calls = (struct tp_chrome_calls){0};
}

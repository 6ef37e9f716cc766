#include "agent/driver/graphs.h"

#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/recurrence.h"
#include "agent/core/settings.h"
#include "agent/driver/call.h"
#include "agent/driver/habits.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    MAX_NODES = 1 << 18,
};

// What the table of template nodes points at.
static char plain_node, device_updatable_node;

// Instantiating clones each node. The program goes on naming the original, and CUPTI's records name the
// clone.
struct clone {
    uint64_t original;
    uint64_t node;
    bool device_updatable;
    bool disabled;
};

struct executable {
    uint32_t runs;
    bool runs_known;
    size_t count;
    // Sorted by original.
    struct clone clones[];
};

// Of all threads, under the lock.
static struct {
    pthread_mutex_t lock;
    struct tp_hash_table template_nodes;
    struct tp_hash_table executables;
    size_t clone_count;
    atomic_bool counts_unreliable;
    atomic_bool has_conditionals, has_leading_conditionals;
    atomic_bool has_recaptured;
} graphs = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void send_node_change(enum tp_message_kind kind, uint64_t node, uint64_t value)
{
    if (!tp_send(kind, node, &value, sizeof value))
        tp_add_relaxed(&tp_lost.node_changes, 1);
}

void tp_graph_distrust_counts(void)
{
    tp_store_relaxed(&graphs.counts_unreliable, true);
}

void tp_graph_note_conditional(bool follows_other_nodes)
{
    tp_store_relaxed(follows_other_nodes ? &graphs.has_conditionals : &graphs.has_leading_conditionals, true);
}

enum tp_bodies tp_graph_bodies(void)
{
    if (tp_load_relaxed(&graphs.has_leading_conditionals))
        return TP_BODIES_ANYWHERE;
    return tp_load_relaxed(&graphs.has_conditionals) ? TP_BODIES_AFTER_OTHER_WORK : TP_BODIES_NONE;
}

void tp_graph_begin_recapture(void)
{
    tp_store_relaxed(&graphs.has_recaptured, true);
    tp_add_relaxed(&tp_lost.node_changes, 1);
}

bool tp_graph_is_recapturing(CUstream stream, bool per_thread)
{
    if (!tp_load_relaxed(&graphs.has_recaptured) || (!stream && !per_thread))
        return false;
    CUstreamCaptureStatus status;
    return TP_DRIVER(cuStreamIsCapturing, stream ? stream : CU_STREAM_PER_THREAD, &status) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void lose_track(void)
{
    tp_graph_distrust_counts();
    tp_add_relaxed(&tp_lost.contexts, 1);
    tp_warn_once("too many graph nodes: some replayed kernels lack the stack and arguments of their capture");
}

static void add_template_node(uint64_t node, bool device_updatable)
{
    pthread_mutex_lock(&graphs.lock);
    if (graphs.template_nodes.count >= MAX_NODES ||
        !tp_hash_table_put(&graphs.template_nodes, node,
                           device_updatable ? &device_updatable_node : &plain_node))
        lose_track();
    pthread_mutex_unlock(&graphs.lock);
}

static const char *template_node(uint64_t node)
{
    pthread_mutex_lock(&graphs.lock);
    const char *kind = tp_hash_table_get(&graphs.template_nodes, node);
    pthread_mutex_unlock(&graphs.lock);
    return kind;
}

void tp_graph_destroy_node(uint64_t node)
{
    pthread_mutex_lock(&graphs.lock);
    bool known = tp_hash_table_remove(&graphs.template_nodes, node);
    pthread_mutex_unlock(&graphs.lock);
    if (known)
        send_node_change(TP_MESSAGE_NODE_DESTROY, node, tp_now());
}

void tp_graph_clone_node(struct tp_thread *thread, uint64_t node, uint64_t original)
{
    const char *kind = template_node(original);
    if (!kind || !node)
        return;
    struct clone clone = {original, node, kind == &device_updatable_node, false};
    if (tp_driver_call(thread)->kind == TP_IN_INSTANTIATE)
        tp_bytes_append(&tp_driver_call(thread)->collected, &clone, sizeof clone);
    else
        add_template_node(node, clone.device_updatable);
    send_node_change(TP_MESSAGE_NODE_CLONE, node, original);
}

static void send_to_all_nodes(enum tp_message_kind kind, const struct clone *clones, size_t count)
{
    uint64_t now = tp_now();
    for (size_t i = 0; i < count; i++)
        send_node_change(kind, clones[i].node, now);
}

static void destroy_executable(CUgraphExec handle)
{
    struct executable *executable = tp_hash_table_remove(&graphs.executables, (uintptr_t)handle);
    if (executable) {
        send_to_all_nodes(TP_MESSAGE_NODE_DESTROY, executable->clones, executable->count);
        graphs.clone_count -= executable->count + 1;
    }
    free(executable);
}

static int by_original(const void *left, const void *right)
{
    uint64_t a = ((const struct clone *)left)->original;
    uint64_t b = ((const struct clone *)right)->original;
    return (a > b) - (a < b);
}

static bool add_executable(CUgraphExec handle, const struct tp_bytes *clones)
{
    size_t count = clones->size / sizeof(struct clone);
    struct executable *executable = clones->failed ? NULL : malloc(sizeof *executable + clones->size);
    if (executable) {
        *executable =
            (struct executable){(uint32_t)count, !tp_load_relaxed(&graphs.counts_unreliable), count};
        if (count)
            memcpy(executable->clones, clones->data, clones->size);
        qsort(executable->clones, count, sizeof(struct clone), by_original);
    }
    pthread_mutex_lock(&graphs.lock);
    destroy_executable(handle);
    bool added = executable && graphs.clone_count + count < MAX_NODES &&
                 tp_hash_table_put(&graphs.executables, (uintptr_t)handle, executable);
    graphs.clone_count += added ? count + 1 : 0;
    pthread_mutex_unlock(&graphs.lock);
    if (!added) {
        free(executable);
        lose_track();
    }
    // An updated graph that we do not follow would show stale arguments.
    if (clones->failed)
        tp_add_relaxed(&tp_lost.node_changes, 1);
    return added;
}

void tp_graph_instantiate_end(struct tp_thread *thread, CUgraphExec handle)
{
    const struct tp_bytes *clones = &tp_driver_call(thread)->collected;
    tp_recurrence_note_new((uintptr_t)handle, tp_now());
    if (!handle || !add_executable(handle, clones))
        send_to_all_nodes(TP_MESSAGE_NODE_DESTROY, (const struct clone *)clones->data,
                          clones->size / sizeof(struct clone));
    tp_driver_call_end(thread);
}

void tp_graph_destroy_executable(CUgraphExec handle)
{
    pthread_mutex_lock(&graphs.lock);
    destroy_executable(handle);
    pthread_mutex_unlock(&graphs.lock);
}

bool tp_graph_runs(uint64_t handle, uint32_t *runs)
{
    pthread_mutex_lock(&graphs.lock);
    const struct executable *executable = tp_hash_table_get(&graphs.executables, handle);
    bool known = executable && executable->runs_known;
    *runs = known ? executable->runs : 0;
    pthread_mutex_unlock(&graphs.lock);
    return known;
}

static struct clone *find_clone(struct executable *executable, uint64_t original)
{
    return executable ? bsearch(&(struct clone){.original = original}, executable->clones, executable->count,
                                sizeof(struct clone), by_original)
                      : NULL;
}

void tp_graph_update_executable(CUgraphExec handle)
{
    pthread_mutex_lock(&graphs.lock);
    struct executable *executable = tp_hash_table_get(&graphs.executables, (uintptr_t)handle);
    if (executable) {
        send_to_all_nodes(TP_MESSAGE_NODE_FORGET, executable->clones, executable->count);
        // With a filter, a changed function can change what is counted.
        executable->runs_known &= !tp_settings.kernel_globs.count;
    }
    pthread_mutex_unlock(&graphs.lock);
}

void tp_graph_enable_node(CUgraphExec handle, uint64_t node, bool enabled)
{
    pthread_mutex_lock(&graphs.lock);
    struct executable *executable = tp_hash_table_get(&graphs.executables, (uintptr_t)handle);
    struct clone *clone = find_clone(executable, node);
    if (clone && clone->disabled == enabled) {
        clone->disabled = !enabled;
        executable->runs += enabled ? 1 : (uint32_t)-1;
    }
    pthread_mutex_unlock(&graphs.lock);
}

static void send_origin(uint64_t node, const struct tp_launch_draft *draft)
{
    if (!tp_send(TP_MESSAGE_NODE_BIND, node, &draft->record, draft->record.record.size))
        tp_add_relaxed(&tp_lost.node_changes, 1);
}

void tp_graph_bind_node(uint64_t node, const struct tp_launch_draft *draft)
{
    if (node == TP_UNNAMED_NODE)
        return;
    add_template_node(node, draft->device_updatable);
    send_origin(node, draft);
}

static void describe_node(struct tp_thread *thread, struct tp_launch_draft *draft,
                          const CUDA_KERNEL_NODE_PARAMS_v1 *parameters, bool device_updatable)
{
    // Later versions of the parameters extend the first, and name a CUkernel where they leave the function
    // out.
    CUfunction function = parameters->func
                              ? parameters->func
                              : (CUfunction)((const CUDA_KERNEL_NODE_PARAMS_v2 *)parameters)->kern;
    struct tp_site_fields site = {
        .api = TPAGENT__API__API_GRAPH_NODE, .function = (uintptr_t)function, TP_LAUNCH_SHAPE(parameters)};
    tp_draft_start(draft, &site, (struct tp_parameter_source){parameters->kernelParams, parameters->extra});
    draft->kernel = tp_kernel_of(thread, function, NULL);
    draft->device_updatable = device_updatable;
    draft->record.time_ns = tp_now();
    tp_draft_add_context(thread, draft);
}

void tp_graph_set_node(struct tp_thread *thread, uint64_t node, const CUDA_KERNEL_NODE_PARAMS_v1 *parameters)
{
    struct tp_launch_draft draft;
    if (!node)
        return;
    describe_node(thread, &draft, parameters, template_node(node) == &device_updatable_node);
    tp_graph_bind_node(node, &draft);
    if (draft.kernel && !draft.kernel->kept)
        tp_graph_destroy_node(node);
}

void tp_graph_set_executable_node(struct tp_thread *thread, CUgraphExec handle, uint64_t node,
                                  const CUDA_KERNEL_NODE_PARAMS_v1 *parameters)
{
    pthread_mutex_lock(&graphs.lock);
    struct executable *executable = tp_hash_table_get(&graphs.executables, (uintptr_t)handle);
    const struct clone *found = find_clone(executable, node);
    struct clone clone = found ? *found : (struct clone){0};
    if (executable)
        executable->runs_known &= !tp_settings.kernel_globs.count;
    pthread_mutex_unlock(&graphs.lock);
    if (!clone.node) {
        tp_graph_update_executable(handle);
        return;
    }
    struct tp_launch_draft draft;
    describe_node(thread, &draft, parameters, clone.device_updatable);
    send_origin(clone.node, &draft);
}

void tp_graph_let_device_update_node(uint64_t node)
{
    if (template_node(node)) {
        add_template_node(node, true);
        send_node_change(TP_MESSAGE_NODE_FORGET, node, tp_now());
    }
}

static bool distrust_count(void *executable, void *unused)
{
    (void)unused;
    ((struct executable *)executable)->runs_known = false;
    return true;
}

// A new graph may get an old one's handle, but its nodes get new ids. So origins go stale only by an update.
void tp_graphs_doubt(void)
{
    pthread_mutex_lock(&graphs.lock);
    tp_hash_table_filter(&graphs.executables, distrust_count, NULL);
    pthread_mutex_unlock(&graphs.lock);
    tp_graph_distrust_counts();
    if (tp_habits().seen & TP_HABIT_MUTABLE_GRAPHS)
        tp_add_relaxed(&tp_lost.node_doubts, 1);
}

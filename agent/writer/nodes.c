#include "agent/writer/nodes.h"

#include "agent/core/hash_table.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "agent/writer/dictionary.h"

#include <stdlib.h>

#define FOR_EVER UINT64_MAX
// Nobody will say when a node that we never saw being made is destroyed.
#define UNOBSERVED_LIFE (30 * TP_SECOND)

enum {
    MAX_VERSIONS = 1 << 18,
};

static const char unobserved_note[] =
    "the node's origin was not observed, as inside a child or conditional graph";
static const char detached_note[] =
    "the node may have been made or changed while CUPTI was detached, so its origin is not known";
static const char updated_note[] = "the graph was updated, and the driver does not say how this node changed";

struct version {
    // In force for the replays launched in this period.
    uint64_t since_ns;
    uint64_t until_ns;
    // With a note there is no context.
    const char *note;
    struct tp_context context;
    uint64_t time_ns;
    struct tp_entry_id entry;
    struct version *older;
};

static struct {
    // By CUPTI's node id, newest version first.
    struct tp_hash_table by_id;
    size_t version_count;
    bool has_mortal_versions;
    uint64_t known_misses;
    bool missed_last_round;
} nodes;

static void free_versions(void *first)
{
    for (struct version *version = first, *older; version; version = older) {
        older = version->older;
        free(version);
        nodes.version_count--;
    }
}

static void retire(struct version *version, uint64_t time_ns)
{
    if (version) {
        version->until_ns = time_ns;
        nodes.has_mortal_versions = true;
    }
}

static struct version *add_version(uint64_t node, struct version fields)
{
    struct version *older = tp_hash_table_get(&nodes.by_id, node);
    struct version *version = nodes.version_count < MAX_VERSIONS ? malloc(sizeof *version) : NULL;
    if (!version || !tp_hash_table_put(&nodes.by_id, node, version)) {
        // Better no origin than a stale one.
        free(version);
        free_versions(tp_hash_table_remove(&nodes.by_id, node));
        tp_add_relaxed(&tp_lost.contexts, 1);
        return NULL;
    }
    nodes.version_count++;
    *version = fields;
    version->entry = (struct tp_entry_id){0};
    version->older = older;
    version->until_ns = FOR_EVER;
    retire(older, fields.since_ns);
    return version;
}

void tp_nodes_bind(uint64_t node, const struct tp_launch_record *launch)
{
    add_version(node, (struct version){.since_ns = launch->time_ns,
                                       .context = tp_context_of(launch),
                                       .time_ns = launch->time_ns});
}

void tp_nodes_clone(uint64_t node, uint64_t original)
{
    const struct version *newest = tp_hash_table_get(&nodes.by_id, original);
    if (newest)
        add_version(node, *newest);
}

void tp_nodes_forget(uint64_t node, uint64_t time_ns)
{
    const struct version *newest = tp_hash_table_get(&nodes.by_id, node);
    if (newest && !newest->note)
        add_version(node, (struct version){.since_ns = time_ns, .note = updated_note});
}

void tp_nodes_destroy(uint64_t node, uint64_t time_ns)
{
    retire(tp_hash_table_get(&nodes.by_id, node), time_ns);
}

void tp_nodes_drop_if_unreliable(void)
{
    uint64_t misses = atomic_load(&tp_lost.node_changes) + atomic_load(&tp_lost.node_doubts);
    // The miss may concern a node whose own message is still in the queue, hence the second round.
    if (misses != nodes.known_misses || nodes.missed_last_round)
        tp_hash_table_clear(&nodes.by_id, free_versions);
    nodes.missed_last_round = misses != nodes.known_misses;
    nodes.known_misses = misses;
}

static struct version *version_for(uint64_t node, uint64_t replay_ns)
{
    struct version *version = tp_hash_table_get(&nodes.by_id, node);
    if (!replay_ns)
        return version && !version->older ? version : NULL;
    while (version && version->since_ns > replay_ns)
        version = version->older;
    return version;
}

static uint32_t write_entry(struct version *version, const struct tp_gpu_event *run)
{
    Tpagent__Node node = TPAGENT__NODE__INIT;
    node.graph = run->graph;
    node.node = run->node;
    node.time_ns = version->time_ns;
    node.note = (char *)(version->note ? version->note : "");
    version->entry = tp_dictionary_add_node(&node, &version->context);
    return version->entry.id;
}

uint32_t tp_node_id(const struct tp_gpu_event *run, uint64_t replay_ns, struct tp_run_origin *origin)
{
    *origin = (struct tp_run_origin){0};
    struct version unobserved = {.note = tp_detaches() ? detached_note : unobserved_note};
    struct version *version = version_for(run->node, replay_ns);
    if (!version && !tp_hash_table_get(&nodes.by_id, run->node))
        version = add_version(run->node, unobserved);
    if (!version)
        return write_entry(&unobserved, run);
    if (version->note == unobserved.note && version == tp_hash_table_get(&nodes.by_id, run->node))
        retire(version, tp_max(run->end_ns, replay_ns) + UNOBSERVED_LIFE);
    *origin = (struct tp_run_origin){version->context, version->time_ns};
    return version->entry.stamp == tp_segment_stamp ? version->entry.id : write_entry(version, run);
}

static bool prune_versions(void *newest, void *argument)
{
    uint64_t oldest_replay_ns = *(const uint64_t *)argument;
    struct version *version = newest;
    if (version->until_ns < oldest_replay_ns) {
        free_versions(version);
        return false;
    }
    while (version->older && version->older->until_ns >= oldest_replay_ns)
        version = version->older;
    free_versions(version->older);
    version->older = NULL;
    nodes.has_mortal_versions |= version->until_ns != FOR_EVER;
    return true;
}

void tp_nodes_prune(uint64_t oldest_replay_ns)
{
    if (!nodes.has_mortal_versions)
        return;
    nodes.has_mortal_versions = false;
    // A replay that never finishes must not hold every later graph.
    uint64_t now = tp_now();
    uint64_t limit = nodes.version_count > MAX_VERSIONS / 2 ? now - TP_SECOND / 2
                                                            : tp_min(oldest_replay_ns, now - TP_SECOND);
    tp_hash_table_filter(&nodes.by_id, prune_versions, &limit);
}

static bool mark_versions(void *newest, void *unused)
{
    (void)unused;
    for (const struct version *version = newest; version; version = version->older)
        tp_context_mark(&version->context);
    return true;
}

void tp_nodes_mark(void)
{
    tp_hash_table_filter(&nodes.by_id, mark_versions, NULL);
}

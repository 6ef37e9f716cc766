// The profiler plugin that NCCL sees. It passes everything on to the site's own, which gets its own contexts
// and handles back, and only the events that NCCL would have given it.
#include "agent/sources/source.h"

#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/core/settings.h"
#include "agent/sources/nccl/events.h"
#include "agent/sources/nccl/mask.h"
#include "agent/sources/nccl/site_plugin.h"

#include <errno.h>

enum {
    OLDEST_VERSION = 4,
    // Version 7 adds nothing that the agent reads, and forks of NCCL have longer tables under its name. So it
    // is used only for a site's plugin.
    NEWEST_VERSION_ALONE = 6,
    NEWEST_VERSION = 7,
    MAX_COMMUNICATORS = 4096,
    OWN_EVENTS = TP_NCCL_PLANNED | TP_NCCL_CALLS | TP_NCCL_KERNEL_LAUNCH,
    // The types whose parent is a call or a group call.
    CHILDREN_OF_CALLS = OWN_EVENTS | TP_NCCL_COPY_ENGINE_COLLECTIVE,
    // Addresses leave a handle's top bits free. With the first tag, the rest is a number of the agent's own.
    // With the second, which has a count in its low bits, the rest is the site's handle.
    TAG_SHIFT = 48,
    OWN_HANDLE_TAG = 0x7470,
    WRAPPED_TAG = 0x6000,
    WRAPPED_COUNTS = 0x1000,
};

// A context is a slot's number from 1, and no pointer: NCCL hands some contexts to other processes.
struct communicator {
    // 0 while the slot is free.
    _Atomic uint64_t key;
    void *site_context;
};

static struct {
    atomic_bool is_on;
    // Set when NCCL finds the plugin, before it makes any call.
    int version;
    const struct tp_nccl_plugin *site;
    _Atomic uint64_t last_number;
    struct communicator communicators[MAX_COMMUNICATORS];
} plugin;

static bool is_recording_process(void)
{
    return tp_load_acquire(&plugin.is_on) && tp_mode_of(tp_mode_word()) != TP_MODE_OFF;
}

static bool is_own_handle(const void *handle)
{
    return (uintptr_t)handle >> TAG_SHIFT == OWN_HANDLE_TAG;
}

static uint64_t next_number(void)
{
    return atomic_fetch_add_explicit(&plugin.last_number, 1, memory_order_relaxed) + 1;
}

// A call's handle tells which call NCCL has planned, so no two may be equal. The site's need not differ.
static void *distinct_handle(void *site_handle)
{
    uintptr_t bits = (uintptr_t)site_handle;
    if (!bits)
        return (void *)((uintptr_t)OWN_HANDLE_TAG << TAG_SHIFT | next_number());
    return bits >> TAG_SHIFT ? site_handle
                             : (void *)((WRAPPED_TAG + next_number() % WRAPPED_COUNTS) << TAG_SHIFT | bits);
}

// handle must be a call's or a group call's.
static void *site_handle_of(void *handle)
{
    uintptr_t tag = (uintptr_t)handle >> TAG_SHIFT;
    if (tag - WRAPPED_TAG < WRAPPED_COUNTS)
        return (void *)((uintptr_t)handle - (tag << TAG_SHIFT));
    return tag == OWN_HANDLE_TAG ? NULL : handle;
}

// NCCL keeps one handle of each of these kinds for a thread. While the mask hides collective calls, it ends
// the last one again at each call.
static _Thread_local struct {
    void *group;
    void *collective;
    void *transfer;
} latest;

static void *handle_for_site(void *handle)
{
    bool is_call = handle == latest.group || handle == latest.collective || handle == latest.transfer;
    return is_call ? site_handle_of(handle) : handle;
}

static struct communicator *communicator_of(const void *context)
{
    return (uintptr_t)context - 1 < MAX_COMMUNICATORS ? &plugin.communicators[(uintptr_t)context - 1] : NULL;
}

static int open_communicator(void **context, uint64_t id, int *mask, const char *name, int nodes, int size,
                             int rank, void *log)
{
    uint64_t key = next_number();
    uintptr_t slot = 0;
    while (slot < MAX_COMMUNICATORS &&
           !atomic_compare_exchange_strong(&plugin.communicators[slot].key, &(uint64_t){0}, key))
        slot++;
    *context = slot < MAX_COMMUNICATORS ? (void *)(slot + 1) : NULL;
    struct communicator *communicator = communicator_of(*context);
    if (!communicator) {
        tp_warn_once("too many NCCL communicators: the rest are not profiled");
        return 0;
    }
    void **site_context = &communicator->site_context;
    *site_context = NULL;
    int result = 0;
    // A mask that was set before this must not count as later than the one that the site's plugin sets now.
    tp_nccl_mask_update();
    if (plugin.site && plugin.version == 4)
        result = plugin.site->open_v4(site_context, tp_nccl_site_mask(), name, id, nodes, size, rank, log);
    else if (plugin.site)
        result = plugin.site->open(site_context, id, tp_nccl_site_mask(), name, nodes, size, rank, log);
    // NCCL may drop a plugin that fails, so the site's failure is not passed on.
    if (result) {
        tp_warn_once("the NCCL profiler plugin %s failed to start, with error %d", plugin.site->name, result);
        *site_context = &plugin;
    }
    tp_nccl_mask_share(mask, plugin.version == 4 ? TP_NCCL_PLANNED : OWN_EVENTS);
    tp_nccl_opened(key, id, name, size, rank);
    return 0;
}

static int open_communicator_v4(void **context, int *mask, const char *name, uint64_t id, int nodes, int size,
                                int rank, void *log)
{
    return open_communicator(context, id, mask, name, nodes, size, rank, log);
}

static bool site_serves(const struct communicator *communicator)
{
    return plugin.site && communicator->site_context != &plugin;
}

static int close_communicator(void *context)
{
    struct communicator *communicator = communicator_of(context);
    if (!communicator)
        return 0;
    int result = site_serves(communicator) && communicator->site_context
                     ? plugin.site->close(communicator->site_context)
                     : 0;
    tp_nccl_mask_release();
    tp_nccl_closed(atomic_exchange(&communicator->key, 0));
    return result;
}

static int start_site_event(const struct communicator *communicator, void **handle,
                            struct tp_nccl_event *event)
{
    void *parent = event->parent;
    if (plugin.version > 4 && event->type & CHILDREN_OF_CALLS)
        event->parent = site_handle_of(parent);
    int result = plugin.site->start_event(communicator->site_context, handle, event);
    event->parent = parent;
    return result;
}

static int start_event(void *context, void **handle, struct tp_nccl_event *event)
{
    const struct communicator *communicator = communicator_of(context);
    *handle = NULL;
    if (!communicator)
        return 0;
    unsigned type = plugin.version == 4 ? event->type_v4 : (unsigned)event->type;
    unsigned wishes = tp_nccl_wishes_behind(type);
    bool site_wants = tp_nccl_mask_update() & wishes || !wishes;
    int result = site_wants && site_serves(communicator) ? start_site_event(communicator, handle, event) : 0;
    if (!wishes || !is_recording_process())
        return result;
    // Without a handle, NCCL neither ends an event nor names it as a parent.
    if (type == TP_NCCL_GROUP_CALL)
        *handle = latest.group = distinct_handle(*handle);
    else if (type == TP_NCCL_COLLECTIVE_CALL)
        *handle = latest.collective = distinct_handle(*handle);
    else if (type == TP_NCCL_TRANSFER_CALL)
        *handle = latest.transfer = distinct_handle(*handle);
    else if (type == TP_NCCL_KERNEL_LAUNCH && !*handle)
        *handle = distinct_handle(NULL);
    int saved_errno = errno;
    tp_nccl_event_started(tp_load_relaxed(&communicator->key), type, event, *handle, plugin.version);
    errno = saved_errno;
    return result;
}

static int stop_event(void *handle)
{
    int saved_errno = errno;
    if (is_recording_process())
        tp_nccl_event_stopped(handle == latest.group);
    errno = saved_errno;
    return plugin.site && !is_own_handle(handle) ? plugin.site->stop_event(handle_for_site(handle)) : 0;
}

static int change_event(void *handle, int state, void *arguments)
{
    int saved_errno = errno;
    if (state == TP_NCCL_GROUP_CLOSING && is_recording_process())
        tp_nccl_group_closing();
    errno = saved_errno;
    if (!plugin.site || is_own_handle(handle))
        return 0;
    return plugin.site->change_event(handle_for_site(handle), state, arguments);
}

static bool site_has_version_in(int oldest, int newest)
{
    for (int version = oldest; version <= newest; version++)
        if (tp_site_plugin_table(version))
            return true;
    return false;
}

// The agent cannot pass on events of that version.
static const struct tp_nccl_plugin *answer_for_newer_site(int version)
{
    const char *path = tp_library_path(tp_site_plugin()->library);
    if (site_has_version_in(OLDEST_VERSION, NEWEST_VERSION)) {
        tp_warn_once(
            "the NCCL profiler plugin %s runs through an older interface than its version %d, so that "
            "collectives are recorded; TPAGENT_COLLECT=-nccl leaves it alone",
            path, version);
        return NULL;
    }
    tp_warn_once("collectives are not recorded: the NCCL profiler plugin %s is of version %d, and the agent "
                 "can work beside versions %d to %d",
                 path, version, OLDEST_VERSION, NEWEST_VERSION);
    return tp_site_plugin_table(version);
}

// NCCL asks for the newest version that it knows, and then for older ones. Both plugins must speak the same.
static const struct tp_nccl_plugin *plugin_for(int version)
{
    static const struct tp_nccl_plugin own_v4 = {"tpagent",    {.open_v4 = open_communicator_v4},
                                                 start_event,  stop_event,
                                                 change_event, close_communicator};
    static const struct tp_nccl_plugin own = {
        "tpagent", {.open = open_communicator}, start_event, stop_event, change_event, close_communicator};
    const struct tp_site_plugin *site = tp_site_plugin();
    const struct tp_nccl_plugin *theirs = tp_site_plugin_table(version);
    if (site->forbids_any || !is_recording_process())
        return theirs;
    if (!theirs && (version > NEWEST_VERSION_ALONE || site_has_version_in(1, version)))
        return NULL;
    if (version < OLDEST_VERSION) {
        tp_warn_once("collectives are not recorded: NCCL or its profiler plugin is older than NCCL 2.27");
        return theirs;
    }
    if (version > NEWEST_VERSION)
        return answer_for_newer_site(version);
    if (!theirs && site->is_named)
        tp_warn_once("the NCCL profiler plugin %s is not used: it has no version that NCCL asked for",
                     tp_library_path(site->library));
    // Another copy of NCCL in the process may be of another version, and cannot share this state.
    if (plugin.version && plugin.version != version)
        return theirs;
    plugin.version = version;
    plugin.site = theirs;
    return version == 4 ? &own_v4 : &own;
}

// NCCL finds a plugin's table with dlsym, which calls an indirect function's resolver and returns its result.
// So the answer can depend on the site's plugin, and that is loaded only in processes that use NCCL.
#define EXPORT_VERSION(version)                                                                              \
    __attribute__((used)) static void (*resolve_v##version(void))(void)                                      \
    {                                                                                                        \
        return (void (*)(void))(uintptr_t)plugin_for(version);                                               \
    }                                                                                                        \
    __attribute__((visibility("default"), ifunc("resolve_v" #version))) void ncclProfiler_v##version(void);

// Those beyond NEWEST_VERSION let NCCL reach a site's plugin that is newer than the agent.
EXPORT_VERSION(1)
EXPORT_VERSION(2)
EXPORT_VERSION(3)
EXPORT_VERSION(4)
EXPORT_VERSION(5)
EXPORT_VERSION(6)
EXPORT_VERSION(7)
EXPORT_VERSION(8)
EXPORT_VERSION(9)
EXPORT_VERSION(10)
EXPORT_VERSION(11)
EXPORT_VERSION(12)
EXPORT_VERSION(13)
EXPORT_VERSION(14)
EXPORT_VERSION(15)
EXPORT_VERSION(16)

static bool start(void)
{
    if (!tp_collects(TP_COLLECT_NCCL))
        return true;
    if (tp_site_lists_plugins()) {
        tp_warn_once("collectives are not recorded: NCCL_PROFILER_PLUGIN is a list, which leaves the agent "
                     "no place; TPAGENT_COLLECT=-nccl ends this warning");
        return true;
    }
    tp_store_release(&plugin.is_on, true);
    tp_nccl_take_plugin_place();
    return true;
}

// Operations are counted in every state, or their sequence numbers would differ between ranks.
static bool set_level(Tpagent__State state)
{
    (void)state;
    return true;
}

const struct tp_source tp_nccl_source = {.start = start, .set_level = set_level, .flush = tp_nccl_mask_watch};

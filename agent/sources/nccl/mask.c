#include "agent/sources/nccl/mask.h"

#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/progress.h"
#include "agent/sources/nccl/interface.h"

#include <dlfcn.h>
#include <pthread.h>

enum {
    // The top bits of each mask that the agent writes, which NCCL does not use. They survive when NCCL sets
    // or clears single bits, and so tell that from a new mask, in which the agent's events are the site's
    // too.
    SIGNATURE_SHIFT = 29,
    SIGNATURE = 2,
};

static struct {
    // NULL while no communicator is open.
    _Atomic(atomic_uint *) nccl;
    atomic_uint site;
    atomic_uint own_events;
    // Both words as the last update left them.
    atomic_uint known_nccl;
    atomic_uint known_site;
    // Held to write NCCL's word. Only the opening and closing of a communicator wait for it.
    pthread_mutex_t lock;
    unsigned communicators;
} masks = {.lock = PTHREAD_MUTEX_INITIALIZER};

int *tp_nccl_site_mask(void)
{
    return (int *)&masks.site;
}

unsigned tp_nccl_wishes_behind(unsigned type)
{
    unsigned planned = TP_NCCL_PLAN | TP_NCCL_PLANNED | TP_NCCL_DETAILS;
    switch (type) {
    case TP_NCCL_PLAN:
        return planned;
    case TP_NCCL_PLANNED_COLLECTIVE:
    case TP_NCCL_PLANNED_TRANSFER:
        return type | TP_NCCL_DETAILS;
    case TP_NCCL_GROUP_CALL:
        return type | planned | TP_NCCL_CALLS | TP_NCCL_KERNEL_LAUNCH | TP_NCCL_COPY_ENGINE_EVENTS;
    case TP_NCCL_COLLECTIVE_CALL:
        return type | TP_NCCL_PLANNED_COLLECTIVE | TP_NCCL_DETAILS | TP_NCCL_COPY_ENGINE_EVENTS;
    case TP_NCCL_TRANSFER_CALL:
        return type | TP_NCCL_PLANNED_TRANSFER | TP_NCCL_DETAILS;
    case TP_NCCL_KERNEL_LAUNCH:
        return type;
    default:
        return 0;
    }
}

static bool is_signed(unsigned mask)
{
    return mask >> SIGNATURE_SHIFT == SIGNATURE;
}

static unsigned with_own_events(unsigned site)
{
    return (site & ~(~0U << SIGNATURE_SHIFT)) | tp_load_relaxed(&masks.own_events) |
           SIGNATURE << SIGNATURE_SHIFT;
}

// The ranks get a new mask at different moments, so each may have missed another number of operations.
static void note_replacement(unsigned mask)
{
    if (mask & tp_nccl_wishes_behind(TP_NCCL_PLANNED_COLLECTIVE) &&
        mask & tp_nccl_wishes_behind(TP_NCCL_PLANNED_TRANSFER))
        return;
    tp_add_relaxed(&tp_lost.nccl_events, 1);
    tp_warn_once("NCCL's profiler mask was set to %#x, which hides operations: from now on, collectives are "
                 "not matched across ranks",
                 mask);
}

static unsigned merge(atomic_uint *nccl)
{
    unsigned found = atomic_load(nccl), known = atomic_load(&masks.known_nccl);
    unsigned site = atomic_load(&masks.site);
    if (found != known) {
        site = is_signed(found) ? (site | (found & ~known)) & ~(known & ~found) : found;
        atomic_store(&masks.site, site);
        if (!is_signed(found))
            note_replacement(found);
    }
    // An operator who turns every event off means the agent's too.
    unsigned wanted = found || site ? with_own_events(site) : 0;
    // If the word has changed again, the next update finds that.
    bool is_written = atomic_compare_exchange_strong(nccl, &(unsigned){found}, wanted);
    atomic_store(&masks.known_nccl, is_written ? wanted : found);
    atomic_store(&masks.known_site, site);
    return site;
}

unsigned tp_nccl_mask_update(void)
{
    atomic_uint *nccl = tp_load_acquire(&masks.nccl);
    unsigned site = tp_load_relaxed(&masks.site);
    if (!nccl)
        return site;
    unsigned found = tp_load_relaxed(nccl);
    if (found == tp_load_relaxed(&masks.known_nccl) && site == tp_load_relaxed(&masks.known_site))
        return site;
    if (pthread_mutex_trylock(&masks.lock) != 0)
        return is_signed(found) ? site : found;
    if (nccl == atomic_load(&masks.nccl))
        site = merge(nccl);
    pthread_mutex_unlock(&masks.lock);
    return site;
}

void tp_nccl_mask_watch(void)
{
    tp_nccl_mask_update();
    if (!tp_load_acquire(&masks.nccl) || atomic_load(&masks.known_nccl))
        return;
    // Operations go on unseen. So the last one that was seen is not the latest, and the silence is no stall.
    tp_add_relaxed(&tp_lost.nccl_events, 1);
    tp_store_relaxed(&tp_program_progress.collective_ns, 0);
}

void tp_nccl_mask_share(int *nccl_mask, unsigned own_events)
{
    atomic_uint *nccl = (atomic_uint *)nccl_mask;
    // The control thread reads the word from now on, so NCCL must stay loaded.
    Dl_info library;
    if (nccl != atomic_load(&masks.nccl) && dladdr(nccl_mask, &library))
        dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    pthread_mutex_lock(&masks.lock);
    masks.communicators++;
    if (nccl == atomic_load(&masks.nccl)) {
        merge(nccl);
    } else {
        atomic_store(&masks.own_events, own_events);
        unsigned wanted = with_own_events(atomic_load(&masks.site));
        atomic_store(nccl, wanted);
        atomic_store(&masks.known_nccl, wanted);
        // Pairs with tp_nccl_mask_update.
        tp_store_release(&masks.nccl, nccl);
    }
    pthread_mutex_unlock(&masks.lock);
}

void tp_nccl_mask_release(void)
{
    pthread_mutex_lock(&masks.lock);
    if (--masks.communicators == 0)
        atomic_store(&masks.nccl, NULL);
    pthread_mutex_unlock(&masks.lock);
}

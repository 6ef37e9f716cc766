#include "agent/control/guests.h"

#include "agent/context/cache.h"
#include "agent/core/libraries.h"
#include "agent/sources/cupti/guest.h"
#include "agent/sources/cupti/guest_imports.h"

struct load_counts {
    unsigned long long loads;
    unsigned long long unloads;
};

static int read_load_counts(struct dl_phdr_info *object, size_t size, void *counts)
{
    (void)size;
    *(struct load_counts *)counts = (struct load_counts){object->dlpi_adds, object->dlpi_subs};
    return 1;
}

bool tp_guests_watch_libraries(void)
{
    static struct load_counts seen;
    struct load_counts counts = {0};
    tp_walk_libraries(read_load_counts, &counts);
    if (counts.unloads != seen.unloads)
        tp_invalidate_caches();
    bool has_new = counts.loads != seen.loads;
    if (has_new)
        tp_guest_redirect_libraries();
    seen = counts;
    return has_new;
}

void tp_guests_observe(struct tp_policy_inputs *inputs)
{
    inputs->guest_wants_records = tp_guest_wants_records();
    inputs->guest_holds_buffers = tp_guest_holds_buffers();
}

void tp_guests_serve(enum tp_guest_action action)
{
    if (action == TP_GUEST_RESUME)
        tp_guest_resume();
    else if (action == TP_GUEST_EVICT)
        tp_guest_evict();
}

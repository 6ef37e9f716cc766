// The host's side of a Chrome trace: driver calls, and the operators and modules around them. A segment's
// calls are gathered first, because they arrive in the order of their work on the GPU. One thread at a time.
#pragma once

#include "converters/formats/chrome/events.h"

struct tp_chrome_call {
    const struct tp_site *site;
    uint64_t start_ns;
    // 0 for a call that was not timed, and for one without work on the GPU.
    uint64_t duration_ns;
    uint64_t correlation;
    // May be NULL.
    const struct tp_scope *scope;
    // As in struct tp_launch, and 0 for a copy.
    uint32_t scopes_entered;
};

// Empty when zeroed.
struct tp_chrome_calls {
    TP_ARRAY(struct tp_chrome_call) list;
    // From a thread and a time to a position in list, plus 1.
    struct tp_map copies;
};

// The call that began then, added if it is new. A copy and the wait for it are two events about one call. The
// address holds until list next grows.
struct tp_chrome_call *tp_chrome_call_at(struct tp_chrome_calls *calls, const struct tp_site *site,
                                         uint64_t start_ns);
// Call while their segment's entries live. calls is then empty.
void tp_chrome_write_calls(struct tp_chrome_file *file, struct tp_chrome_calls *calls);

#include "converters/knowledge/fixes.h"

#include "converters/knowledge/places.h"

static const struct tp_call *sampled_function(struct tp_names *names, const struct tp_call *path)
{
    if (!path || !path->line)
        return path;
    struct tp_call function = *path;
    function.line = 1;
    function.source = tp_names_text(names, "");
    function.source_digest = 0;
    return tp_names_call(names, function);
}

struct tp_key tp_cause_identity(struct tp_names *names, struct tp_key key)
{
    key.stack = tp_user_path(names, key.stack);
    key.other = tp_user_path(names, key.other);
    if (key.cause == TP_CAUSE_HOST_CODE && !key.inferred)
        key.stack = sampled_function(names, key.stack);
    if (key.cause == TP_CAUSE_WAIT || key.cause == TP_CAUSE_GIL)
        key.other = sampled_function(names, key.other);
    return key;
}

struct tp_key tp_by_fix(struct tp_names *names, const struct tp_row *row)
{
    const struct tp_key *key = &row->key;
    uint64_t kept = 0;
    switch ((enum tp_cause)key->cause) {
    case TP_CAUSE_HOST_CODE:
        kept = key->activity   ? TP_BY(activity)
               : key->inferred ? TP_BY(stack) | TP_BY(other) | TP_BY(inferred)
               : key->stack    ? TP_BY(stack)
                               : TP_BY(brief);
        break;
    case TP_CAUSE_WAIT:
        // One line may wait in several calls. Blocking launches are the same wait at every line.
        kept = TP_BY(stack) | TP_BY(inferred) | (key->stack ? 0 : TP_BY(detail));
        break;
    case TP_CAUSE_COPY:
    case TP_CAUSE_COMMUNICATION:
        kept = TP_BY(stack) | TP_BY(detail) | TP_BY(inferred);
        break;
    case TP_CAUSE_LOADING:
        kept = TP_BY(detail);
        break;
    case TP_CAUSE_GIL:
        kept = TP_BY(other) | TP_BY(detail);
        break;
    case TP_CAUSE_COMPUTE:
        kept = TP_BY(brief);
        break;
    case TP_CAUSE_UNKNOWN:
    case TP_CAUSE_LAUNCH_RATE:
    case TP_CAUSE_LAUNCH_LATENCY:
    case TP_CAUSE_ALLOCATOR:
    case TP_CAUSE_GARBAGE_COLLECTION:
    case TP_CAUSE_OWN:
        break;
    }
    return tp_cause_identity(names, tp_key_by(key, kept | TP_BY(cause)));
}

#include "converters/findings/cause_text.h"

#include "converters/findings/phrase.h"
#include "converters/knowledge/activities.h"
#include "converters/knowledge/naming.h"
#include "converters/util/units.h"

#define MOST_STEPS 0.9

const char *const tp_cause_titles[TP_CAUSES] = {
    "unknown",     "compute",        "communication",        "copies",    "host code",          "waits",
    "launch rate", "launch latency", "compiling or loading", "allocator", "garbage collection", "the GIL",
    "tpagent"};

// The words, and if there is a stack the preposition and that many of the user's frames.
static const char *placed(const char *words, const char *preposition, const struct tp_call *stack,
                          size_t frames)
{
    return stack ? tp_text("%s%s%s", words, preposition, tp_temporary(tp_place_text(stack, frames))) : words;
}

// Beside a second place, a framework's callers only make the sentence long.
static size_t frames_of(const struct tp_call *stack, const struct tp_call *second)
{
    return second && tp_is_in_framework(stack) ? 1 : 2;
}

static const char *code_text(const struct tp_key *key, const struct tp_call *stack,
                             const struct tp_call *second)
{
    return placed(key->activity ? key->activity : "host code", key->activity ? ", in " : " in ", stack,
                  frames_of(stack, second));
}

static const char *host_code_text(const struct tp_key *key)
{
    if (!key->inferred)
        return placed(code_text(key, key->stack, key->other), ", after the wait in ",
                      tp_user_call(key->other), 1);
    if (!key->stack || !key->other)
        return placed("host code", " before the launch in ", key->stack, 2);
    if (tp_user_call(key->stack) == tp_user_call(key->other))
        return placed("host code", " between two launches in ", key->stack, 2);
    return placed(placed("host code", " between the launches in ", key->other, 1), " and ", key->stack, 1);
}

static const char *wait_text(const struct tp_key *key)
{
    const char *wait = key->inferred ? "a wait for a copy to the host" : "a wait";
    wait = placed(key->detail ? tp_text("a wait in %s", key->detail) : wait,
                  key->inferred ? ", after the launch in " : ", in ", key->stack, key->other ? 1 : 2);
    if (key->other_is_launch)
        return placed(wait, ", then host code before the launch in ", key->other, 1);
    return key->other ? tp_concat(wait, ", then ", code_text(key, key->other, key->stack)) : wait;
}

const char *tp_cause_text(const struct tp_key *cause)
{
    // A launch that only marks where the time lies is not in the library's function.
    struct tp_key shown = *cause, *key = &shown;
    key->stack = key->inferred ? tp_user_call(key->stack) : key->stack;
    key->other = key->inferred || key->other_is_launch ? tp_user_call(key->other) : key->other;
    const char *detail = key->detail;
    size_t frames = key->other ? 1 : 2;
    switch ((enum tp_cause)key->cause) {
    case TP_CAUSE_HOST_CODE:
        return host_code_text(key);
    case TP_CAUSE_WAIT:
        return wait_text(key);
    case TP_CAUSE_COMPUTE:
        return placed("kernels", " launched in ", key->stack, frames);
    case TP_CAUSE_COMMUNICATION:
        return placed(detail ? detail : "communication", ", in ", key->stack, frames);
    case TP_CAUSE_COPY:
        return placed(detail ? detail : "copies", key->inferred ? ", before the launch in " : ", in ",
                      key->stack, frames);
    case TP_CAUSE_LAUNCH_RATE:
        return placed("the host launching more slowly than the GPU runs", ", in ", key->stack, frames);
    case TP_CAUSE_LAUNCH_LATENCY:
        return key->stack ? placed("launched work that has not started yet", ", from ", key->stack, frames)
                          : "gaps between queued kernels";
    case TP_CAUSE_LOADING:
        return placed(detail ? detail : "compiling or loading code", ", in ", key->stack, frames);
    case TP_CAUSE_ALLOCATOR:
        return placed(detail ? tp_text("the allocator calling %s", detail) : "the allocator", ", in ",
                      key->stack, frames);
    case TP_CAUSE_GARBAGE_COLLECTION:
        return placed("garbage collection", ", in ", key->stack, frames);
    case TP_CAUSE_GIL:
        return placed(tp_concat(placed("waiting for the GIL", ", held in ", key->other, 2),
                                key->other ? " by thread " : ", held by thread ", detail ? detail : ""),
                      ", wanted in ", key->stack, frames);
    case TP_CAUSE_OWN:
        return "tpagent's own cost, which the program does not have without it";
    case TP_CAUSE_UNKNOWN:
        break;
    }
    return placed("an unknown cause", ", in ", key->stack, frames);
}

const char *tp_cause_remedy(const struct tp_key *cause, const struct tp_process_summary *process)
{
    const char *guard = process ? tp_facts_get(process->settings, TP_FAILED_GUARD) : NULL;
    if (guard && cause->detail && strcmp(cause->detail, TP_TORCH_COMPILING) == 0)
        return tp_text("It recompiles as this guard fails: %s. %s", tp_quoted(guard),
                       tp_remedy_for(cause->detail));
    const char *remedy = tp_remedy_for(cause->activity ? cause->activity : cause->detail);
    // A wait, a copy or an allocation says what it is itself, and its stack what it was for.
    for (const struct tp_call *call = cause->stack; call && !remedy; call = call->caller) {
        const struct tp_library_activity *activity =
            tp_activity_at(TP_ACTIVITY_IN_PYTHON, call->file, call->function);
        remedy = activity ? activity->remedy : NULL;
    }
    return remedy;
}

const char *tp_cost_text(const struct tp_row *cost)
{
    const char *text = tp_cause_text(&cost->key);
    if (cost->sum.bytes >= 1)
        text = tp_text("%s of %s", tp_bytes_figure((uint64_t)fmin(cost->sum.bytes, 0x1p63)).text, text);
    return cost->key.inferred ? tp_text("%s (inferred)", text) : text;
}

const char *tp_some_steps_text(double share)
{
    return share < MOST_STEPS ? tp_text(", in %s of the steps", tp_share_figure(share, 1).text) : "";
}

#include "converters/findings/blame_text.h"

#include "common/text.h"
#include "converters/knowledge/naming.h"
#include "converters/util/buffer.h"

const char *const tp_cause_titles[TP_CAUSES] = {
    "unknown",     "compute",        "communication",        "copies",    "host code",          "waits",
    "launch rate", "launch latency", "compiling or loading", "allocator", "garbage collection", "the GIL"};

static void write_frame(struct tp_buffer *out, const struct tp_call *call)
{
    if (call->line) {
        tp_buffer_printf(out, "%s (%s:%u)", call->function, tp_base_name(call->file), call->line);
        return;
    }
    char *text = tp_call_text(call, false);
    tp_buffer_text(out, text);
    free(text);
}

// Writes nothing without a stack.
static void write_place(struct tp_buffer *out, const char *before, const struct tp_call *stack, size_t frames)
{
    const struct tp_call *own = tp_user_call(stack);
    for (const struct tp_call *call = own; call && frames; call = call->caller) {
        if (call != own && !tp_is_user_call(call))
            continue;
        tp_buffer_text(out, call == own ? before : ", from ");
        write_frame(out, call);
        frames--;
    }
}

char *tp_place_text(const struct tp_call *stack, size_t frames)
{
    struct tp_buffer text = {0};
    write_place(&text, "", stack, frames);
    return tp_buffer_take(&text);
}

static void write_cause(struct tp_buffer *out, const struct tp_blame *blame, const char *with_detail,
                        const char *without)
{
    tp_buffer_text(out, blame->detail ? with_detail : without);
    tp_buffer_text(out, blame->detail ? blame->detail : "");
}

static void write_host_code(struct tp_buffer *out, const struct tp_blame *blame)
{
    tp_buffer_text(out, "host code");
    if (!blame->inferred) {
        write_place(out, " in ", blame->stack, 2);
        write_place(out, ", after the wait in ", blame->other, 1);
    } else if (blame->stack && blame->other && tp_user_call(blame->stack) == tp_user_call(blame->other)) {
        write_place(out, " between two launches in ", blame->stack, 2);
    } else if (blame->stack && blame->other) {
        write_place(out, " between the launches in ", blame->other, 1);
        write_place(out, " and ", blame->stack, 1);
    } else {
        write_place(out, " before the launch in ", blame->stack, 2);
    }
}

static void write_wait(struct tp_buffer *out, const struct tp_blame *blame)
{
    write_cause(out, blame, "a wait in ", blame->inferred ? "a wait for a copy to the host" : "a wait");
    write_place(out, blame->inferred ? ", after the launch in " : ", in ", blame->stack,
                blame->other ? 1 : 2);
    if (blame->other_is_launch)
        write_place(out, ", then host code before the launch in ", blame->other, 1);
    else
        write_place(out, ", then host code in ", blame->other, 2);
}

char *tp_blame_text(const struct tp_blame *blame)
{
    struct tp_buffer out = {0};
    const char *before = ", in ";
    switch (blame->cause) {
    case TPAGENT__CAUSE__CAUSE_HOST_CODE:
        write_host_code(&out, blame);
        return tp_buffer_take(&out);
    case TPAGENT__CAUSE__CAUSE_WAIT:
        write_wait(&out, blame);
        return tp_buffer_take(&out);
    case TPAGENT__CAUSE__CAUSE_COMPUTE:
        tp_buffer_text(&out, "kernels");
        before = " launched in ";
        break;
    case TPAGENT__CAUSE__CAUSE_COMMUNICATION:
        write_cause(&out, blame, "", "communication");
        break;
    case TPAGENT__CAUSE__CAUSE_COPY:
        write_cause(&out, blame, "", "copies");
        before = blame->inferred ? ", before the launch in " : before;
        break;
    case TPAGENT__CAUSE__CAUSE_LAUNCH_RATE:
        tp_buffer_text(&out, "the host launching more slowly than the GPU runs");
        break;
    case TPAGENT__CAUSE__CAUSE_LAUNCH_LATENCY:
        tp_buffer_text(&out, blame->stack ? "launched work that has not started yet"
                                          : "gaps between queued kernels");
        before = ", from ";
        break;
    case TPAGENT__CAUSE__CAUSE_LOADING:
        write_cause(&out, blame, "", "compiling or loading code");
        break;
    case TPAGENT__CAUSE__CAUSE_ALLOCATOR:
        write_cause(&out, blame, "the allocator calling ", "the allocator");
        break;
    case TPAGENT__CAUSE__CAUSE_GARBAGE_COLLECTION:
        tp_buffer_text(&out, "garbage collection");
        break;
    case TPAGENT__CAUSE__CAUSE_GIL:
        tp_buffer_text(&out, "waiting for the GIL");
        write_place(&out, ", held in ", blame->other, 2);
        before = ", wanted in ";
        break;
    case TPAGENT__CAUSE__CAUSE_UNKNOWN:
    case _TPAGENT__CAUSE_IS_INT_SIZE:
        tp_buffer_text(&out, "an unknown cause");
        break;
    }
    write_place(&out, before, blame->stack, blame->other ? 1 : 2);
    return tp_buffer_take(&out);
}

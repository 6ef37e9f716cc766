#include "converters/findings/cause_text.h"

#include "common/text.h"
#include "converters/knowledge/naming.h"
#include "converters/util/buffer.h"

const char *const tp_cause_titles[TP_CAUSES] = {
    "unknown",     "compute",        "communication",        "copies",    "host code",          "waits",
    "launch rate", "launch latency", "compiling or loading", "allocator", "garbage collection", "the GIL"};

static void write_cause(struct tp_buffer *out, const struct tp_key *blame, const char *with_detail,
                        const char *without)
{
    tp_buffer_text(out, blame->detail ? with_detail : without);
    tp_buffer_text(out, blame->detail ? blame->detail : "");
}

static void write_host_code(struct tp_buffer *out, const struct tp_key *blame)
{
    tp_buffer_text(out, "host code");
    if (!blame->inferred) {
        tp_write_place(out, " in ", blame->stack, 2);
        tp_write_place(out, ", after the wait in ", blame->other, 1);
    } else if (blame->stack && blame->other && tp_user_call(blame->stack) == tp_user_call(blame->other)) {
        tp_write_place(out, " between two launches in ", blame->stack, 2);
    } else if (blame->stack && blame->other) {
        tp_write_place(out, " between the launches in ", blame->other, 1);
        tp_write_place(out, " and ", blame->stack, 1);
    } else {
        tp_write_place(out, " before the launch in ", blame->stack, 2);
    }
}

static void write_wait(struct tp_buffer *out, const struct tp_key *blame)
{
    write_cause(out, blame, "a wait in ", blame->inferred ? "a wait for a copy to the host" : "a wait");
    tp_write_place(out, blame->inferred ? ", after the launch in " : ", in ", blame->stack,
                   blame->other ? 1 : 2);
    if (blame->other_is_launch)
        tp_write_place(out, ", then host code before the launch in ", blame->other, 1);
    else
        tp_write_place(out, ", then host code in ", blame->other, 2);
}

char *tp_cause_text(const struct tp_key *blame)
{
    struct tp_buffer out = {0};
    const char *before = ", in ";
    switch (blame->cause) {
    case TP_CAUSE_HOST_CODE:
        write_host_code(&out, blame);
        return tp_buffer_take(&out);
    case TP_CAUSE_WAIT:
        write_wait(&out, blame);
        return tp_buffer_take(&out);
    case TP_CAUSE_COMPUTE:
        tp_buffer_text(&out, "kernels");
        before = " launched in ";
        break;
    case TP_CAUSE_COMMUNICATION:
        write_cause(&out, blame, "", "communication");
        break;
    case TP_CAUSE_COPY:
        write_cause(&out, blame, "", "copies");
        before = blame->inferred ? ", before the launch in " : before;
        break;
    case TP_CAUSE_LAUNCH_RATE:
        tp_buffer_text(&out, "the host launching more slowly than the GPU runs");
        break;
    case TP_CAUSE_LAUNCH_LATENCY:
        tp_buffer_text(&out, blame->stack ? "launched work that has not started yet"
                                          : "gaps between queued kernels");
        before = ", from ";
        break;
    case TP_CAUSE_LOADING:
        write_cause(&out, blame, "", "compiling or loading code");
        break;
    case TP_CAUSE_ALLOCATOR:
        write_cause(&out, blame, "the allocator calling ", "the allocator");
        break;
    case TP_CAUSE_GARBAGE_COLLECTION:
        tp_buffer_text(&out, "garbage collection");
        break;
    case TP_CAUSE_GIL:
        tp_buffer_text(&out, "waiting for the GIL");
        tp_write_place(&out, ", held in ", blame->other, 2);
        before = ", wanted in ";
        break;
    case TP_CAUSE_UNKNOWN:
    case _TPAGENT__CAUSE_IS_INT_SIZE:
        tp_buffer_text(&out, "an unknown cause");
        break;
    }
    tp_write_place(&out, before, blame->stack, blame->other ? 1 : 2);
    return tp_buffer_take(&out);
}

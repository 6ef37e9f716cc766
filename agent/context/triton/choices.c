#include "agent/context/triton/choices.h"

#include "agent/context/triton/bridge.h"
#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"

enum {
    // The launcher's and the JIT's frames, and room for some decorators between those and the autotuner.
    SEARCHED_FRAMES = 8,
};

// find_autotuner returns this.
struct layout {
    // Of Autotuner.run, or 0.
    uint64_t code;
    // Both are bound only in a call that has made a choice.
    uint32_t locals[2];
};

struct autotuner {
    bool was_sought;
    struct layout layout;
};

TP_THREAD_PART(autotuner_of, struct autotuner, NULL)

__attribute__((noinline)) static void seek(struct autotuner *autotuner, const tp_py_frame *innermost)
{
    if (!tp_triton_is_launcher(innermost))
        return;
    autotuner->was_sought = true;
    struct tp_bytes reply = {0};
    if (tp_triton_find_autotuner(&reply) && reply.size == sizeof autotuner->layout)
        memcpy(&autotuner->layout, reply.data, reply.size);
    else
        tp_log(TP_LOG_INFO, "this Triton's autotuner is not known: its own timings are not recorded");
    tp_bytes_free(&reply);
}

static bool follows_a_choice(const struct layout *layout, const tp_py_frame *frame)
{
    for (unsigned i = 0; frame && i < SEARCHED_FRAMES; i++, frame = tp_python_caller(frame))
        if ((uintptr_t)tp_py_frame_code(frame) == layout->code)
            return tp_python_local(frame, layout->locals[0]) && tp_python_local(frame, layout->locals[1]);
    return false;
}

static bool send(const char *json, uint32_t thread, uint64_t launch_ns)
{
    Tpagent__LaunchInputs inputs = TPAGENT__LAUNCH_INPUTS__INIT;
    inputs.launch_ns = launch_ns;
    inputs.thread = thread;
    inputs.autotune_json = (char *)json;
    struct tp_bytes packed = {0};
    uint8_t *space = tp_bytes_extend(&packed, tpagent__launch_inputs__get_packed_size(&inputs));
    bool is_sent =
        space && tp_send(TP_MESSAGE_LAUNCH_INPUTS, 0, space, tpagent__launch_inputs__pack(&inputs, space));
    tp_bytes_free(&packed);
    return is_sent;
}

__attribute__((noinline)) static void record_choice(uint32_t thread, uint64_t launch_ns)
{
    struct tp_bytes json = {0};
    if (!tp_triton_describe_choice(&json) || !json.size)
        tp_warn_once("cannot read the autotuner's timings from this version of Triton");
    else if (*json.data && !send((const char *)json.data, thread, launch_ns))
        tp_add_relaxed(&tp_lost.contexts, 1);
    tp_bytes_free(&json);
}

void tp_note_autotuner_choice(struct tp_thread *thread, const tp_py_frame *innermost, uint64_t launch_ns)
{
    struct autotuner *autotuner = autotuner_of(thread);
    if (!autotuner->was_sought)
        seek(autotuner, innermost);
    if (follows_a_choice(&autotuner->layout, innermost) && tp_triton_is_launcher(innermost))
        record_choice(thread->id, launch_ns);
}

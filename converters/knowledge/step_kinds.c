#include "converters/knowledge/step_kinds.h"

#include "converters/knowledge/frames.h"
#include "proto/trace.pb-c.h"

bool tp_is_serving_kind(const char *name)
{
    return strcmp(name, TP_KIND_PREFILL) == 0 || strcmp(name, TP_KIND_DECODE) == 0 ||
           strcmp(name, TP_KIND_MIXED) == 0;
}

bool tp_kinds_share_a_loop(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || (tp_is_serving_kind(a) && tp_is_serving_kind(b));
}

bool tp_kind_leads(const char *a, double a_ns, const char *b, double b_ns)
{
    bool a_trains = strcmp(a, TP_KIND_TRAIN) == 0, b_trains = strcmp(b, TP_KIND_TRAIN) == 0;
    return a_trains != b_trains ? a_trains : a_ns > b_ns;
}

enum tp_part tp_part_of_kind(const char *name)
{
    if (tp_frame_sign(TP_FRAME_EVALUATION, "", name))
        return TP_PART_EVALUATION;
    return strstr(name, "checkpoint") || strstr(name, "save") ? TP_PART_CHECKPOINT : TP_PART_STEPS;
}

const char *tp_framework_name(uint64_t marker)
{
    static const char *const names[] = {[TPAGENT__STEP_MARKER__STEP_MARKER_VLLM] = "vLLM",
                                        [TPAGENT__STEP_MARKER__STEP_MARKER_SGLANG] = "SGLang",
                                        [TPAGENT__STEP_MARKER__STEP_MARKER_TENSORRT_LLM] = "TensorRT-LLM"};
    return marker < TP_COUNT(names) && names[marker] ? names[marker] : "a server";
}

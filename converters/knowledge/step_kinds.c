#include "converters/knowledge/step_kinds.h"

#include "proto/trace.pb-c.h"

bool tp_is_serving_kind(const char *name)
{
    return strcmp(name, TP_KIND_PREFILL) == 0 || strcmp(name, TP_KIND_DECODE) == 0 ||
           strcmp(name, TP_KIND_MIXED) == 0;
}

const char *tp_framework_name(uint64_t marker)
{
    static const char *const names[] = {[TPAGENT__STEP_MARKER__STEP_MARKER_VLLM] = "vLLM",
                                        [TPAGENT__STEP_MARKER__STEP_MARKER_SGLANG] = "SGLang",
                                        [TPAGENT__STEP_MARKER__STEP_MARKER_TENSORRT_LLM] = "TensorRT-LLM"};
    return marker < TP_COUNT(names) && names[marker] ? names[marker] : "a server";
}

// Read in the sources of vLLM 0.26, SGLang 1.0 and TensorRT-LLM 1. A function or field that is not there
// gives no mark or no size.
#include "agent/context/steps/servers.h"

#include "agent/context/python/objects.h"

#define SIZE_OF(object, name) size_of(TP_PY_FIELD(object, name))
#define COUNT_IN(object, name) count_in(TP_PY_FIELD(object, name))
// For an enum's member.
#define NAME_IN(object, name) name_in(TP_PY_FIELD(object, name))

// These three release the field.
static int64_t size_of(PyObject *field)
{
    TP_PY_OWNED PyObject *owned = field;
    return tp_py_size(owned);
}

static int64_t count_in(PyObject *field)
{
    TP_PY_OWNED PyObject *owned = field;
    return tp_py_count(owned);
}

static PyObject *name_in(PyObject *field)
{
    TP_PY_OWNED PyObject *owned = field;
    return TP_PY_FIELD(owned, "_name_");
}

static bool is_text(PyObject *object, const char *text)
{
    const char *own = tp_py_utf8(object);
    return own && strcmp(own, text) == 0;
}

static const char *kind_of(int64_t prefilling, int64_t requests)
{
    if (prefilling < 0 || requests <= 0)
        return NULL;
    return !prefilling ? "decode" : prefilling >= requests ? "prefill" : "mixed";
}

// Python has one zero, so a batch of any size costs little.
static int64_t zeros_in(PyObject *list)
{
    if (!tp_py_is_instance(list, tp_py.PyList_Type))
        return -1;
    TP_PY_OWNED PyObject *zero = tp_py.PyLong_FromLong(0);
    size_t count;
    PyObject *const *items = tp_py_list_items(list, &count);
    int64_t zeros = 0;
    for (size_t i = 0; i < count; i++)
        zeros += items[i] == zero;
    return zeros;
}

// As vLLM counts them: those that have no output yet.
static int64_t vllm_prefilling(PyObject *output, const struct tp_batch_facts *batch)
{
    TP_PY_OWNED PyObject *known = TP_PY_FIELD(output, "scheduled_cached_reqs");
    TP_PY_OWNED PyObject *output_lengths = TP_PY_FIELD(known, "num_output_tokens");
    int64_t arrived = SIZE_OF(output, "scheduled_new_reqs"), chunked = zeros_in(output_lengths);
    if (arrived < 0 || chunked < 0)
        return -1;
    // A request that was preempted computes its output again.
    bool recomputes = batch->tokens > batch->requests && !arrived && !chunked &&
                      SIZE_OF(output, "scheduled_spec_decode_tokens") == 0;
    return arrived + chunked + recomputes;
}

static struct tp_batch_facts read_vllm_batch(const struct tp_py_call *call)
{
    PyObject *output = tp_py_argument(call, 1, "scheduler_output");
    // Ray's executor passes it as the first of several.
    if (output && tp_py_type(output) == tp_py.PyTuple_Type && tp_py_length(output))
        output = (PyObject *)tp_py_tuple_item(output, 0);
    struct tp_batch_facts batch = {.requests = SIZE_OF(output, "num_scheduled_tokens"),
                                   .tokens = COUNT_IN(output, "total_num_scheduled_tokens")};
    batch.is_empty = !batch.tokens || !batch.requests;
    batch.kind = kind_of(vllm_prefilling(output, &batch), batch.requests);
    return batch;
}

static struct tp_batch_facts read_vllm_v1_padding(const struct tp_py_call *call)
{
    return (struct tp_batch_facts){.padded_tokens = tp_py_count(tp_py_argument(call, 2, "num_input_tokens"))};
}

static struct tp_batch_facts read_vllm_v2_padding(const struct tp_py_call *call)
{
    return (struct tp_batch_facts){.padded_tokens =
                                       COUNT_IN(tp_py_argument(call, 2, "batch_desc"), "num_tokens")};
}

static struct tp_batch_facts read_sglang_batch(const struct tp_py_call *call)
{
    PyObject *given = tp_py_argument(call, 1, "batch");
    TP_PY_OWNED PyObject *mode = NAME_IN(given, "forward_mode");
    struct tp_batch_facts batch = {.is_empty = is_text(mode, "IDLE"), .requests = SIZE_OF(given, "reqs")};
    if (is_text(mode, "DECODE")) {
        TP_PY_OWNED PyObject *speculation = NAME_IN(given, "spec_algorithm");
        batch.kind = "decode";
        batch.tokens = is_text(speculation, "NONE") ? batch.requests : 0;
    } else if (is_text(mode, "EXTEND") || is_text(mode, "MIXED")) {
        batch.kind = is_text(mode, "MIXED") ? "mixed" : "prefill";
        batch.tokens = COUNT_IN(given, "extend_num_tokens");
    }
    return batch;
}

static struct tp_batch_facts read_sglang_padding(const struct tp_py_call *call)
{
    return (struct tp_batch_facts){.padded_tokens =
                                       tp_py_count(tp_py_argument(call, SIZE_MAX, "padded_num_tokens"))};
}

static int64_t tensorrt_prompt_tokens(PyObject *requests)
{
    int64_t tokens = 0;
    // Reading a field may run Python code, so the list is looked at anew each time.
    for (size_t i = 0, count; tp_py_list_items(requests, &count) && i < count; i++) {
        TP_PY_OWNED PyObject *request = tp_py_list_items(requests, &count)[i];
        tp_py.Py_IncRef(request);
        int64_t chunk = COUNT_IN(request, "context_chunk_size");
        if (chunk < 0)
            return -1;
        tokens += chunk;
    }
    return tp_py_is_instance(requests, tp_py.PyList_Type) ? tokens : -1;
}

static struct tp_batch_facts read_tensorrt_batch(const struct tp_py_call *call)
{
    PyObject *scheduled = tp_py_argument(call, 1, "scheduled_requests");
    TP_PY_OWNED PyObject *prompts = TP_PY_FIELD(scheduled, "context_requests");
    TP_PY_OWNED PyObject *engine = TP_PY_FIELD(tp_py_argument(call, 0, "self"), "model_engine");
    int64_t prefilling = tp_py_size(prompts), decoding = SIZE_OF(scheduled, "generation_requests");
    if (prefilling < 0 || decoding < 0)
        return (struct tp_batch_facts){0};
    int64_t requests = prefilling + decoding, prompt_tokens = tensorrt_prompt_tokens(prompts);
    bool has_drafts = decoding && COUNT_IN(engine, "is_spec_decode") != 0;
    return (struct tp_batch_facts){!requests, kind_of(prefilling, requests), requests,
                                   .tokens = prompt_tokens < 0 || has_drafts ? 0 : prompt_tokens + decoding};
}

static struct tp_batch_facts read_tensorrt_backlog(const struct tp_py_call *call)
{
    return (struct tp_batch_facts){.is_empty =
                                       SIZE_OF(tp_py_argument(call, 0, "self"), "active_requests") == 0};
}

static struct tp_batch_facts read_empty(const struct tp_py_call *call)
{
    (void)call;
    return (struct tp_batch_facts){.is_empty = true};
}

#define VLLM(name) TPAGENT__STEP_MARKER__STEP_MARKER_VLLM, "vllm." name
#define SGLANG(name) TPAGENT__STEP_MARKER__STEP_MARKER_SGLANG, "sglang.srt." name
#define TENSORRT(name)                                                                                       \
    TPAGENT__STEP_MARKER__STEP_MARKER_TENSORRT_LLM,                                                          \
        "tensorrt_llm._torch.pyexecutor.py_executor:PyExecutor." name

const struct tp_server_function tp_server_functions[] = {
    // Its engine follows the last batch with an empty one, unless it runs inside the caller's process.
    {VLLM("v1.worker.gpu_worker:Worker.execute_model"), TP_RUNS_BATCH, read_vllm_batch},
    {VLLM("v1.executor.ray_utils:RayWorkerWrapper.execute_model_ray"), TP_RUNS_BATCH, read_vllm_batch},
    {VLLM("v1.worker.gpu_model_runner:GPUModelRunner._preprocess"), TP_TELLS_PADDING, read_vllm_v1_padding},
    {VLLM("v1.worker.gpu.model_runner:GPUModelRunner.prepare_inputs"), TP_TELLS_PADDING,
     read_vllm_v2_padding},
    {VLLM("entrypoints.llm:LLM._run_engine"), TP_ENDS_WORK, read_empty},

    {SGLANG("managers.scheduler:Scheduler.run_batch"), TP_RUNS_BATCH, read_sglang_batch},
    {SGLANG("model_executor.cuda_graph_buffer_registry:CudaGraphBufferRegistry.fill_from"), TP_TELLS_PADDING,
     read_sglang_padding},
    {SGLANG("managers.scheduler:Scheduler.on_idle"), TP_MAY_WAIT, read_empty},
    {SGLANG("managers.scheduler:Scheduler.self_check_during_idle"), TP_MAY_WAIT, read_empty},

    {TENSORRT("_forward_step"), TP_RUNS_BATCH, read_tensorrt_batch},
    {TENSORRT("_fetch_and_activate_new_requests"), TP_MAY_WAIT, read_tensorrt_backlog},
    {TENSORRT("_fetch_new_requests"), TP_MAY_WAIT, read_tensorrt_backlog},
};

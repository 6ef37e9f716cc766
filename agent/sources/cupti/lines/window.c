#include "agent/sources/cupti/lines/window.h"

#include "agent/core/channel/queue.h"
#include "agent/core/log.h"
#include "agent/sources/cupti/lines/cubins.h"

#include <cupti_pcsampling.h>
#include <stdlib.h>

#define REASON_PREFIX "smsp__pcsamp_warps_issue_stalled_"

enum {
    // 2^17 cycles: 15,000 samples a second from each SM.
    PERIOD_EXPONENT = 17,
    HARDWARE_BUFFER_MB = 32,
    // How often CUPTI's threads empty the hardware's buffer. Disabling waits for them.
    DECODER_SLEEP_MS = 10,
    MAX_LISTED_REASONS = 128,
    MAX_REASONS = 32,
    INSTRUCTIONS_PER_READ = 2048,
    MAX_ROWS = INSTRUCTIONS_PER_READ * MAX_REASONS,
    MAX_READS = 1024,
};

struct buffer {
    CUpti_PCSamplingData data;
    CUpti_PCSamplingPCData instructions[INSTRUCTIONS_PER_READ];
    CUpti_PCSamplingStallReason stalls[INSTRUCTIONS_PER_READ][MAX_LISTED_REASONS];
};

struct tp_line_window {
    CUcontext context;
    Tpagent__LineWindow message;
    char listed_names[MAX_LISTED_REASONS][CUPTI_STALL_REASON_STRING_SIZE];
    uint32_t reason_indexes[MAX_REASONS];
    char *reason_names[MAX_REASONS];
    // CUPTI fills the first by itself, and moves its content into the second when asked.
    struct buffer held;
    struct buffer taken;
};

// What a message points to.
struct rows {
    uint32_t offsets[MAX_ROWS], reasons[MAX_ROWS], samples[MAX_ROWS];
    size_t count;
    Tpagent__SampledFunction functions[INSTRUCTIONS_PER_READ], *pointers[INSTRUCTIONS_PER_READ];
};

// Every parameter struct of the interface starts with its size, a null and the context.
#define SAMPLING(window, verb, Type, ...)                                                                    \
    TP_OPTIONAL_CUPTI(cuptiPCSampling##verb,                                                                 \
                      &(CUpti_PCSampling##Type##Params){.size = CUpti_PCSampling##Type##ParamsSize,          \
                                                        .ctx = (window)->context,                            \
                                                        __VA_ARGS__})
#define ATTRIBUTE(name, ...)                                                                                 \
    {                                                                                                        \
        .attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##name, .attributeData __VA_ARGS__        \
    }

static void prepare(struct buffer *buffer, size_t reason_count)
{
    buffer->data = (CUpti_PCSamplingData){
        .size = sizeof buffer->data, .collectNumPcs = INSTRUCTIONS_PER_READ, .pPcData = buffer->instructions};
    // Packed, so that the pages which CUPTI never fills are never touched.
    for (size_t i = 0; i < INSTRUCTIONS_PER_READ; i++)
        buffer->instructions[i] = (CUpti_PCSamplingPCData){
            .size = sizeof buffer->instructions[i], .stallReason = buffer->stalls[0] + i * reason_count};
}

// CUPTI also lists totals, and each reason again for the cycles in which no warp could issue.
static CUptiResult choose_reasons(struct tp_line_window *window)
{
    size_t count = 0;
    uint32_t indexes[MAX_LISTED_REASONS];
    char *names[MAX_LISTED_REASONS];
    CUptiResult result = SAMPLING(window, GetNumStallReasons, GetNumStallReasons, .numStallReasons = &count);
    count = tp_min(count, MAX_LISTED_REASONS);
    for (size_t i = 0; i < count; i++)
        names[i] = window->listed_names[i];
    if (result == CUPTI_SUCCESS)
        result = SAMPLING(window, GetStallReasons, GetStallReasons, .numStallReasons = count,
                          .stallReasonIndex = indexes, .stallReasons = names);
    size_t *kept = &window->message.n_reasons;
    for (size_t i = 0; result == CUPTI_SUCCESS && i < count && *kept < MAX_REASONS; i++) {
        if (!tp_starts_with(names[i], REASON_PREFIX) || tp_ends_with(names[i], "_not_issued"))
            continue;
        window->reason_indexes[*kept] = indexes[i];
        window->reason_names[(*kept)++] = names[i] + strlen(REASON_PREFIX);
    }
    prepare(&window->held, count);
    prepare(&window->taken, count);
    return result;
}

// Sampling runs from enabling to disabling. CUPTI's own start and stop have hung beside kernel records.
static CUptiResult configure(struct tp_line_window *window)
{
    CUpti_PCSamplingConfigurationInfo attributes[] = {
        ATTRIBUTE(SAMPLING_PERIOD, .samplingPeriodData = {PERIOD_EXPONENT}),
        ATTRIBUTE(STALL_REASON, .stallReasonData = {window->message.n_reasons, window->reason_indexes}),
        ATTRIBUTE(COLLECTION_MODE, .collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS}),
        ATTRIBUTE(HARDWARE_BUFFER_SIZE, .hardwareBufferSizeData = {(size_t)HARDWARE_BUFFER_MB << 20}),
        ATTRIBUTE(WORKER_THREAD_PERIODIC_SLEEP_SPAN, .workerThreadPeriodicSleepSpanData = {DECODER_SLEEP_MS}),
        ATTRIBUTE(SAMPLING_DATA_BUFFER, .samplingDataBufferData = {&window->held.data}),
    };
    return SAMPLING(window, SetConfigurationAttribute, ConfigurationInfo,
                    .numAttributes = TP_COUNT(attributes), .pPCSamplingConfigurationInfo = attributes);
}

struct tp_line_window *tp_line_window_open(CUcontext context, uint32_t device, CUptiResult *result)
{
    struct tp_line_window *window = calloc(1, sizeof *window);
    *result = CUPTI_ERROR_OUT_OF_MEMORY;
    if (!window)
        return NULL;
    window->context = context;
    tpagent__line_window__init(&window->message);
    window->message.device = device;
    window->message.period_cycles = 1U << PERIOD_EXPONENT;
    window->message.reasons = window->reason_names;
    *result = SAMPLING(window, Enable, Enable);
    bool is_enabled = *result == CUPTI_SUCCESS;
    if (*result == CUPTI_SUCCESS)
        *result = choose_reasons(window);
    if (*result == CUPTI_SUCCESS)
        *result = configure(window);
    window->message.start_ns = tp_now();
    if (*result == CUPTI_SUCCESS)
        return window;
    if (is_enabled)
        SAMPLING(window, Disable, Disable);
    free(window);
    return NULL;
}

static int by_function(const void *left, const void *right)
{
    const CUpti_PCSamplingPCData *a = *(CUpti_PCSamplingPCData *const *)left;
    const CUpti_PCSamplingPCData *b = *(CUpti_PCSamplingPCData *const *)right;
    if (a->cubinCrc != b->cubinCrc)
        return a->cubinCrc < b->cubinCrc ? -1 : 1;
    return (a->functionIndex > b->functionIndex) - (a->functionIndex < b->functionIndex);
}

static void add_function(Tpagent__LineWindow *message, struct rows *rows, const CUpti_PCSamplingPCData *first)
{
    size_t at = message->n_functions++;
    Tpagent__SampledFunction *function = rows->pointers[at] = &rows->functions[at];
    tpagent__sampled_function__init(function);
    // The name is shared with later records and with kernel records, so it is never freed.
    function->name = first->functionName ? first->functionName : "";
    const struct tp_sampled_cubin *cubin = tp_sampled_cubin(first->cubinCrc);
    function->cubin = (char *)cubin->hash;
    function->cubin_size = cubin->stored_size;
    function->offset = rows->offsets + rows->count;
    function->reason = rows->reasons + rows->count;
    function->samples = rows->samples + rows->count;
}

static void add_rows(const struct tp_line_window *window, Tpagent__SampledFunction *function,
                     struct rows *rows, const CUpti_PCSamplingPCData *instruction)
{
    for (size_t i = 0; i < instruction->stallReasonCount && rows->count < MAX_ROWS; i++) {
        CUpti_PCSamplingStallReason stall = instruction->stallReason[i];
        uint32_t reason = 0;
        while (reason < window->message.n_reasons &&
               window->reason_indexes[reason] != stall.pcSamplingStallReasonIndex)
            reason++;
        if (reason == window->message.n_reasons || !stall.samples)
            continue;
        rows->offsets[rows->count] = (uint32_t)instruction->pcOffset;
        rows->reasons[rows->count] = reason;
        rows->samples[rows->count++] = stall.samples;
        function->n_offset = function->n_reason = ++function->n_samples;
    }
}

static void send_samples(const struct tp_line_window *window, CUpti_PCSamplingData *data)
{
    size_t count = tp_min(data->totalNumPcs, INSTRUCTIONS_PER_READ);
    struct rows *rows = malloc(sizeof *rows);
    if (!rows)
        return;
    rows->count = 0;
    const CUpti_PCSamplingPCData *sorted[INSTRUCTIONS_PER_READ];
    for (size_t i = 0; i < count; i++)
        sorted[i] = &data->pPcData[i];
    qsort((void *)sorted, count, sizeof(void *), by_function);

    Tpagent__LineWindow message = window->message;
    message.end_ns = message.end_ns ? message.end_ns : tp_now();
    message.dropped = data->droppedSamples;
    message.unnamed = data->nonUsrKernelsTotalSamples;
    message.functions = rows->pointers;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || by_function(&sorted[i - 1], &sorted[i]))
            add_function(&message, rows, sorted[i]);
        add_rows(window, rows->pointers[message.n_functions - 1], rows, sorted[i]);
    }
    size_t size = tpagent__line_window__get_packed_size(&message);
    uint8_t *packed = malloc(size);
    if (!packed || !tp_send(TP_MESSAGE_LINE_WINDOW, 0, packed, tpagent__line_window__pack(&message, packed)))
        tp_warn_once("the writer cannot keep up: some samples of kernels' lines are lost");
    free(packed);
    free(rows);
}

void tp_line_window_read(struct tp_line_window *window)
{
    CUpti_PCSamplingData *data = &window->taken.data;
    for (unsigned reads = 0; reads < MAX_READS; reads++) {
        data->totalNumPcs = data->remainingNumPcs = 0;
        data->totalSamples = data->droppedSamples = data->nonUsrKernelsTotalSamples = 0;
        CUptiResult result = SAMPLING(window, GetData, GetData, .pcSamplingData = data);
        if (result != CUPTI_SUCCESS) {
            tp_warn_once("some samples of kernels' lines are lost (%s)", tp_cupti_result_name(result));
            return;
        }
        if (data->totalNumPcs || data->totalSamples)
            send_samples(window, data);
        if (!data->totalNumPcs && !data->remainingNumPcs)
            return;
    }
}

void tp_line_window_close(struct tp_line_window *window)
{
    window->message.end_ns = tp_now();
    tp_line_window_read(window);
    CUptiResult result = SAMPLING(window, Disable, Disable);
    // Disabling leaves the last samples here. Even an empty message tells the window's end.
    if (!window->held.data.totalNumPcs)
        window->held.data.droppedSamples = window->held.data.nonUsrKernelsTotalSamples = 0;
    send_samples(window, &window->held.data);
    // Unless it was disabled, CUPTI may go on writing to its buffer.
    if (result == CUPTI_SUCCESS)
        free(window);
}

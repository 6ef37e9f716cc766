// Program-counter sampling. Each kernel that starts meanwhile gives one sample at each of its first 16
// instructions, in the cubin that was loaded last. The second instruction also waits for memory 84 times.
#include "tests/fake/cupti/parts.h"

#include <cupti_pcsampling.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#define REASON(name) "smsp__pcsamp_warps_issue_stalled_" name

enum {
    MAX_KERNELS = 64,
    INSTRUCTIONS = 16,
    FIRST_INDEX = 40,
};

static const char *const reasons[] = {"smsp__pcsamp_sample_count", REASON("selected"),
                                      REASON("long_scoreboard"), REASON("long_scoreboard_not_issued")};

static struct {
    pthread_mutex_t lock;
    uint64_t last_cubin;
    struct sampled {
        const char *name;
        uint64_t cubin;
        uint32_t runs;
    } kernels[MAX_KERNELS];
    size_t count;
} sampling = {.lock = PTHREAD_MUTEX_INITIALIZER};

void sampling_record(const struct fake_work *work)
{
    if (!fake_load(FAKE_sampling) || !work->name)
        return;
    pthread_mutex_lock(&sampling.lock);
    size_t at = 0;
    while (at < sampling.count && strcmp(sampling.kernels[at].name, work->name) != 0)
        at++;
    if (at == sampling.count && at < MAX_KERNELS)
        sampling.kernels[sampling.count++] = (struct sampled){work->name, sampling.last_cubin};
    if (at < sampling.count)
        sampling.kernels[at].runs++;
    pthread_mutex_unlock(&sampling.lock);
}

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams *parameters)
{
    pthread_mutex_lock(&sampling.lock);
    parameters->cubinCrc = ++sampling.last_cubin;
    pthread_mutex_unlock(&sampling.lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *parameters)
{
    if (fake_load(FAKE_sampling_refusal))
        return (CUptiResult)fake_load(FAKE_sampling_refusal);
    if (fake_add(FAKE_sampling, 1))
        fake_misuse("sampling was enabled twice");
    fake_add(FAKE_sampling_starts, 1);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *parameters)
{
    if (!fake_add(FAKE_sampling, -1))
        fake_misuse("sampling was disabled twice");
    fake_add(FAKE_sampling_stops, 1);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *parameters)
{
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *parameters)
{
    *parameters->numStallReasons = sizeof reasons / sizeof *reasons;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *parameters)
{
    for (uint32_t i = 0; i < parameters->numStallReasons; i++) {
        parameters->stallReasonIndex[i] = FIRST_INDEX + i;
        snprintf(parameters->stallReasons[i], CUPTI_STALL_REASON_STRING_SIZE, "%s", reasons[i]);
    }
    return CUPTI_SUCCESS;
}

// One kernel a call.
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *parameters)
{
    CUpti_PCSamplingData *data = parameters->pcSamplingData;
    pthread_mutex_lock(&sampling.lock);
    struct sampled kernel = sampling.count ? sampling.kernels[--sampling.count] : (struct sampled){0};
    data->remainingNumPcs = sampling.count * INSTRUCTIONS;
    pthread_mutex_unlock(&sampling.lock);
    data->totalNumPcs = kernel.name ? INSTRUCTIONS : 0;
    for (size_t i = 0; i < data->totalNumPcs; i++) {
        CUpti_PCSamplingPCData *row = &data->pPcData[i];
        row->cubinCrc = kernel.cubin;
        row->pcOffset = 16 * i;
        row->functionName = (char *)kernel.name;
        row->stallReasonCount = i == 1 ? 3 : 1;
        row->stallReason[0] = (CUpti_PCSamplingStallReason){FIRST_INDEX + 1, kernel.runs};
        row->stallReason[1] = (CUpti_PCSamplingStallReason){FIRST_INDEX + 2, 84 * kernel.runs};
        row->stallReason[2] = (CUpti_PCSamplingStallReason){FIRST_INDEX + 3, 50 * kernel.runs};
    }
    return CUPTI_SUCCESS;
}

#include "agent/sources/cupti/guest_v2.h"

#include "agent/sources/cupti/api.h"
#include "agent/sources/cupti/guest.h"

// From the headers of CUPTI 13.5, which the build does not need.
enum {
    USER_DEFINED_RECORDS = 11,
    THREAD_ID_TYPE = 21,
    TIMESTAMP_CALLBACK = 22,
};

// A request's information is the size alone.
struct buffer_information {
    size_t size;
    uint64_t thread;
    void *record_layouts;
    size_t record_layout_count;
};

typedef void buffer_requester(uint8_t **buffer, size_t *size, size_t *max_records,
                              struct buffer_information *);
typedef void buffer_completer(uint8_t *buffer, size_t size, size_t valid_size, struct buffer_information *);

static struct {
    _Atomic(buffer_requester *) request;
    _Atomic(buffer_completer *) complete;
} guest;

#define FIRST_API(name, ...)                                                                                 \
    (tp_guest_function(#name) ? ((__typeof__(name) *)tp_guest_function(#name))(__VA_ARGS__)                  \
                              : CUPTI_ERROR_NOT_SUPPORTED)

static void request_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    atomic_load (&guest.request)(buffer, size, max_records,
                                 &(struct buffer_information){.size = sizeof(size_t)});
}

static void complete_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                            size_t valid_size)
{
    (void)context;
    (void)stream;
    struct buffer_information information = {.size = sizeof information};
    atomic_load (&guest.complete)(buffer, size, valid_size, &information);
}

// There is one guest, so each function ignores the handle that names it.
#define GUEST __attribute__((unused)) CUpti_SubscriberHandle handle

// Its further parameter names the subscriber, and asks to be one of several.
static CUptiResult subscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *user_data)
{
    return FIRST_API(cuptiSubscribe, handle, callback, user_data);
}

static CUptiResult register_buffers(GUEST, buffer_requester *request, buffer_completer *complete)
{
    if (!request || !complete)
        return CUPTI_ERROR_INVALID_PARAMETER;
    atomic_store(&guest.complete, complete);
    atomic_store(&guest.request, request);
    return FIRST_API(cuptiActivityRegisterCallbacks, request_buffer, complete_buffer);
}

static CUptiResult set_attribute(GUEST, unsigned attribute, size_t *size, void *value)
{
    if (!size || !value)
        return CUPTI_ERROR_INVALID_PARAMETER;
    // The first API has no records with chosen fields.
    if (attribute == USER_DEFINED_RECORDS)
        return *(const uint8_t *)value ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS;
    if (attribute == THREAD_ID_TYPE)
        return FIRST_API(cuptiSetThreadIdType, *(const CUpti_ActivityThreadIdType *)value);
    if (attribute == TIMESTAMP_CALLBACK)
        return FIRST_API(cuptiActivityRegisterTimestampCallback, *(const CUpti_TimestampCallbackFunc *)value);
    return FIRST_API(cuptiActivitySetAttribute, attribute, size, value);
}

static CUptiResult get_attribute(GUEST, unsigned attribute, size_t *size, void *value)
{
    return attribute == THREAD_ID_TYPE ? FIRST_API(cuptiGetThreadIdType, value)
                                       : FIRST_API(cuptiActivityGetAttribute, attribute, size, value);
}

static CUptiResult next_record(GUEST, uint8_t *buffer, size_t valid_size, CUpti_Activity **record)
{
    return tp_cupti.cuptiActivityGetNextRecord(buffer, valid_size, record);
}

static CUptiResult get_timestamp(GUEST, uint64_t *timestamp)
{
    return FIRST_API(cuptiGetTimestamp, timestamp);
}

static CUptiResult enable_kind(GUEST, CUpti_ActivityKind kind)
{
    return FIRST_API(cuptiActivityEnable, kind);
}

static CUptiResult enable_kind_and_dump(GUEST, CUpti_ActivityKind kind)
{
    return FIRST_API(cuptiActivityEnableAndDump, kind);
}

static CUptiResult disable_kind(GUEST, CUpti_ActivityKind kind)
{
    return FIRST_API(cuptiActivityDisable, kind);
}

static CUptiResult count_dropped(GUEST, CUcontext context, uint32_t stream, size_t *dropped)
{
    return tp_cupti.cuptiActivityGetNumDroppedRecords(context, stream, dropped);
}

static CUptiResult push_correlation(GUEST, CUpti_ExternalCorrelationKind kind, uint64_t id)
{
    return FIRST_API(cuptiActivityPushExternalCorrelationId, kind, id);
}

static CUptiResult pop_correlation(GUEST, CUpti_ExternalCorrelationKind kind, uint64_t *id)
{
    return FIRST_API(cuptiActivityPopExternalCorrelationId, kind, id);
}

static CUptiResult enable_driver_call(GUEST, CUpti_CallbackId id, uint8_t enable)
{
    return FIRST_API(cuptiActivityEnableDriverApi, id, enable);
}

static CUptiResult enable_runtime_call(GUEST, CUpti_CallbackId id, uint8_t enable)
{
    return FIRST_API(cuptiActivityEnableRuntimeApi, id, enable);
}

const struct tp_redirect tp_guest_v2_redirects[] = {
    TP_REDIRECT("cuptiSubscribe_v2", subscribe),
    TP_REDIRECT("cuptiActivityRegisterCallbacks_v2", register_buffers),
    TP_REDIRECT("cuptiActivitySetAttribute_v2", set_attribute),
    TP_REDIRECT("cuptiActivityGetAttribute_v2", get_attribute),
    TP_REDIRECT("cuptiActivityGetNextRecord_v2", next_record),
    TP_REDIRECT("cuptiGetTimestamp_v2", get_timestamp),
    TP_REDIRECT("cuptiActivityEnable_v2", enable_kind),
    TP_REDIRECT("cuptiActivityEnableAndDump_v2", enable_kind_and_dump),
    TP_REDIRECT("cuptiActivityDisable_v2", disable_kind),
    TP_REDIRECT("cuptiActivityGetNumDroppedRecords_v2", count_dropped),
    TP_REDIRECT("cuptiActivityPushExternalCorrelationId_v2", push_correlation),
    TP_REDIRECT("cuptiActivityPopExternalCorrelationId_v2", pop_correlation),
    TP_REDIRECT("cuptiActivityEnableDriverApi_v2", enable_driver_call),
    TP_REDIRECT("cuptiActivityEnableRuntimeApi_v2", enable_runtime_call),
    {0},
};

void *tp_guest_function(const char *name)
{
    const struct tp_redirect *const lists[] = {tp_guest_redirects, tp_guest_v2_redirects};
    for (size_t i = 0; i < TP_COUNT(lists); i++)
        for (const struct tp_redirect *to = lists[i]; to->name; to++)
            if (strcmp(name, to->name) == 0)
                return (void *)to->replacement;
    return dlsym(tp_cupti.library, name);
}

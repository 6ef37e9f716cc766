#include "agent/context/nvtx/entries.h"

#include "agent/context/nvtx/lock.h"
#include "agent/context/nvtx/payloads.h"
#include "agent/context/ranges.h"
#include "agent/core/hash_table.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/mode.h"
#include "common/utf8.h"
#include "proto/hash.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MAX_REGISTERED_BYTES = 4 << 20,
    // Of the payload extension. Older ones have no events, and the high byte changes with the interface.
    FIRST_PAYLOAD_VERSION = 0x0103,
    LAST_PAYLOAD_VERSION = 0x01ff,
};

static const char default_domain[] = "";
static const char unregistered[] = "(text not kept: too many registered strings)";

// Under the NVTX lock. The handle of a domain or registered string is its text here, which is never freed.
static struct {
    struct tp_hash_table texts;
    size_t bytes;
} registered;

typedef char text_buffer[TP_MAX_RANGE_TEXT_BYTES];

static const char *narrow_text(const char *text, text_buffer buffer)
{
    if (!text || strnlen(text, TP_MAX_RANGE_TEXT_BYTES) < TP_MAX_RANGE_TEXT_BYTES)
        return text ? text : "";
    buffer[TP_MAX_RANGE_TEXT_BYTES - 1] = '\0';
    return memcpy(buffer, text, TP_MAX_RANGE_TEXT_BYTES - 1);
}

static const char *wide_text(const wchar_t *text, text_buffer buffer)
{
    size_t size = 0;
    for (; text && *text && size + TP_MAX_UTF8_BYTES < TP_MAX_RANGE_TEXT_BYTES; text++)
        size += tp_utf8_encode((uint32_t)*text, buffer + size);
    buffer[size] = '\0';
    return buffer;
}

static const char *attribute_text(const nvtxEventAttributes_t *attributes, text_buffer buffer)
{
    if (!attributes || attributes->size < offsetof(nvtxEventAttributes_t, message) + sizeof(void *))
        return "";
    switch (attributes->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return narrow_text(attributes->message.ascii, buffer);
    case NVTX_MESSAGE_TYPE_UNICODE:
        return wide_text(attributes->message.unicode, buffer);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return narrow_text((const char *)attributes->message.registered, buffer);
    default:
        return "";
    }
}

static const char *domain_name(nvtxDomainHandle_t domain)
{
    return domain ? (const char *)domain : default_domain;
}

static const char *register_text(const char *text)
{
    if (tp_mode_of(tp_mode_word()) == TP_MODE_OFF)
        return unregistered;
    int saved_errno = errno;
    size_t size = strlen(text) + 1;
    uint64_t key = XXH3_64bits(text, size);
    tp_nvtx_lock();
    char *kept = tp_hash_table_get(&registered.texts, key);
    if (!kept && registered.bytes < MAX_REGISTERED_BYTES && (kept = strdup(text))) {
        // The second term is what the allocator and the table add.
        registered.bytes += size + 64;
        if (!tp_hash_table_put(&registered.texts, key, kept)) {
            free(kept);
            kept = NULL;
        }
    }
    tp_nvtx_unlock();
    if (!kept)
        tp_warn_once("too many registered NVTX strings: the text of further ones is not kept");
    errno = saved_errno;
    return kept ? kept : unregistered;
}

enum action {
    MARK,
    PUSH,
    POP,
    START,
    END,
};

// Takes the id of the range to end, and returns that of the range started.
static uint64_t act(enum action action, nvtxDomainHandle_t domain, const char *text, uint64_t id)
{
    if (tp_mode_of(tp_mode_word()) == TP_MODE_OFF)
        return 0;
    int saved_errno = errno;
    struct tp_thread *thread = tp_thread();
    struct tp_range_name name = {domain_name(domain), text};
    if (!thread)
        tp_add_relaxed(&tp_lost.spans, action != POP && action != END);
    else if (action == MARK)
        tp_range_mark(thread, name);
    else if (action == PUSH)
        tp_range_push(thread, name);
    else if (action == POP)
        tp_range_pop(thread, name.domain);
    else if (action == START)
        id = tp_range_start(thread, name);
    else
        tp_range_end(thread, id);
    errno = saved_errno;
    return id;
}

// Pushes and pops return what NVTX returns without a tool, so that the program sees no difference.
#define DEFINE_ENTRIES(suffix, parameters, domain, text)                                                     \
    static void mark_##suffix parameters                                                                     \
    {                                                                                                        \
        text_buffer buffer;                                                                                  \
        act(MARK, domain, text, 0);                                                                          \
    }                                                                                                        \
    static int push_##suffix parameters                                                                      \
    {                                                                                                        \
        text_buffer buffer;                                                                                  \
        act(PUSH, domain, text, 0);                                                                          \
        return NVTX_NO_PUSH_POP_TRACKING;                                                                    \
    }                                                                                                        \
    static nvtxRangeId_t start_##suffix parameters                                                           \
    {                                                                                                        \
        text_buffer buffer;                                                                                  \
        return act(START, domain, text, 0);                                                                  \
    }

DEFINE_ENTRIES(narrow, (const char *text), NULL, narrow_text(text, buffer))
DEFINE_ENTRIES(wide, (const wchar_t *text), NULL, wide_text(text, buffer))
DEFINE_ENTRIES(attributes, (const nvtxEventAttributes_t *event), NULL, attribute_text(event, buffer))
DEFINE_ENTRIES(in_domain, (nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event), domain,
               attribute_text(event, buffer))
DEFINE_ENTRIES(with_payload, (nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count),
               domain, tp_payload_text(domain, payloads, count, buffer))

static int pop_in_domain(nvtxDomainHandle_t domain)
{
    act(POP, domain, "", 0);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    act(END, domain, "", id);
}

static void end(nvtxRangeId_t id)
{
    end_in_domain(NULL, id);
}

// Launches have referred to the range by now, so it keeps its text whatever the payloads say.
static int pop_with_payload(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count)
{
    (void)payloads;
    (void)count;
    return pop_in_domain(domain);
}

static void end_with_payload(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t *payloads,
                             size_t count)
{
    (void)payloads;
    (void)count;
    end_in_domain(domain, id);
}

static const char *create_narrow(const char *text)
{
    text_buffer buffer;
    return register_text(narrow_text(text, buffer));
}

static const char *create_wide(const wchar_t *text)
{
    text_buffer buffer;
    return register_text(wide_text(text, buffer));
}

static const char *register_narrow(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return create_narrow(text);
}

static const char *register_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    (void)domain;
    return create_wide(text);
}

// clang-format off
#define ENTRY(module, name, function) {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)(function)}
// clang-format on

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} entries[] = {
    ENTRY(CORE, MarkA, mark_narrow),
    ENTRY(CORE, MarkW, mark_wide),
    ENTRY(CORE, MarkEx, mark_attributes),
    ENTRY(CORE, RangePushA, push_narrow),
    ENTRY(CORE, RangePushW, push_wide),
    ENTRY(CORE, RangePushEx, push_attributes),
    ENTRY(CORE, RangePop, pop),
    ENTRY(CORE, RangeStartA, start_narrow),
    ENTRY(CORE, RangeStartW, start_wide),
    ENTRY(CORE, RangeStartEx, start_attributes),
    ENTRY(CORE, RangeEnd, end),
    ENTRY(CORE2, DomainMarkEx, mark_in_domain),
    ENTRY(CORE2, DomainRangePushEx, push_in_domain),
    ENTRY(CORE2, DomainRangePop, pop_in_domain),
    ENTRY(CORE2, DomainRangeStartEx, start_in_domain),
    ENTRY(CORE2, DomainRangeEnd, end_in_domain),
    ENTRY(CORE2, DomainCreateA, create_narrow),
    ENTRY(CORE2, DomainCreateW, create_wide),
    ENTRY(CORE2, DomainRegisterStringA, register_narrow),
    ENTRY(CORE2, DomainRegisterStringW, register_wide),
};

bool tp_nvtx_attach(const void *(*get_export_table)(unsigned id))
{
    tp_nvtx_lock_prepare();
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks || callbacks->struct_size < sizeof *callbacks)
        return false;
    for (size_t i = 0; i < TP_COUNT(entries); i++) {
        NvtxFunctionTable table;
        unsigned last_id;
        if (callbacks->GetModuleFunctionTable(entries[i].module, &table, &last_id) &&
            entries[i].id <= last_id && table[entries[i].id])
            *table[entries[i].id] = entries[i].function;
    }
    return true;
}

void tp_nvtx_attach_extension(void *module_info)
{
    const nvtxExtModuleInfo_t *module = module_info;
    if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID || module->compatId < FIRST_PAYLOAD_VERSION ||
        module->compatId > LAST_PAYLOAD_VERSION || !module->segmentsCount ||
        module->segments->slotCount <= NVTX3EXT_CBID_nvtxRangeEndPayload)
        return;
    tp_nvtx_lock_prepare();
    intptr_t *slots = module->segments->functionSlots;
    slots[NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = (intptr_t)tp_payload_register;
    slots[NVTX3EXT_CBID_nvtxMarkPayload] = (intptr_t)mark_with_payload;
    slots[NVTX3EXT_CBID_nvtxRangePushPayload] = (intptr_t)push_with_payload;
    slots[NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)pop_with_payload;
    slots[NVTX3EXT_CBID_nvtxRangeStartPayload] = (intptr_t)start_with_payload;
    slots[NVTX3EXT_CBID_nvtxRangeEndPayload] = (intptr_t)end_with_payload;
}

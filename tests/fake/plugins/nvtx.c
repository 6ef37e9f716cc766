#include "tests/fake/plugins/nvtx.h"

#include <locale.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WIDE_CHARACTERS = 255,
};

struct event {
    nvtxDomainHandle_t domain;
    nvtxEventAttributes_t attributes;
    bool by_attributes;
    wchar_t wide[MAX_WIDE_CHARACTERS + 1];
};

static locale_t utf8;

static void widen(wchar_t *wide, const char *text)
{
    locale_t before = uselocale(utf8);
    if (mbstowcs(wide, text, MAX_WIDE_CHARACTERS) == (size_t)-1)
        abort();
    uselocale(before);
}

// glibc loads a converter at its first use, under a lock that ThreadSanitizer does not see.
__attribute__((constructor)) static void load_converter(void)
{
    wchar_t wide[MAX_WIDE_CHARACTERS];
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    widen(wide, "");
}

static void describe(struct event *event, const struct nvtx_text *text)
{
    *event = (struct event){
        .domain = *text->domain ? nvtxDomainCreateA(text->domain) : NULL,
        .attributes = {.version = NVTX_VERSION,
                       .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                       .messageType = NVTX_MESSAGE_TYPE_ASCII,
                       .message.ascii = text->text},
        .by_attributes = strcmp(text->form, "attributes") == 0,
    };
    if (strcmp(text->form, "wide") == 0) {
        widen(event->wide, text->text);
        event->attributes.messageType = NVTX_MESSAGE_TYPE_UNICODE;
        event->attributes.message.unicode = event->wide;
    } else if (strcmp(text->form, "registered") == 0) {
        event->attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        event->attributes.message.registered = nvtxDomainRegisterStringA(event->domain, text->text);
        event->by_attributes = true;
    }
}

struct message {
    uint64_t bytes;
    const char *pointer;
    nvtxStringHandle_t registered;
    char embedded[8];
};

static bool is_payload(const struct nvtx_text *text)
{
    return strncmp(text->form, "payload", strlen("payload")) == 0;
}

// The form chooses the field that the schema marks as the message.
static nvtxPayloadData_t make_payload(const struct event *event, const struct nvtx_text *text,
                                      struct message *message)
{
    *message = (struct message){4096, text->text, nvtxDomainRegisterStringA(event->domain, text->text)};
    memcpy(message->embedded, text->text, strnlen(text->text, sizeof message->embedded));
    nvtxPayloadSchemaEntry_t entries[] = {
        {0, NVTX_PAYLOAD_ENTRY_TYPE_UINT64, "bytes"},
        {NVTX_PAYLOAD_ENTRY_FLAG_POINTER, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "payload",
         .offset = offsetof(struct message, pointer)},
        {0, NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE, "payload-registered",
         .offset = offsetof(struct message, registered)},
        {0, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "payload-embedded", NULL, sizeof message->embedded,
         offsetof(struct message, embedded)},
    };
    size_t count = sizeof entries / sizeof *entries;
    for (size_t i = 0; i < count; i++)
        entries[i].flags |=
            strcmp(entries[i].name, text->form) == 0 ? NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE : 0;
    nvtxPayloadSchemaAttr_t schema = {
        NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE |
            NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
            NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE,
        "transfer",
        NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
        0,
        entries,
        count,
        sizeof *message};
    return (nvtxPayloadData_t){nvtxPayloadSchemaRegister(event->domain, &schema), sizeof *message, message};
}

#define PAYLOAD (nvtxPayloadData_t[]){make_payload(&event, text, &(struct message){0})}, 1

#define CALL(name)                                                                                           \
    (is_payload(text)      ? nvtx##name##Payload(event.domain, PAYLOAD)                                      \
     : *text->domain       ? nvtxDomain##name##Ex(event.domain, &event.attributes)                           \
     : event.by_attributes ? nvtx##name##Ex(&event.attributes)                                               \
     : event.wide[0]       ? nvtx##name##W(event.wide)                                                       \
                           : nvtx##name##A(text->text))

int nvtx_push(const struct nvtx_text *text)
{
    struct event event;
    describe(&event, text);
    return CALL(RangePush);
}

int nvtx_pop(const struct nvtx_text *text)
{
    struct event event;
    describe(&event, text);
    if (is_payload(text))
        return nvtxRangePopPayload(event.domain, PAYLOAD);
    return *text->domain ? nvtxDomainRangePop(event.domain) : nvtxRangePop();
}

void nvtx_mark(const struct nvtx_text *text)
{
    struct event event;
    describe(&event, text);
    CALL(Mark);
}

uint64_t nvtx_start(const struct nvtx_text *text)
{
    struct event event;
    describe(&event, text);
    return CALL(RangeStart);
}

void nvtx_stop(const struct nvtx_text *text, uint64_t range)
{
    struct event event;
    describe(&event, text);
    if (is_payload(text))
        nvtxRangeEndPayload(event.domain, range, PAYLOAD);
    else if (*text->domain)
        nvtxDomainRangeEnd(event.domain, range);
    else
        nvtxRangeEnd(range);
}

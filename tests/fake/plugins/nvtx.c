#include "tests/fake/plugins/nvtx.h"

#include <locale.h>
#include <nvtx3/nvToolsExt.h>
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

#define CALL(name)                                                                                           \
    (*text->domain         ? nvtxDomain##name##Ex(event.domain, &event.attributes)                           \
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
    return *text->domain ? nvtxDomainRangePop(nvtxDomainCreateA(text->domain)) : nvtxRangePop();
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
    if (*text->domain)
        nvtxDomainRangeEnd(nvtxDomainCreateA(text->domain), range);
    else
        nvtxRangeEnd(range);
}

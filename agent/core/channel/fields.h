// Tagged fields, in which agent/context/triton/script/ and the module collector describe a module:
// a letter, a 32-bit size, that many bytes and a NUL.
#pragma once

#include "agent/core/bytes.h"

enum tp_field_tag {
    TP_FIELD_PATH = 'p',
    // Starts the Triton facts.
    TP_FIELD_HASH = 'h',
    TP_FIELD_NAME = 'n',
    TP_FIELD_METADATA = 'm',
    TP_FIELD_SOURCE_FACTS = 'a',
    TP_FIELD_PT_INFO = 'i',
    TP_FIELD_PARAMETER = 'r',
    TP_FIELD_SOURCE = 's',
    TP_FIELD_SOURCE_LINE = 'l',
    TP_FIELD_NOTE = '!',
    // What the Triton script needs to read the kernel's arguments later. It is not written to the trace.
    TP_FIELD_SIGNATURE = 'g',
    // Each starts a file with its path. Its content, or a note on why there is none, comes next.
    TP_FIELD_FILE = 'f',
    TP_FIELD_SOURCE_FILE = 'y',
    TP_FIELD_CONTENT = 'c',
    TP_FIELD_FILE_NOTE = '?',
};

enum {
    TP_FIELD_HEADER_BYTES = 5,
};

struct tp_field {
    enum tp_field_tag tag;
    char *data;
    uint32_t size;
};

static inline void tp_field_append(struct tp_bytes *fields, enum tp_field_tag tag, const void *data,
                                   size_t size)
{
    tp_bytes_append(fields, &(char){(char)tag}, 1);
    tp_bytes_append(fields, &(uint32_t){(uint32_t)size}, sizeof(uint32_t));
    tp_bytes_append(fields, data, size);
    tp_bytes_append_text(fields, "");
}

// Reads the field at *at and steps over it. False at the end.
static inline bool tp_field_next(uint8_t **at, const uint8_t *end, struct tp_field *field)
{
    if (end - *at <= TP_FIELD_HEADER_BYTES)
        return false;
    field->tag = **at;
    memcpy(&field->size, *at + 1, sizeof field->size);
    field->data = (char *)*at + TP_FIELD_HEADER_BYTES;
    if (field->size >= (size_t)(end - *at - TP_FIELD_HEADER_BYTES))
        return false;
    *at += TP_FIELD_HEADER_BYTES + field->size + 1;
    return true;
}

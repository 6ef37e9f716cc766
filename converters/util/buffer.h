// Bytes being written. A zeroed buffer grows in memory; the buffer of a tp_output drains into its file, so
// the same code can write to either. One thread at a time.
#pragma once

#include "converters/util/diag.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct tp_buffer {
    char *data;
    size_t size;
    size_t capacity;
    // If set, called to empty a full buffer.
    void (*drain)(struct tp_buffer *buffer);
};

void tp_buffer_make_room(struct tp_buffer *buffer, size_t size);

// Where the next size bytes go. The caller adds what it wrote to buffer->size.
static inline char *tp_buffer_room(struct tp_buffer *buffer, size_t size)
{
    if (size >= buffer->capacity - buffer->size)
        tp_buffer_make_room(buffer, size);
    return buffer->data + buffer->size;
}

static inline void tp_buffer_add(struct tp_buffer *buffer, const void *data, size_t size)
{
    if (!size)
        return;
    memcpy(tp_buffer_room(buffer, size), data, size);
    buffer->size += size;
}

static inline void tp_buffer_text(struct tp_buffer *buffer, const char *text)
{
    tp_buffer_add(buffer, text, strlen(text));
}

static inline void tp_buffer_char(struct tp_buffer *buffer, char character)
{
    *tp_buffer_room(buffer, 1) = character;
    buffer->size++;
}

void tp_buffer_uint(struct tp_buffer *buffer, uint64_t value);
void tp_buffer_int(struct tp_buffer *buffer, int64_t value);
TP_PRINTF(2) void tp_buffer_printf(struct tp_buffer *buffer, const char *format, ...);

// The content with a NUL after it, valid until the next write.
const char *tp_buffer_string(struct tp_buffer *buffer);
// The same, for the caller to free. The buffer is then empty.
char *tp_buffer_take(struct tp_buffer *buffer);
void tp_buffer_release(struct tp_buffer *buffer);

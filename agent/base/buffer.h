// A growing run of bytes, owned by one thread. A zeroed one is empty. When memory runs out it keeps what it
// had and sets failed, so a series of appends needs one check at its end.
#pragma once

#include "agent/base/base.h"

struct tp_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

bool tp_buffer_reserve(struct tp_buffer *buffer, size_t extra);
void tp_buffer_free(struct tp_buffer *buffer);
// Clears the buffer, and frees its memory if it has grown large.
void tp_buffer_recycle(struct tp_buffer *buffer);

// Returns the new, uninitialised bytes, or NULL.
static inline void *tp_buffer_extend(struct tp_buffer *buffer, size_t size)
{
    if ((!buffer->data || size > buffer->capacity - buffer->size) && !tp_buffer_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void tp_buffer_append(struct tp_buffer *buffer, const void *data, size_t size)
{
    void *space = size ? tp_buffer_extend(buffer, size) : NULL;
    if (space)
        memcpy(space, data, size);
}

// Appends the terminating NUL too.
static inline void tp_buffer_append_text(struct tp_buffer *buffer, const char *text)
{
    tp_buffer_append(buffer, text, strlen(text) + 1);
}

static inline void tp_buffer_clear(struct tp_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

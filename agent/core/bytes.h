// A growing run of bytes, owned by one thread. A zeroed one is empty. When memory runs out it keeps what it
// had and sets failed, so a series of appends needs one check at its end.
#pragma once

#include "agent/core/base.h"

struct tp_bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

bool tp_bytes_reserve(struct tp_bytes *buffer, size_t extra);
void tp_bytes_free(struct tp_bytes *buffer);
// Clears the buffer, and frees its memory if it has grown large.
void tp_bytes_recycle(struct tp_bytes *buffer);

// Returns the new, uninitialised bytes, or NULL.
static inline void *tp_bytes_extend(struct tp_bytes *buffer, size_t size)
{
    if ((!buffer->data || size > buffer->capacity - buffer->size) && !tp_bytes_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void tp_bytes_append(struct tp_bytes *buffer, const void *data, size_t size)
{
    void *space = size ? tp_bytes_extend(buffer, size) : NULL;
    if (space)
        memcpy(space, data, size);
}

// Appends the terminating NUL too.
static inline void tp_bytes_append_text(struct tp_bytes *buffer, const char *text)
{
    tp_bytes_append(buffer, text, strlen(text) + 1);
}

static inline void tp_bytes_clear(struct tp_bytes *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

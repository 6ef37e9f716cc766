#include "agent/base/buffer.h"

#include <stdlib.h>

enum {
    MAX_KEPT_BYTES = 1 << 20,
};

bool tp_buffer_reserve(struct tp_buffer *buffer, size_t extra)
{
    size_t needed;
    if (__builtin_add_overflow(buffer->size, extra, &needed))
        goto fail;
    if (buffer->data && needed <= buffer->capacity)
        return true;
    size_t capacity = tp_max(needed, tp_max(256, buffer->capacity + buffer->capacity / 2));
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        goto fail;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;

fail:
    buffer->failed = true;
    return false;
}

void tp_buffer_free(struct tp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct tp_buffer){0};
}

void tp_buffer_recycle(struct tp_buffer *buffer)
{
    if (buffer->capacity > MAX_KEPT_BYTES)
        tp_buffer_free(buffer);
    tp_buffer_clear(buffer);
}

#include "agent/core/bytes.h"

#include <stdlib.h>

enum {
    MAX_KEPT_BYTES = 1 << 20,
};

bool tp_bytes_reserve(struct tp_bytes *buffer, size_t extra)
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

void tp_bytes_free(struct tp_bytes *buffer)
{
    free(buffer->data);
    *buffer = (struct tp_bytes){0};
}

void tp_bytes_recycle(struct tp_bytes *buffer)
{
    if (buffer->capacity > MAX_KEPT_BYTES)
        tp_bytes_free(buffer);
    tp_bytes_clear(buffer);
}

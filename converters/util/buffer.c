#include "converters/util/buffer.h"

#include "converters/util/memory.h"

#include <stdarg.h>
#include <stdio.h>

void tp_buffer_make_room(struct tp_buffer *buffer, size_t size)
{
    if (buffer->drain)
        buffer->drain(buffer);
    buffer->data = tp_grow(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
}

void tp_buffer_uint(struct tp_buffer *buffer, uint64_t value)
{
    size_t length = 1;
    for (uint64_t power = 10; length < 20 && value >= power; power *= 10)
        length++;
    char *digits = tp_buffer_room(buffer, length);
    buffer->size += length;
    for (; length--; value /= 10)
        digits[length] = (char)('0' + value % 10);
}

void tp_buffer_int(struct tp_buffer *buffer, int64_t value)
{
    if (value < 0)
        tp_buffer_char(buffer, '-');
    tp_buffer_uint(buffer, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void tp_buffer_printf(struct tp_buffer *buffer, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list values;
        va_start(values, format);
        int length = vsnprintf(tp_buffer_room(buffer, room), room, format, values);
        va_end(values);
        if (length < 0)
            tp_out_of_memory();
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

const char *tp_buffer_string(struct tp_buffer *buffer)
{
    *tp_buffer_room(buffer, 1) = '\0';
    return buffer->data;
}

char *tp_buffer_take(struct tp_buffer *buffer)
{
    tp_buffer_string(buffer);
    char *text = buffer->data;
    *buffer = (struct tp_buffer){0};
    return text;
}

void tp_buffer_release(struct tp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct tp_buffer){0};
}

#include "converters/util/memory.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

void tp_out_of_memory(void)
{
    quick_exit(tp_error("out of memory"));
}

void *tp_checked(void *memory)
{
    if (!memory)
        tp_out_of_memory();
    return memory;
}

void *tp_alloc(size_t count, size_t size)
{
    return tp_checked(calloc(count ? count : 1, size ? size : 1));
}

char *tp_strdup(const char *text)
{
    return tp_checked(strdup(text));
}

void *tp_memdup(const void *data, size_t size)
{
    char *copy = tp_checked(malloc(size + 1));
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *tp_vsprintf(const char *format, va_list values)
{
    char *text;
    return tp_checked(vasprintf(&text, format, values) < 0 ? NULL : text);
}

char *tp_sprintf(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = tp_vsprintf(format, values);
    va_end(values);
    return text;
}

void tp_free_variable(void *variable)
{
    int error = errno;
    void *pointer;
    memcpy((void *)&pointer, variable, sizeof pointer);
    free(pointer);
    errno = error;
}

void tp_close_variable(const int *fd)
{
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    errno = error;
}

void *tp_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t ample = *capacity < SIZE_MAX / 2 ? *capacity + *capacity / 2 + 4 : needed;
    *capacity = TP_MAX(ample, needed);
    return tp_checked(reallocarray(items, *capacity, size));
}

static int by_key(const void *left, const void *right, void *context)
{
    const struct tp_sort_key *keys = context;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = TP_COMPARE(keys[a].number, keys[b].number);
    if (!order && keys[a].text && keys[b].text)
        order = strcmp(keys[a].text, keys[b].text);
    return order ? order : TP_COMPARE(a, b);
}

void tp_sort_by(void *items, size_t count, size_t size, struct tp_sort_key *keys)
{
    size_t *order = tp_alloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, by_key, keys);
    char *former = tp_memdup(items, count * size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * size, former + order[i] * size, size);
    free(former);
    free(order);
}

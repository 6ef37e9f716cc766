// Allocation for the command. Nothing here returns NULL: without memory the command says so and exits with
// TP_EXIT_FAILED, leaving earlier output files whole. Release everything with free(). Any thread may call.
#pragma once

#include "common/count.h"
#include "converters/util/diag.h"

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

_Noreturn void tp_out_of_memory(void);
// For the result of another allocator.
__attribute__((returns_nonnull)) void *tp_checked(void *memory);

// Zeroed.
__attribute__((returns_nonnull)) void *tp_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) char *tp_strdup(const char *text);
// Adds a NUL after the copy.
__attribute__((returns_nonnull)) void *tp_memdup(const void *data, size_t size);
TP_PRINTF(1) __attribute__((returns_nonnull)) char *tp_sprintf(const char *format, ...);
__attribute__((format(printf, 1, 0), returns_nonnull)) char *tp_vsprintf(const char *format, va_list values);

// Returns items with room for needed elements. New room is not cleared.
__attribute__((returns_nonnull)) void *tp_grow(void *items, size_t *capacity, size_t needed, size_t size);

// A local variable with one of these is released when its block ends, however that is left. TP_FREED is for a
// pointer from tp_alloc or a TP_ARRAY, and TP_CLOSED for a file descriptor or -1. Both keep errno.
// TP_SCOPED(tp_map) is a struct tp_map that goes to tp_map_release.
#define TP_CLOSED __attribute__((cleanup(tp_close_variable)))
#define TP_FREED __attribute__((cleanup(tp_free_variable)))
#define TP_SCOPED(type) __attribute__((cleanup(type##_release))) struct type

void tp_free_variable(void *variable);
void tp_close_variable(const int *fd);

// A growing array, empty when zeroed. Release it with free(array.items). The macros below evaluate their
// array more than once.
#define TP_ARRAY(type)                                                                                       \
    struct {                                                                                                 \
        __typeof__(type) *items;                                                                             \
        size_t count;                                                                                        \
        size_t capacity;                                                                                     \
    }

#define TP_ITEM_SIZE(array) sizeof(__typeof__(*(array).items))

#define TP_RESERVE(array, needed)                                                                            \
    ((needed) > (array).capacity                                                                             \
         ? (void)((array).items = tp_grow((array).items, &(array).capacity, needed, TP_ITEM_SIZE(array)))    \
         : (void)0)

#define TP_PUSH(array, ...)                                                                                  \
    (TP_RESERVE(array, (array).count + 1), (array).items[(array).count] = (__VA_ARGS__),                     \
     (void)(array).count++)

// Appends a zeroed element and returns its address, which holds until the array next grows.
#define TP_APPEND(array)                                                                                     \
    (TP_RESERVE(array, (array).count + 1),                                                                   \
     (__typeof__((array).items))memset(&(array).items[(array).count++], 0, TP_ITEM_SIZE(array)))

// Loops with a pointer to each element. The array must not grow meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare.
#define TP_EACH(element, array) TP_EACH_IN(element, (array).items, (array).count)
#define TP_EACH_IN(element, items, count)                                                                    \
    for (__typeof__(*(items)) *element = (items); element && element < (items) + (count); element++)

// Loops with each element of a protobuf message's repeated field.
#define TP_EACH_OF(element, message, field)                                                                  \
    for (__typeof__(*(message)->field) element, *element##_at = (message)->field;                            \
         element##_at && element##_at < (message)->field + (message)->n_##field &&                           \
         ((element) = *element##_at, true);                                                                  \
         element##_at++)
// NOLINTEND(bugprone-macro-parentheses)

#define TP_SORT(array, compare)                                                                              \
    ((array).count > 1 ? qsort((array).items, (array).count, TP_ITEM_SIZE(array), compare) : (void)0)

struct tp_sort_key {
    long double number;
    const char *text;
};

// Sorts by a rising number and then, if one is given, by a text. Both are computed from a pointer to each
// element. Equal ones keep their order, so sort by what matters least first.
#define TP_SORT_BY(element, array, ...)                                                                      \
    do {                                                                                                     \
        if ((array).count < 2)                                                                               \
            break;                                                                                           \
        TP_FREED struct tp_sort_key *keys_ = tp_alloc((array).count, sizeof *keys_);                         \
        TP_EACH(element, array)                                                                              \
            keys_[(element) - (array).items] = (struct tp_sort_key){.number = __VA_ARGS__};                  \
        tp_sort_by((void *)(array).items, (array).count, TP_ITEM_SIZE(array), keys_);                        \
    } while (0)

void tp_sort_by(void *items, size_t count, size_t size, struct tp_sort_key *keys);

// Removes that many elements from the front.
#define TP_DROP_FIRST(array, dropped)                                                                        \
    ((dropped) ? (void)memmove((array).items, (array).items + (dropped),                                     \
                               ((array).count -= (dropped)) * TP_ITEM_SIZE(array))                           \
               : (void)0)

// Sets index to the first below count for which the condition on index holds, or to count. Once the condition
// holds, it must hold for all later ones.
#define TP_FIRST_WHERE(index, count, condition)                                                              \
    do {                                                                                                     \
        size_t low_ = 0;                                                                                     \
        for (size_t high_ = (count); low_ < high_;) {                                                        \
            (index) = low_ + (high_ - low_) / 2;                                                             \
            if (condition)                                                                                   \
                high_ = (index);                                                                             \
            else                                                                                             \
                low_ = (index) + 1;                                                                          \
        }                                                                                                    \
        (index) = low_;                                                                                      \
    } while (0)

// -1, 0 or 1, for comparison functions.
#define TP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

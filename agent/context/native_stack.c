// Unwinding costs microseconds, so each unwound stack is cached with the places that held its return
// addresses. If the stack pointer is the same and each place still holds its address, the stack is the same:
// a return address fixes the size of its function's frame, and so the place of the next one. A frame of
// changing size keeps a frame pointer, so the place where that was saved is checked too.
#include "agent/context/native_stack.h"

#include "agent/context/cache.h"
#include "agent/core/arch.h"
#include "agent/core/channel/queue.h"
#include "agent/core/libraries.h"
#include "agent/core/log.h"
#include "agent/core/losses.h"
#include "agent/core/settings.h"
#include "proto/hash.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <unwind.h>

enum {
    MAX_DEPTH = 256,
    MAX_CANDIDATES = 64,
    // A function saves registers next to its return address.
    MAX_SAVED_REGISTERS = 6,
};

struct cached_stack {
    struct tp_cached cached;
    uint64_t key;
    uint32_t generation;
    uint32_t count;
    // Followed by as many uint32_t: the distance of each word's place from the anchor.
    uintptr_t words[];
};

struct placed_frame {
    const char *file;
    struct tp_frame_message message;
};

// On the heap: the program's thread may have a small stack.
struct unwound {
    uintptr_t anchor;
    uintptr_t frame_pointer;
    uintptr_t frame_pointer_place;
    uint32_t depth;
    bool truncated;
    bool cacheable;
    uintptr_t addresses[MAX_DEPTH];
    struct placed_frame frames[MAX_DEPTH];
    // What the cache checks.
    uint32_t count;
    uintptr_t words[2 * MAX_DEPTH];
    uint32_t distances[2 * MAX_DEPTH];
};

TP_THREAD_PART(cache_of, struct tp_cache, tp_cache_clear)

static _Atomic uint64_t verified;
static char executable[PATH_MAX];

__attribute__((no_sanitize("address", "thread"))) static uintptr_t stack_word(uintptr_t address)
{
    return *(const uintptr_t *)address; // NOLINT(performance-no-int-to-ptr)
}

static void add_check(struct unwound *stack, uintptr_t place, uintptr_t word)
{
    // Signal frames and switched stacks keep their words elsewhere.
    if (place < stack->anchor || place - stack->anchor > UINT32_MAX ||
        (stack->cacheable && stack_word(place) != word))
        stack->cacheable = false;
    stack->words[stack->count] = word;
    stack->distances[stack->count++] = (uint32_t)(place - stack->anchor);
}

static uintptr_t find_saved_register(const struct unwound *stack, uintptr_t return_slot, uintptr_t value)
{
    for (unsigned i = 1; stack->cacheable && i <= MAX_SAVED_REGISTERS; i++) {
        uintptr_t place = return_slot - i * sizeof(uintptr_t);
        if (place >= stack->anchor && stack_word(place) == value)
            return place;
    }
    return 0;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct unwound *stack = argument;
    uintptr_t address = _Unwind_GetIP(context);
    uintptr_t stack_pointer = _Unwind_GetCFA(context);
    uintptr_t callee_frame_pointer = stack->frame_pointer;
    uintptr_t place = tp_return_slot(stack_pointer, callee_frame_pointer);
    stack->frame_pointer = _Unwind_GetGR(context, TP_FRAME_POINTER_REGISTER);
    if (!address || (stack->depth == 0 && stack_pointer <= stack->anchor))
        return _URC_NO_REASON;
    if (stack->depth == MAX_DEPTH) {
        stack->truncated = true;
        return _URC_END_OF_STACK;
    }
    stack->cacheable &= place < stack_pointer;
    if (stack->frame_pointer_place && place == callee_frame_pointer + sizeof(uintptr_t))
        add_check(stack, stack->frame_pointer_place, callee_frame_pointer);
    add_check(stack, place, address);
    // The callee changed the register, so it has saved it.
    if (stack->frame_pointer != callee_frame_pointer)
        stack->frame_pointer_place = find_saved_register(stack, place, stack->frame_pointer);
    stack->addresses[stack->depth++] = address;
    return _URC_NO_REASON;
}

static uint64_t hash_of_file_start(const struct dl_phdr_info *object)
{
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_offset == 0 && (segment->p_flags & PF_R) &&
            !(segment->p_flags & PF_W))
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            return XXH3_64bits((const void *)(object->dlpi_addr + segment->p_vaddr), TP_FILE_HASH_BYTES);
    }
    return 0;
}

static int place_frames_in(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct unwound *stack = argument;
    uint64_t file_hash = 0;
    for (unsigned i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        for (uint32_t frame = 0; frame < stack->depth; frame++) {
            uintptr_t offset = stack->addresses[frame] - object->dlpi_addr;
            if (offset - 1 - segment->p_vaddr >= segment->p_memsz)
                continue;
            file_hash = file_hash ? file_hash : hash_of_file_start(object);
            // The name stays valid after the walk: a library with a frame on this stack cannot be unloaded.
            const char *file = object->dlpi_name[0] ? object->dlpi_name : executable;
            stack->frames[frame] = (struct placed_frame){file, {offset, file_hash}};
        }
    }
    return 0;
}

static void place_frames(struct unwound *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        struct dl_phdr_info object;
        if (stack->frames[i].file[0])
            continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (!tp_find_library((const void *)(stack->addresses[i] - 1), &object)) {
            tp_walk_libraries(place_frames_in, stack);
            return;
        }
        place_frames_in(&object, sizeof object, stack);
    }
}

static void find_executable(void)
{
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        executable[0] = '\0';
}

static bool is_tracing_machinery(const char *file, const char *agent)
{
    const char *name = tp_base_name(file);
    return file == agent || tp_starts_with(name, "libcupti.so") || tp_starts_with(name, "libcuda.so");
}

static uint64_t define_stack(struct unwound *stack)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_executable);
    struct placed_frame *frames = stack->frames;
    for (uint32_t i = 0; i < stack->depth; i++)
        frames[i] = (struct placed_frame){"", {stack->addresses[i], 0}};
    place_frames(stack);

    uint32_t first = 0;
    while (first < stack->depth && is_tracing_machinery(frames[first].file, frames[0].file))
        first++;
    if (first == stack->depth)
        return 0;
    struct tp_bytes message = {0};
    struct tp_stack_message header = {stack->depth - first, .truncated = stack->truncated};
    tp_bytes_append(&message, &header, sizeof header);
    for (uint32_t i = first; i < stack->depth; i++) {
        tp_bytes_append(&message, &frames[i].message, sizeof frames[i].message);
        tp_bytes_append_text(&message, "");
        tp_bytes_append_text(&message, frames[i].file);
    }
    uint64_t key = tp_mix(XXH3_64bits(message.data, message.size), TP_MESSAGE_NATIVE_STACK);
    key = tp_define_once(TP_MESSAGE_NATIVE_STACK, key, &message);
    tp_bytes_free(&message);
    return key;
}

// Inner frames first: while they match, the next place is known to lie within the stack.
static bool is_current(const struct cached_stack *stack, uintptr_t anchor)
{
    const uint32_t *distances = (const uint32_t *)(stack->words + stack->count);
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack_word(anchor + distances[i]) != stack->words[i])
            return false;
    return true;
}

// Moves a match to the front of its chain.
static struct cached_stack *find_cached(struct tp_cache *cache, uint64_t site, uintptr_t anchor)
{
    struct tp_cached *first = tp_cache_get(cache, site);
    for (struct tp_cached *entry = first, *before = NULL; entry; before = entry, entry = entry->next) {
        if (!is_current((struct cached_stack *)entry, anchor))
            continue;
        if (before) {
            before->next = entry->next;
            entry->next = first;
            tp_hash_table_put(&cache->entries, site, entry);
        }
        return (struct cached_stack *)entry;
    }
    return NULL;
}

static struct cached_stack *add_to_cache(struct tp_cache *cache, uint64_t site, const struct unwound *stack)
{
    struct cached_stack *entry =
        tp_cached_new(cache, sizeof *entry + stack->count * (sizeof(uintptr_t) + sizeof(uint32_t)));
    if (!entry)
        return NULL;
    entry->count = stack->count;
    memcpy(entry->words, stack->words, stack->count * sizeof(uintptr_t));
    memcpy(entry->words + stack->count, stack->distances, stack->count * sizeof(uint32_t));
    entry->cached.next = tp_hash_table_get(&cache->entries, site);
    if (!tp_hash_table_put(&cache->entries, site, entry)) {
        tp_cached_free_chain(&entry->cached);
        return NULL;
    }
    struct tp_cached *last = &entry->cached;
    for (unsigned length = 1; length < MAX_CANDIDATES && last->next; length++)
        last = last->next;
    tp_cached_free_chain(last->next);
    last->next = NULL;
    return entry;
}

__attribute__((noinline)) static uint64_t unwind(struct tp_cache *cache, uint64_t site, uintptr_t anchor,
                                                 struct cached_stack *cached)
{
    uint32_t generation = tp_definition_generation();
    struct unwound *stack = calloc(1, sizeof *stack);
    if (!stack) {
        tp_add_relaxed(&tp_lost.contexts, 1);
        return 0;
    }
    stack->anchor = anchor;
    stack->cacheable = true;
    _Unwind_Backtrace(add_frame, stack);
    uint64_t key = define_stack(stack);
    if (cached && cached->key && key) {
        tp_add_relaxed(&verified, 1);
        if (cached->key != key)
            tp_warn_once("the fast path differs from the slow one for a native stack");
    }
    if (!cached && key && stack->cacheable)
        cached = add_to_cache(cache, site, stack);
    free(stack);
    if (cached) {
        cached->key = key;
        cached->generation = generation;
    }
    return key;
}

// Not inlined: its frame is the anchor, the same on the fast and the slow path.
__attribute__((noinline)) uint64_t tp_native_stack(struct tp_thread *thread, uint64_t hint)
{
    uintptr_t anchor = (uintptr_t)__builtin_frame_address(0);
    uint64_t site = tp_mix(anchor, hint);
    struct cached_stack *cached = find_cached(cache_of(thread), site, anchor);
    if (cached && cached->key && cached->generation == tp_definition_generation() && !tp_settings.verify)
        return cached->key;
    uint64_t key = unwind(cache_of(thread), site, anchor, cached);
    // A tail call would give the anchor's frame away.
    __asm__ volatile("" ::: "memory");
    return key;
}

uint64_t tp_native_stacks_verified(void)
{
    return tp_load_relaxed(&verified);
}

#include "converters/util/arena.h"

#include "converters/util/memory.h"

#include <stdalign.h>

enum {
    SMALLEST_BLOCK = 1 << 10,
    // Up to this size blocks stay small, as thousands of processes each have such an arena.
    SMALL_ARENA = 64 << 10,
    LARGEST_USUAL_BLOCK = 8 << 20,
    ALIGNMENT = 8,
};

struct tp_arena_block {
    struct tp_arena_block *older;
    size_t size;
    alignas(ALIGNMENT) char data[];
};

static void begin_block(struct tp_arena *arena, struct tp_arena_block *block, size_t size)
{
    *block = (struct tp_arena_block){arena->blocks, size};
    arena->blocks = block;
    arena->left = size;
}

static void *take(struct tp_arena *arena, size_t size)
{
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    if (size > arena->left || !arena->blocks) {
        bool grows = arena->blocks && TP_MAX(arena->used, arena->blocks->size) >= SMALL_ARENA;
        size_t usual = grows ? TP_MIN(2 * arena->blocks->size, LARGEST_USUAL_BLOCK) : SMALLEST_BLOCK;
        size_t block_size = TP_MAX(size, usual);
        begin_block(arena, tp_checked(malloc(sizeof(struct tp_arena_block) + block_size)), block_size);
    }
    void *memory = arena->blocks->data + arena->blocks->size - arena->left;
    arena->left -= size;
    arena->used += size;
    return memory;
}

void *tp_arena_alloc(struct tp_arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

void *tp_arena_copy(struct tp_arena *arena, const void *data, size_t size)
{
    char *copy = take(arena, size + 1);
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *tp_arena_strdup(struct tp_arena *arena, const char *text)
{
    return tp_arena_copy(arena, text, strlen(text));
}

void *tp_arena_take(struct tp_arena *arena, size_t size)
{
    if (arena->limit && arena->used + size > arena->limit) {
        arena->exceeded = true;
        return NULL;
    }
    return take(arena, size);
}

static void *take_within_limit(void *arena, size_t size)
{
    return tp_arena_take(arena, size);
}

static void keep(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

void *tp_arena_unpack(struct tp_arena *arena, const ProtobufCMessageDescriptor *type, const void *data,
                      size_t size)
{
    ProtobufCAllocator allocator = {take_within_limit, keep, arena};
    return protobuf_c_message_unpack(type, &allocator, size, data);
}

void *tp_arena_clone(struct tp_arena *arena, const ProtobufCMessage *message, size_t *size)
{
    TP_FREED uint8_t *packed = tp_alloc(protobuf_c_message_get_packed_size(message), 1);
    size_t packed_size = protobuf_c_message_pack(message, packed);
    if (size)
        *size += packed_size;
    return tp_arena_unpack(arena, message->descriptor, packed, packed_size);
}

void tp_arena_release(struct tp_arena *arena)
{
    for (struct tp_arena_block *block = arena->blocks, *older; block; block = older) {
        older = block->older;
        free(block);
    }
    *arena = (struct tp_arena){.limit = arena->limit};
}

void tp_arena_reset(struct tp_arena *arena)
{
    struct tp_arena_block *newest = arena->blocks;
    arena->blocks = newest ? newest->older : NULL;
    tp_arena_release(arena);
    if (newest)
        begin_block(arena, newest, newest->size);
}

void *tp_arena_message(struct tp_arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = tp_arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

// Memory that is released all at once. A zeroed arena is empty. One thread at a time.
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>
#include <stddef.h>

struct tp_arena {
    // The newest, and the bytes left in it.
    struct tp_arena_block *blocks;
    size_t left;
    // Bytes handed out.
    size_t used;
    // Take and unpack fail, and set exceeded, rather than let used pass a limit above 0.
    size_t limit;
    bool exceeded;
};

// Zeroed.
void *tp_arena_alloc(struct tp_arena *arena, size_t size);
// Not zeroed. NULL if it needs more than the limit.
void *tp_arena_take(struct tp_arena *arena, size_t size);
// Adds a NUL after the copy.
void *tp_arena_copy(struct tp_arena *arena, const void *data, size_t size);
char *tp_arena_strdup(struct tp_arena *arena, const char *text);

// A message with its default values.
void *tp_arena_message(struct tp_arena *arena, const ProtobufCMessageDescriptor *type);
// Decodes a protobuf message into the arena. NULL if it is malformed or needs more than the limit.
void *tp_arena_unpack(struct tp_arena *arena, const ProtobufCMessageDescriptor *type, const void *data,
                      size_t size);

// A deep copy of a message, or NULL if it needs more than the limit. Adds its encoded size to *size, if
// given.
void *tp_arena_clone(struct tp_arena *arena, const ProtobufCMessage *message, size_t *size);

// Both end the life of all that the arena handed out. Reset keeps some memory for reuse.
void tp_arena_reset(struct tp_arena *arena);
void tp_arena_release(struct tp_arena *arena);

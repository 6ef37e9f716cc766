#pragma once

#include "converters/util/base.h"

#include <protobuf-c/protobuf-c.h>

static inline void tp_buffer_message(struct tp_buffer *out, const ProtobufCMessage *message)
{
    char *room = tp_buffer_room(out, protobuf_c_message_get_packed_size(message));
    out->size += protobuf_c_message_pack(message, (uint8_t *)room);
}

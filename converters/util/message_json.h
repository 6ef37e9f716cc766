// Any protobuf message as JSON, with its schema's field names.
#pragma once

#include "converters/util/json.h"

// Points *values at the field's array of values, and returns their number: 0 for the absent part of a oneof.
size_t tp_field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                       const void **values);

// Adds the fields with those names, which end with NULL, to the open object, or for NULL all fields. Bytes
// are hex, and an absent message is null.
void tp_json_fields(struct tp_json *json, const ProtobufCMessage *message, const char *const *names);

// An object with all fields, or null for NULL.
void tp_json_message(struct tp_json *json, const char *key, const ProtobufCMessage *message);

// The value's name in lower case and without its enum's prefix, such as "launch_ex" for API_LAUNCH_EX.
void tp_json_enum(struct tp_json *json, const char *key, const ProtobufCEnumDescriptor *type, int value);

void tp_json_hex(struct tp_json *json, const char *key, const uint8_t *bytes, size_t size);

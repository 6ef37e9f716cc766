#include "converters/util/message_json.h"

void tp_json_enum(struct tp_json *json, const char *key, const ProtobufCEnumDescriptor *type, int value)
{
    const ProtobufCEnumValue *known = protobuf_c_enum_descriptor_get_value(type, value);
    if (!known) {
        tp_json_int(json, key, value);
        return;
    }
    // The prefix has one word for each capital of the enum's name.
    const char *name = known->name;
    for (const char *at = type->short_name; *at; at++)
        if (isupper((unsigned char)*at) && strchr(name, '_'))
            name = strchr(name, '_') + 1;
    TP_FREED char *lower = tp_lower_case(name);
    tp_json_string(json, key, lower);
}

void tp_json_hex(struct tp_json *json, const char *key, const uint8_t *bytes, size_t size)
{
    TP_FREED char *digits = tp_write_hex(bytes, size, tp_alloc(size + 1, 2));
    tp_json_string(json, key, digits);
}

static void write_element(struct tp_json *json, const char *key, const ProtobufCFieldDescriptor *field,
                          const void *values, size_t i)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        tp_json_int(json, key, ((const int32_t *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        tp_json_int(json, key, ((const int64_t *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        tp_json_uint(json, key, ((const uint32_t *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        tp_json_uint(json, key, ((const uint64_t *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        tp_json_double(json, key, ((const float *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        tp_json_double(json, key, ((const double *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        tp_json_bool(json, key, ((const protobuf_c_boolean *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        tp_json_enum(json, key, field->descriptor, ((const int *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_STRING:
        tp_json_string(json, key, ((char *const *)values)[i]);
        break;
    case PROTOBUF_C_TYPE_BYTES: {
        const ProtobufCBinaryData *bytes = (const ProtobufCBinaryData *)values + i;
        tp_json_hex(json, key, bytes->data, bytes->len);
        break;
    }
    case PROTOBUF_C_TYPE_MESSAGE:
        tp_json_message(json, key, ((ProtobufCMessage *const *)values)[i]);
        break;
    }
}

size_t tp_field_values(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
                       const void **values)
{
    const void *quantifier = (const char *)message + field->quantifier_offset;
    *values = (const char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return !(field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) || *(const uint32_t *)quantifier == field->id;
    *values = *(void *const *)*values;
    return *(const size_t *)quantifier;
}

static void write_field(struct tp_json *json, const ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    const void *values;
    size_t count = tp_field_values(message, field, &values);
    bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
    if (is_list)
        tp_json_array(json, field->name);
    for (size_t i = 0; i < count; i++)
        write_element(json, is_list ? NULL : field->name, field, values, i);
    if (is_list)
        tp_json_end_array(json);
}

void tp_json_fields(struct tp_json *json, const ProtobufCMessage *message, const char *const *names)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (unsigned i = 0; names ? names[i] != NULL : i < type->n_fields; i++)
        write_field(json, message,
                    names ? protobuf_c_message_descriptor_get_field_by_name(type, names[i])
                          : &type->fields[i]);
}

void tp_json_message(struct tp_json *json, const char *key, const ProtobufCMessage *message)
{
    if (!message) {
        tp_json_null(json, key);
        return;
    }
    TP_JSON_OBJECT(json, key)
        tp_json_fields(json, message, NULL);
}

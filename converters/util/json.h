// Writes compact JSON into a buffer, and places the commas. Any bytes give valid JSON: malformed UTF-8
// becomes U+FFFD, and NaN and the infinities become strings. Start with `struct tp_json json = {.out =
// buffer}`.
//
// Every function takes the key of the member that it writes: NULL in an array or at the top level. One thread
// at a time.
#pragma once

#include "converters/util/base.h"

struct tp_json {
    struct tp_buffer *out;
    // A comma must precede the next value.
    bool after_value;
};

void tp_json_object(struct tp_json *json, const char *key);
void tp_json_end_object(struct tp_json *json);
void tp_json_array(struct tp_json *json, const char *key);
void tp_json_end_array(struct tp_json *json);
// Ends a top-level value with a newline, after which another may follow.
void tp_json_end_line(struct tp_json *json);

// A NULL text is written as null.
void tp_json_string(struct tp_json *json, const char *key, const char *text);
void tp_json_bytes(struct tp_json *json, const char *key, const char *text, size_t size);
void tp_json_int(struct tp_json *json, const char *key, int64_t value);
void tp_json_uint(struct tp_json *json, const char *key, uint64_t value);
// With the fewest digits that read back as the same value, and with a point or an exponent.
void tp_json_double(struct tp_json *json, const char *key, double value);
// The same, but null for a value that is not finite, which stands for an unknown one.
void tp_json_figure(struct tp_json *json, const char *key, double value);
void tp_json_bool(struct tp_json *json, const char *key, bool value);
void tp_json_null(struct tp_json *json, const char *key);
void tp_json_uint32s(struct tp_json *json, const char *key, const uint32_t *values, size_t count);
void tp_json_int64s(struct tp_json *json, const char *key, const int64_t *values, size_t count);
// Copies a value, or with a NULL key a run of members, that is valid JSON already. Empty text adds nothing.
void tp_json_raw(struct tp_json *json, const char *key, const char *text, size_t size);

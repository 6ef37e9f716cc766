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

// The statement that follows writes the contents. It must not be left by return, break or continue.
#define TP_JSON_OBJECT(json, key) TP_JSON_BLOCK(object, json, (tp_json_object(json, key), true), __LINE__)
#define TP_JSON_ARRAY(json, key) TP_JSON_BLOCK(array, json, (tp_json_array(json, key), true), __LINE__)
// Unless known, this writes null and skips the statement.
#define TP_JSON_OBJECT_IF(json, key, known)                                                                  \
    TP_JSON_BLOCK(object, json,                                                                              \
                  (known) ? (tp_json_object(json, key), true) : (tp_json_null(json, key), false), __LINE__)
#define TP_JSON_BLOCK(kind, json, begin, line) TP_JSON_ONCE(kind, json, begin, line)
#define TP_JSON_ONCE(kind, json, begin, line)                                                                \
    for (bool open_##line = (begin); open_##line; open_##line = false, tp_json_end_##kind(json))

// For an object or array that no one block holds.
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

#include "converters/util/json.h"

enum {
    COPIED_AT_ONCE = 4096,
};

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

// Writes the character that begins text, and returns its length.
static size_t write_special(struct tp_buffer *out, const char *text, size_t size)
{
    uint32_t character;
    size_t length = tp_utf8_decode(text, size, &character);
    if (!length) {
        tp_buffer_text(out, TP_REPLACEMENT_CHARACTER);
        return 1;
    }
    static const char *const escapes[] = {['\t'] = "\\t", ['\n'] = "\\n", ['"'] = "\\\"", ['\\'] = "\\\\"};
    if (character < TP_COUNT(escapes) && escapes[character])
        tp_buffer_text(out, escapes[character]);
    else if (tp_is_control(character))
        tp_buffer_printf(out, "\\u%04x", character);
    else
        tp_buffer_add(out, text, length);
    return length;
}

// Whether all eight bytes are plain. A borrow or carry reaches the next byte only from one that is not.
static inline bool are_plain(uint64_t bytes)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t control = bytes - ' ' * ones;
    uint64_t quote = (bytes ^ '"' * ones) - ones;
    uint64_t backslash = (bytes ^ '\\' * ones) - ones;
    return !((bytes | (bytes + ones) | control | quote | backslash) & 0x80 * ones);
}

// Copies the plain bytes that begin text, and returns how many there are.
static inline size_t copy_plain(char *to, const char *text, size_t size)
{
    size_t at = 0;
    for (uint64_t bytes; at + sizeof bytes <= size; at += sizeof bytes) {
        memcpy(&bytes, text + at, sizeof bytes);
        if (!are_plain(bytes))
            break;
        memcpy(to + at, &bytes, sizeof bytes);
    }
    for (; at < size && is_plain((unsigned char)text[at]); at++)
        to[at] = text[at];
    return at;
}

static inline void write_quoted(struct tp_buffer *out, const char *text, size_t size)
{
    tp_buffer_char(out, '"');
    while (size) {
        size_t most = size < COPIED_AT_ONCE ? size : COPIED_AT_ONCE;
        size_t done = copy_plain(tp_buffer_room(out, most), text, most);
        out->size += done;
        if (done < most)
            done += write_special(out, text + done, size - done);
        text += done;
        size -= done;
    }
    tp_buffer_char(out, '"');
}

static inline void begin_value(struct tp_json *json, const char *key)
{
    if (json->after_value)
        tp_buffer_char(json->out, ',');
    json->after_value = true;
    if (key) {
        write_quoted(json->out, key, strlen(key));
        tp_buffer_char(json->out, ':');
    }
}

static void punctuate(struct tp_json *json, char mark, bool ends_value)
{
    tp_buffer_char(json->out, mark);
    json->after_value = ends_value;
}

void tp_json_object(struct tp_json *json, const char *key)
{
    begin_value(json, key);
    punctuate(json, '{', false);
}

void tp_json_end_object(struct tp_json *json)
{
    punctuate(json, '}', true);
}

void tp_json_array(struct tp_json *json, const char *key)
{
    begin_value(json, key);
    punctuate(json, '[', false);
}

void tp_json_end_array(struct tp_json *json)
{
    punctuate(json, ']', true);
}

void tp_json_end_line(struct tp_json *json)
{
    punctuate(json, '\n', false);
}

void tp_json_string(struct tp_json *json, const char *key, const char *text)
{
    if (text)
        tp_json_bytes(json, key, text, strlen(text));
    else
        tp_json_null(json, key);
}

void tp_json_bytes(struct tp_json *json, const char *key, const char *text, size_t size)
{
    begin_value(json, key);
    write_quoted(json->out, text, size);
}

void tp_json_int(struct tp_json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    tp_buffer_int(json->out, value);
}

void tp_json_uint(struct tp_json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    tp_buffer_uint(json->out, value);
}

void tp_json_double(struct tp_json *json, const char *key, double value)
{
    if (!isfinite(value)) {
        tp_json_string(json, key, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    begin_value(json, key);
    tp_buffer_text(json->out, text);
    if (!strpbrk(text, ".e"))
        tp_buffer_text(json->out, ".0");
}

void tp_json_figure(struct tp_json *json, const char *key, double value)
{
    if (isfinite(value))
        tp_json_double(json, key, value);
    else
        tp_json_null(json, key);
}

void tp_json_bool(struct tp_json *json, const char *key, bool value)
{
    begin_value(json, key);
    tp_buffer_text(json->out, value ? "true" : "false");
}

void tp_json_null(struct tp_json *json, const char *key)
{
    begin_value(json, key);
    tp_buffer_text(json->out, "null");
}

void tp_json_uint32s(struct tp_json *json, const char *key, const uint32_t *values, size_t count)
{
    TP_JSON_ARRAY(json, key)
        for (size_t i = 0; i < count; i++)
            tp_json_uint(json, NULL, values[i]);
}

void tp_json_int64s(struct tp_json *json, const char *key, const int64_t *values, size_t count)
{
    TP_JSON_ARRAY(json, key)
        for (size_t i = 0; i < count; i++)
            tp_json_int(json, NULL, values[i]);
}

void tp_json_raw(struct tp_json *json, const char *key, const char *text, size_t size)
{
    if (!size)
        return;
    begin_value(json, key);
    tp_buffer_add(json->out, text, size);
}

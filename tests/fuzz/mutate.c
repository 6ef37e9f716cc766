#include "tests/fuzz/mutate.h"

#include "proto/varint.h"

#include <protobuf-c/protobuf-c.h>

enum {
    MAX_FIELD_NUMBER = 32,
};

struct span {
    const uint8_t *start;
    const uint8_t *end;
};

static uint64_t state;

void tp_fuzz_seed(uint64_t seed)
{
    state = seed;
}

size_t tp_fuzz_below(size_t limit)
{
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (size_t)(state >> 33) % limit;
}

static size_t size_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

static void add_span(struct tp_buffer *out, struct span span)
{
    tp_buffer_add(out, span.start, size_of(span));
}

static bool take_varint(struct span *rest, uint64_t *value)
{
    return tp_varint_get(&rest->start, rest->end, value);
}

static void add_varint(struct tp_buffer *out, uint64_t value)
{
    uint8_t bytes[TP_MAX_VARINT_BYTES];
    add_span(out, (struct span){bytes, tp_varint_put(bytes, value)});
}

// Ids and counts go wrong near their old value or 0, and arithmetic at the powers of two.
static uint64_t changed_number(uint64_t value)
{
    const uint64_t centres[] = {value, 0, UINT64_C(1) << 32, UINT64_C(1) << 63,
                                UINT64_C(1) << tp_fuzz_below(64)};
    return centres[tp_fuzz_below(sizeof centres / sizeof *centres)] + tp_fuzz_below(7) - 3;
}

static bool take_field(struct span *rest, uint64_t *tag, struct span *content)
{
    uint64_t size;
    if (!take_varint(rest, tag) || *tag < 8)
        return false;
    content->start = rest->start;
    switch (*tag & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        if (!take_varint(rest, &size))
            return false;
        size = 0;
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        if (!take_varint(rest, &size))
            return false;
        content->start = rest->start;
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        size = 8;
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        size = 4;
        break;
    default:
        return false;
    }
    if (size > size_of(*rest))
        return false;
    content->end = rest->start += size;
    return true;
}

// A packed column, a text or one number.
static void add_with_changed_varint(struct tp_buffer *out, struct span content)
{
    uint64_t value;
    struct span rest = {content.start + (size_of(content) ? tp_fuzz_below(size_of(content)) : 0),
                        content.end};
    while (rest.start > content.start && rest.start[-1] >= 0x80)
        rest.start--;
    add_span(out, (struct span){content.start, rest.start});
    take_varint(&rest, &value);
    add_varint(out, changed_number(value));
    add_span(out, rest);
}

// NOLINTBEGIN(misc-no-recursion): no deeper than the input nests.
static bool add_changed_message(struct tp_buffer *out, struct span message);

static void add_changed_content(struct tp_buffer *out, uint64_t tag, struct span content)
{
    if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_VARINT) {
        add_with_changed_varint(out, content);
    } else if ((tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        struct tp_buffer inner = {0};
        if (!add_changed_message(&inner, content) && tp_fuzz_below(8))
            add_with_changed_varint(&inner, content);
        add_varint(out, inner.size);
        tp_buffer_add(out, inner.data, inner.size);
        tp_buffer_release(&inner);
    } else {
        // The two highest bytes of a float make it tiny, huge, negative or NaN.
        static const uint8_t edges[] = {0, 0x7e, 0x7f, 0x80, 0xf0, 0xff};
        add_span(out, (struct span){content.start, content.end - 2});
        for (unsigned i = 0; i < 2; i++)
            tp_buffer_char(out, (char)edges[tp_fuzz_below(sizeof edges)]);
    }
}

// Adds nothing if the bytes are no message.
static bool add_changed_message(struct tp_buffer *out, struct span message)
{
    struct span chosen = {0};
    struct span content;
    uint64_t tag;
    size_t weights = 0;
    for (struct span rest = message; size_of(rest);) {
        const uint8_t *start = rest.start;
        if (!take_field(&rest, &tag, &content))
            return false;
        // A larger field has more to change.
        size_t weight = 8 + size_of(content);
        weights += weight;
        chosen = tp_fuzz_below(weights) < weight ? (struct span){start, rest.start} : chosen;
    }
    if (!chosen.start)
        return false;
    add_span(out, (struct span){message.start, chosen.start});
    switch (tp_fuzz_below(16)) {
    case 0:
        break;
    case 1:
        add_span(out, chosen);
        add_span(out, chosen);
        break;
    case 2:
        add_span(out, chosen);
        add_varint(out, (1 + tp_fuzz_below(MAX_FIELD_NUMBER)) << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
        add_varint(out, changed_number(0));
        break;
    default:
        take_field(&(struct span){chosen.start, chosen.end}, &tag, &content);
        add_varint(out, tag);
        add_changed_content(out, tag, content);
    }
    add_span(out, (struct span){chosen.end, message.end});
    return true;
}
// NOLINTEND(misc-no-recursion)

bool tp_fuzz_mutate_field(struct tp_buffer *input)
{
    const uint8_t *data = (const uint8_t *)input->data;
    if (input->size < 3 || data[0] % 2 == 0)
        return false;
    const uint8_t *target = data + 1 + tp_fuzz_below(input->size - 1);
    const uint8_t *end = data + input->size;
    struct span message = {data + 1, data + 1};
    while (message.end <= target) {
        size_t left = (size_t)(end - message.end);
        size_t size = left < 2 ? left : message.end[0] | (size_t)message.end[1] << 8;
        if (size + 2 > left)
            return false;
        message = (struct span){message.end + 2, message.end + 2 + size};
    }
    struct tp_buffer out = {0};
    add_span(&out, (struct span){data, message.start});
    size_t start = out.size;
    if (!add_changed_message(&out, message) || out.size - start > UINT16_MAX) {
        tp_buffer_release(&out);
        return false;
    }
    out.data[start - 2] = (char)(out.size - start);
    out.data[start - 1] = (char)((out.size - start) >> 8);
    add_span(&out, (struct span){message.end, end});
    tp_buffer_release(input);
    *input = out;
    return true;
}

// protobuf-c is the reference for every encoding of a frame, whole or damaged.
#include "converters/trace/decode.h"
#include "proto/format_limits.h"
#include "proto/varint.h"
#include "tests/unit/unit.h"

// Launches in two parts: time_ns packed, then as a single value, then packed again, around unknown fields of
// each wire type. Then Executions with the extreme values and an untimed row, and a clock.
static const char frame[] = "\x32\x0b\x12\x03\x02\xff\x01\x10\x05\x7a\x02hi"
                            "\x32\x15\x79"
                            "12345678\x12\x01\x04\x7d"
                            "1234\x78\x07\x0a\x00"
                            "\x3a\x19\x12\x14\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
                            "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01\x3a\x01\x01"
                            "\x08\x09";

#define ASSERT_SAME_COLUMN(table, name, type, flags)                                                         \
    if (expected->table) {                                                                                   \
        assert_int_equal(actual->table->n_##name, expected->table->n_##name);                                \
        for (size_t i = 0; i < expected->table->n_##name; i++)                                               \
            assert_int_equal(actual->table->name[i], expected->table->name[i]);                              \
    }

// Returns whether the bytes are a frame.
static bool compare(const char *bytes, size_t size)
{
    struct tp_arena arena = {0};
    struct tp_buffer message = {.data = tp_memdup(bytes, size), .size = size};
    const Tpagent__Frame *expected = tp_arena_unpack(&arena, &tpagent__frame__descriptor, bytes, size);
    const Tpagent__Frame *actual = tp_unpack_frame(&arena, &message);
    assert_int_equal(actual != NULL, expected != NULL);
    if (actual && expected) {
        assert_int_equal(actual->monotonic_ns, expected->monotonic_ns);
        TP_COLUMNS_launch(ASSERT_SAME_COLUMN, launches);
        TP_COLUMNS_execution(ASSERT_SAME_COLUMN, executions);
    }
    tp_buffer_release(&message);
    tp_arena_release(&arena);
    return actual != NULL;
}

UNIT_TEST(a_column_may_come_in_pieces)
{
    assert_true(compare(frame, sizeof frame - 1));
}

UNIT_TEST(a_frame_that_is_cut_or_has_a_flipped_bit_reads_as_in_protobuf_c)
{
    char changed[sizeof frame];
    for (size_t at = 0; at < sizeof frame - 1; at++) {
        compare(frame, at);
        for (int bit = 0; bit < 8; bit++) {
            memcpy(changed, frame, sizeof frame);
            changed[at] = (char)(changed[at] ^ 1 << bit);
            compare(changed, sizeof frame - 1);
        }
    }
}

// Launches with that many values of correlation, in a piece each or all in one.
static size_t rows_read_of(size_t rows, bool in_pieces)
{
    TP_SCOPED(tp_buffer) message = {0};
    uint8_t head[2 + 2 * TP_MAX_VARINT_BYTES] = {0x32};
    uint8_t *end = tp_varint_put(head + 1, in_pieces ? 2 * rows : 1 + tp_varint_size(rows) + rows);
    if (!in_pieces) {
        *end = 0x0a;
        end = tp_varint_put(end + 1, rows);
    }
    tp_buffer_add(&message, head, (size_t)(end - head));
    for (size_t i = 0; i < rows; i++)
        tp_buffer_text(&message, in_pieces ? "\x08\x02" : "\x02");
    TP_SCOPED(tp_arena) arena = {.limit = 5 * sizeof(int64_t) * TP_MAX_ROWS};
    const Tpagent__Frame *unpacked = tp_unpack_frame(&arena, &message);
    return unpacked ? unpacked->launches->n_correlation : 0;
}

UNIT_TEST(a_column_ends_one_row_beyond_the_limit_in_bounded_memory)
{
    for (int in_pieces = 0; in_pieces < 2; in_pieces++) {
        assert_int_equal(rows_read_of(TP_MAX_ROWS, in_pieces), TP_MAX_ROWS);
        assert_int_equal(rows_read_of(6 * (size_t)TP_MAX_ROWS, in_pieces), TP_MAX_ROWS + 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_column_may_come_in_pieces),
        cmocka_unit_test(a_frame_that_is_cut_or_has_a_flipped_bit_reads_as_in_protobuf_c),
        cmocka_unit_test(a_column_ends_one_row_beyond_the_limit_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

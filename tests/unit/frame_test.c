#include "proto/frame.h"
#include "tests/unit/unit.h"

enum {
    MAX_PLACES = 40,
};

static size_t size_after_round_trip(const struct tp_packed *packed)
{
    size_t size;
    struct tp_frame_header header;
    uint8_t *frame = tp_frame_encode_packed(packed, 1, &size);
    uint8_t *inflated = malloc(packed->size + 1);
    assert_non_null(frame);
    assert_int_equal(tp_frame_header_read(frame, &header), TP_FRAME_OK);
    assert_int_equal(header.inflated_size, packed->size);
    assert_int_equal(tp_frame_inflate(&header, frame + TP_FRAME_HEADER_BYTES, inflated), TP_FRAME_OK);
    assert_memory_equal(inflated, packed->data, packed->size);
    free(inflated);
    free(frame);
    return size;
}

// Random bytes leave zlib the least room. The places may touch each other and both ends.
UNIT_TEST(a_message_comes_back_wherever_its_noise_lies)
{
    static uint8_t data[MAX_PLACES * 80000];
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)(rand_r(&seed) >> 8);
    for (size_t count = 0; count <= MAX_PLACES; count++) {
        struct tp_noise noise[MAX_PLACES];
        size_t size = 0;
        for (size_t i = 0; i < count; i++) {
            noise[i].offset = size + (size_t)rand_r(&seed) % 3;
            noise[i].size = 1000 + (size_t)rand_r(&seed) % (count % 4 ? 100 : 70000);
            size = noise[i].offset + noise[i].size;
        }
        size_after_round_trip(&(struct tp_packed){data, size + count % 2, noise, count});
    }
}

UNIT_TEST(repeats_are_found_before_and_after_noise_but_not_in_it)
{
    static uint8_t data[3 << 16];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)i;
    size_t size = size_after_round_trip(
        &(struct tp_packed){data, sizeof data, &(struct tp_noise){1 << 16, 1 << 16}, 1});
    assert_in_range(size, 1 << 16, (1 << 16) + 4096);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_comes_back_wherever_its_noise_lies),
        cmocka_unit_test(repeats_are_found_before_and_after_noise_but_not_in_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

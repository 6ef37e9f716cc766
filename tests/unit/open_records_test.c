// The source is included, so that a test can hold a writer between taking its slot and filling it.
#include "agent/context/torch/open_records.c" // NOLINT(bugprone-suspicious-include)
#include "tests/unit/unit.h"

// Here a record is its name.
#define RECORD(name) ((const struct tp_torch_record *)(name))

static const char *name_of(const struct tp_torch_record *record)
{
    return (const char *)record;
}

static bool never(void)
{
    return false;
}

static int no_task(void)
{
    return -1;
}

struct tp_libtorch tp_libtorch = {.name = name_of, .is_grad_enabled = never, .graph_task = no_task};

enum tp_torch_record_kind tp_torch_kind_of(const struct tp_torch_record *record)
{
    (void)record;
    return TP_TORCH_USER_SCOPE;
}

struct tp_torch_values tp_torch_inputs_of(const struct tp_torch_record *record)
{
    (void)record;
    return (struct tp_torch_values){0};
}

void tp_torch_append_inputs(struct tp_bytes *out, struct tp_torch_values inputs)
{
    (void)out;
    (void)inputs;
}

static const char outer[] = "outer", inner[] = "inner";

static void end_elsewhere(const char *name)
{
    tp_open_records_end(&(struct tp_open_records){0}, RECORD(name));
}

UNIT_TEST(a_stray_is_dropped_once_while_an_earlier_writer_is_held_up)
{
    struct tp_open_records open = {0};
    tp_open_records_push(&open, RECORD(outer), NULL, 0);
    tp_open_records_push(&open, RECORD(inner), NULL, 0);
    uint32_t held_turn = atomic_fetch_add(&strays.taken, 1);
    end_elsewhere(inner);
    assert_ptr_equal(tp_innermost_record(&open)->record, outer);

    tp_open_records_push(&open, RECORD(inner), NULL, 0);
    uint32_t next_turn = atomic_exchange(&strays.taken, held_turn);
    end_elsewhere(outer);
    atomic_store(&strays.taken, next_turn);
    assert_ptr_equal(tp_innermost_record(&open)->record, inner);
    assert_int_equal(tp_open_record_count(&open), 1);
    tp_open_records_free(&open);
}

UNIT_TEST(the_same_address_can_stray_again_and_again)
{
    struct tp_open_records open = {0};
    for (unsigned i = 0; i < 5 * TP_KEPT_STRAYS; i++) {
        tp_open_records_push(&open, RECORD(inner), NULL, 0);
        assert_non_null(tp_innermost_record(&open));
        end_elsewhere(inner);
        assert_null(tp_innermost_record(&open));
    }
    tp_open_records_free(&open);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stray_is_dropped_once_while_an_earlier_writer_is_held_up),
        cmocka_unit_test(the_same_address_can_stray_again_and_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Properties of the profile's table and of its file, on random tables. A failure names its seed.
#include "converters/profile/query.h"
#include "converters/summary/file.h"
#include "converters/util/frame_file.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEEDS = 40,
    PARTS = 4,
};

static struct tp_names *names;
static unsigned seed;
static unsigned state_of_dice;

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            fail_msg("seed %u: %s", seed, #condition);                                                       \
    } while (0)

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&state_of_dice) % limit;
}

static const char *random_text(void)
{
    static const char *const texts[] = {"gemm", "softmax", "", "a b\n", "\xc3\xa9"};
    return tp_names_text(names, texts[below(TP_COUNT(texts))]);
}

static union tp_key_part random_part(const struct tp_dimension *dimension)
{
    struct tp_fact fact = {random_text(), random_text()};
    struct tp_call call = {.function = random_text(), .line = below(2)};
    call.caller = below(2) ? tp_names_call(names, call) : NULL;
    switch (dimension->type) {
    case TP_TEXT:
        return (union tp_key_part){.text = random_text()};
    case TP_CALL:
        return (union tp_key_part){.call = tp_names_call(names, call)};
    case TP_FACTS:
        return (union tp_key_part){.facts = tp_names_facts(names, &fact, 1)};
    case TP_CHOICE:
        return (union tp_key_part){.number = below(dimension->choices)};
    case TP_NUMBER:
        break;
    }
    return (union tp_key_part){.number = UINT64_C(1) << below(64)};
}

// Its rows use two dimensions each, so that tables have keys in common. Sums of quarters are exact.
static struct tp_table random_table(void)
{
    struct tp_table table = {0};
    for (unsigned rows = below(300); rows; rows--) {
        union tp_key_parts key = {0};
        for (int used = 0; used < 2; used++) {
            size_t at = below(TP_DIMENSIONS);
            key.parts[at] = random_part(&tp_dimensions[at]);
        }
        key.key.kernel = key.key.kernel ? key.key.kernel : tp_names_text(names, "kernel");
        struct tp_row *row = tp_table_row(&table, &key.key);
        for (unsigned runs = 1 + below(5); runs; runs--)
            tp_row_observe(row, (uint64_t)below(1000) << below(20), below(2) ? 1 : below(40) / 4.0);
        struct tp_measures more = {.steps = below(9),
                                   .calls = below(9),
                                   .bytes = below(99) / 4.0,
                                   .flops = below(99),
                                   .masked_flops = below(9),
                                   .hidden_ns = below(9),
                                   .variance = below(9),
                                   .covariance = below(9) - 4.0};
        tp_measures_add(&row->sum, &more, 1);
    }
    return table;
}

static bool are_equal(const struct tp_table *a, const struct tp_table *b)
{
    bool equal = a->rows.count == b->rows.count;
    for (size_t i = 0; equal && i < a->rows.count; i++) {
        const struct tp_row *x = &a->rows.items[i], *y = &b->rows.items[i];
        TP_SCOPED(tp_buffer) left = {0};
        TP_SCOPED(tp_buffer) right = {0};
        tp_stats_pack(&x->stats, &left);
        tp_stats_pack(&y->stats, &right);
        union tp_measure_values sums[] = {{x->sum}, {y->sum}};
        equal = memcmp(&x->key, &y->key, sizeof x->key) == 0 && left.size == right.size &&
                memcmp(left.data, right.data, left.size) == 0;
        for (size_t k = 0; k < TP_MEASURES; k++)
            equal &= sums[0].values[k] == sums[1].values[k];
    }
    return equal;
}

static struct tp_process_summary *random_process(const char *id)
{
    Tpagent__Header header = TPAGENT__HEADER__INIT;
    Tpagent__Totals totals = TPAGENT__TOTALS__INIT;
    header.process = (char *)id;
    struct tp_process_summary *process = tp_process_summary_new(&header, &totals);
    for (size_t i = 0; i < TP_BREAKDOWNS; i++) {
        struct tp_table table = below(3) ? (struct tp_table){0} : random_table();
        tp_pack_table(&process->tables[i], names, &table);
    }
    return process;
}

// Writes the summary, reads it back into `read`, and gives the file's bytes.
static struct tp_buffer store(struct tp_summary *summary, struct tp_summary *read)
{
    char path[] = "/tmp/profile_test.XXXXXX";
    close(mkstemp(path));
    tp_summary_settle(summary);
    CHECK(tp_summary_write(summary, path));
    CHECK(tp_summary_read(read, path) == NULL);
    struct stat status = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(fd >= 0 && fstat(fd, &status) == 0);
    struct tp_buffer bytes = {0};
    CHECK(tp_read_at(fd, tp_buffer_room(&bytes, (size_t)status.st_size), (size_t)status.st_size, 0));
    bytes.size = (size_t)status.st_size;
    close(fd);
    unlink(path);
    return bytes;
}

static void decoding_gives_what_was_encoded(void)
{
    TP_SCOPED(tp_summary) summary = {.names = names};
    TP_SCOPED(tp_summary) read = {.names = names};
    TP_PUSH(summary.processes, random_process("a"));
    TP_PUSH(summary.processes, random_process("b"));
    TP_SCOPED(tp_buffer) bytes = store(&summary, &read);
    CHECK(read.processes.count == 2);
    for (size_t p = 0; p < 2; p++) {
        for (size_t i = 0; i < TP_BREAKDOWNS; i++) {
            TP_SCOPED(tp_table) before = tp_unpack_table(&summary.processes.items[p]->tables[i]);
            TP_SCOPED(tp_table) after = tp_unpack_table(&read.processes.items[p]->tables[i]);
            CHECK(are_equal(&before, &after));
        }
    }
}

static void shuffle(size_t order[PARTS])
{
    for (size_t i = 0; i < PARTS; i++) {
        size_t other = below((unsigned)i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

// Some are first merged into a file of their own, and one is given twice.
static struct tp_buffer merge_processes_in_some_order(void)
{
    static const char *const ids[PARTS] = {"a", "b", "c", "d"};
    size_t order[PARTS] = {0}, early = below(PARTS);
    shuffle(order);
    unsigned dice = state_of_dice;
    TP_SCOPED(tp_summary) first = {.names = names};
    TP_SCOPED(tp_summary) all = {.names = names};
    TP_SCOPED(tp_summary) read = {.names = names};
    for (size_t i = 0; i <= PARTS; i++) {
        state_of_dice = seed * PARTS + (unsigned)order[i % PARTS];
        struct tp_summary *to = i < early ? &first : &all;
        TP_PUSH(to->processes, random_process(ids[order[i % PARTS]]));
    }
    state_of_dice = dice;
    TP_SCOPED(tp_buffer) early_bytes = store(&first, &all);
    return store(&all, &read);
}

static void summaries_merge_to_the_same_bytes_in_any_order(void)
{
    TP_SCOPED(tp_buffer) one = merge_processes_in_some_order();
    TP_SCOPED(tp_buffer) other = merge_processes_in_some_order();
    CHECK(one.size == other.size && memcmp(one.data, other.data, one.size) == 0);
}

static void tables_merge_to_the_same_rows_in_any_order(void)
{
    struct tp_table parts[PARTS], merged[2] = {0};
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = random_table();
    for (size_t attempt = 0; attempt < 2; attempt++) {
        size_t order[PARTS] = {0};
        shuffle(order);
        for (size_t i = 0; i < PARTS; i++)
            tp_table_merge(&merged[attempt], &parts[order[i]]);
        tp_table_sort_observed(&merged[attempt]);
    }
    CHECK(are_equal(&merged[0], &merged[1]));
    for (size_t i = 0; i < PARTS; i++)
        tp_table_release(&parts[i]);
    tp_table_release(&merged[0]);
    tp_table_release(&merged[1]);
}

static void subtracting_undoes_merging(void)
{
    TP_SCOPED(tp_table) first = random_table();
    TP_SCOPED(tp_table) second = random_table();
    TP_SCOPED(tp_table) both = {0};
    tp_table_merge(&both, &first);
    tp_table_subtract(&both, &first);
    CHECK(both.rows.count == 0);
    tp_table_merge(&both, &first);
    tp_table_merge(&both, &second);
    tp_table_subtract(&both, &second);
    CHECK(both.rows.count == first.rows.count && tp_table_total(&both).ns == tp_table_total(&first).ns);
    tp_table_subtract(&both, &first);
    CHECK(both.rows.count == 0);
}

static struct tp_key by_kernel(struct tp_names *unused, const struct tp_row *row)
{
    (void)unused;
    return tp_key_by(&row->key, TP_BY(kernel));
}

static void grouping_trimming_and_dividing_keep_the_total(void)
{
    TP_SCOPED(tp_table) table = random_table();
    struct tp_measures total = tp_table_total(&table);
    TP_SCOPED(tp_table) kernels = tp_table_by(&table, TP_BY(kernel));
    tp_table_trim(&table, 10, names, by_kernel);
    CHECK(table.rows.count <= 10 + kernels.rows.count && tp_table_total(&table).ns == total.ns);
    tp_table_regroup(&table, names, by_kernel);
    CHECK(are_equal(&table, &kernels));
    table.steps = 8;
    tp_table_per_step(&table);
    CHECK(tp_table_total(&table).flops == total.flops / 8);
}

UNIT_TEST(no_two_dimensions_share_a_tag)
{
    for (size_t i = 0; i < TP_DIMENSIONS; i++) {
        assert_true(tp_dimensions[i].tag > 1);
        for (size_t k = 0; k < i; k++)
            assert_int_not_equal(tp_dimensions[i].tag, tp_dimensions[k].tag);
    }
}

static void holds_for_each_seed(void **property)
{
    for (seed = 1; seed <= SEEDS; seed++) {
        state_of_dice = seed;
        names = tp_names_new();
        (*(void (**)(void)) * property)();
        tp_names_free(names);
    }
}

#define PROPERTY(check)                                                                                      \
    {                                                                                                        \
        .name = #check, .test_func = holds_for_each_seed, .initial_state = &(void (*)(void))                 \
        {                                                                                                    \
            check                                                                                            \
        }                                                                                                    \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(decoding_gives_what_was_encoded),
        PROPERTY(summaries_merge_to_the_same_bytes_in_any_order),
        PROPERTY(tables_merge_to_the_same_rows_in_any_order),
        PROPERTY(subtracting_undoes_merging),
        PROPERTY(grouping_trimming_and_dividing_keep_the_total),
        cmocka_unit_test(no_two_dimensions_share_a_tag),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

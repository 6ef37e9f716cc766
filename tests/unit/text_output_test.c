#include "common/kernel_names.h"
#include "converters/util/json.h"
#include "converters/util/text.h"
#include "tests/unit/unit.h"

#include <pthread.h>

#include <math.h>

#define BAD TP_REPLACEMENT_CHARACTER

UNIT_TEST(json_places_commas_and_keeps_numbers_exact)
{
    struct tp_buffer out = {0};
    struct tp_json json = {.out = &out};
    tp_json_object(&json, NULL);
    tp_json_int(&json, "min", INT64_MIN);
    tp_json_uint(&json, "max", UINT64_MAX);
    tp_json_raw(&json, NULL, "", 0);
    tp_json_array(&json, "reals");
    const double reals[] = {3, 0.1, 0.1 + 0.2, NAN, -INFINITY};
    for (size_t i = 0; i < sizeof reals / sizeof *reals; i++)
        tp_json_double(&json, NULL, reals[i]);
    tp_json_end_array(&json);
    tp_json_string(&json, "none", NULL);
    tp_json_end_object(&json);
    assert_new_string(tp_buffer_take(&out),
                      "{\"min\":-9223372036854775808,\"max\":18446744073709551615,"
                      "\"reals\":[3.0,0.1,0.30000000000000004,\"NaN\",\"-Infinity\"],\"none\":null}");
}

UNIT_TEST(json_strings_are_valid_for_any_bytes)
{
    // An overlong form, a surrogate, a character beyond U+10FFFF and a cut one.
    static const char text[] = "\"\\\n\0\x7f é\xc0\xaf|\xed\xa0\x80|\xf4\x90\x80\x80|\xe2\x82";
    struct tp_buffer out = {0};
    tp_json_bytes(&(struct tp_json){.out = &out}, NULL, text, sizeof text - 1);
    assert_new_string(tp_buffer_take(&out), "\"\\\"\\\\\\n\\u0000\\u007f é" BAD BAD "|" BAD BAD BAD
                                            "|" BAD BAD BAD BAD "|" BAD BAD "\"");
}

UNIT_TEST(a_byte_is_written_alike_at_any_position)
{
    for (int byte = 0; byte < 256; byte++) {
        char text[] = "................";
        struct tp_buffer alone = {0};
        tp_json_bytes(&(struct tp_json){.out = &alone}, NULL, &(char){(char)byte}, 1);
        for (size_t at = 0; at < sizeof text - 1; at++) {
            text[at] = (char)byte;
            struct tp_buffer out = {0};
            tp_json_bytes(&(struct tp_json){.out = &out}, NULL, text, sizeof text - 1);
            assert_int_equal(out.size, alone.size + sizeof text - 2);
            assert_memory_equal(out.data + 1 + at, alone.data + 1, alone.size - 2);
            tp_buffer_release(&out);
            text[at] = '.';
        }
        tp_buffer_release(&alone);
    }
}

UNIT_TEST(terminal_text_holds_no_control_character)
{
    assert_new_string(tp_terminal_text("é\033[2J\n\xc2\x9b\xe2\x80\xa8\xff"),
                      "é\\x1b[2J\\n\\u009b\\u2028\\xff");
}

UNIT_TEST(symbols_demangle_beyond_a_kilobyte)
{
    assert_new_string(tp_demangle("_ZN2at4fillIfEEvPT_"), "void at::fill<float>(float*)");
    assert_new_string(tp_demangle("i"), "i");
    assert_new_string(tp_demangle("_Z9cut"), "_Z9cut");
    struct tp_buffer symbol = {0};
    tp_buffer_text(&symbol, "_Z4gemmI");
    for (int i = 0; i < 400; i++)
        tp_buffer_text(&symbol, "Li1E");
    tp_buffer_text(&symbol, "Evv");
    char *signature = tp_demangle(tp_buffer_string(&symbol));
    assert_true(tp_starts_with(signature, "void gemm<1, 1, "));
    free(signature);
    tp_buffer_release(&symbol);
}

static void *demangle_carefully(void *symbol)
{
    return tp_symbol_signature(symbol, TP_STACK_OF_ANY_SIZE);
}

UNIT_TEST(a_long_symbol_is_matched_on_a_small_stack)
{
    struct tp_buffer symbol = {0};
    tp_buffer_text(&symbol, "_ZN4cute4gemmI3bigILi1EE");
    for (int i = 0; i < 30; i++)
        tp_buffer_printf(&symbol, "400T%0399d", i);
    tp_buffer_text(&symbol, "EEvv");
    char *text = tp_buffer_take(&symbol);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    pthread_t thread;
    void *signature = NULL;
    assert_int_equal(pthread_create(&thread, &small, demangle_carefully, text), 0);
    pthread_join(thread, &signature);
    assert_true(tp_kernel_matches((const char *[]){"gemm"}, 1, text, signature));
    assert_true(tp_kernel_matches((const char *[]){"other", "cute::g*m"}, 2, text, signature));
    assert_false(tp_kernel_matches((const char *[]){"big"}, 1, text, signature));
    free(signature);
    free(text);
}

UNIT_TEST(a_function_name_has_no_types)
{
    assert_new_string(tp_function_name("void at::(anonymous namespace)::fill<a<b>, 4>(int, f(int))"),
                      "at::fill");
    assert_new_string(tp_function_name("std::pair<int, int> Tensor::size() const"), "Tensor::size");
    assert_new_string(tp_function_name("at::mm(int) [clone .isra.0]"), "at::mm");
    assert_new_string(tp_function_name("triton kernel"), "triton kernel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_places_commas_and_keeps_numbers_exact),
        cmocka_unit_test(json_strings_are_valid_for_any_bytes),
        cmocka_unit_test(a_byte_is_written_alike_at_any_position),
        cmocka_unit_test(terminal_text_holds_no_control_character),
        cmocka_unit_test(symbols_demangle_beyond_a_kilobyte),
        cmocka_unit_test(a_long_symbol_is_matched_on_a_small_stack),
        cmocka_unit_test(a_function_name_has_no_types),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

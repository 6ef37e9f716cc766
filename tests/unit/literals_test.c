#include "converters/knowledge/triton.h"
#include "converters/profile/names.h"
#include "converters/util/memory.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_source(const char *line, const char *expected)
{
    struct tp_names *names = tp_names_new();
    assert_string_equal(tp_names_source(names, line), expected);
    assert_string_equal(tp_names_source(names, expected), expected);
    tp_names_free(names);
}

static void code_stays_as_it_is(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "return loss.item() if step % 10 != 0 else None",
        "batch = {k: v.to(device) for k, v in batch.items()}",
        "async with lock as held:",
        "from model import build",
        "größe = run({}, **options)",
        "",
    };
    for (size_t i = 0; i < TP_COUNT(lines); i++)
        assert_source(lines[i], lines[i]);
}

static void every_form_of_literal_and_comment_goes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"login(token=\"key\", user='key')", "login(token=\"...\", user=\"...\")"},
        {"f(b'key', Rb\"key\", u'key', '')", "f(\"...\", \"...\", \"...\", \"...\")"},
        {"f(\"a\\\"key\", 'it\\'s key', r'\\'key')", "f(\"...\", \"...\", \"...\")"},
        {"f(\"key\\\\\", x)", "f(\"...\", x)"},
        {"f(\"it's # key\", x)", "f(\"...\", x)"},
        {"f('''key''', \"\"\"key's\"\"\")", "f(\"...\", \"...\")"},
        {"x = f(y)  # key's \"key\"", "x = f(y)"},
        {"x = y if'key'in z else'key'", "x = y if\"...\"in z else\"...\""},
        {"print(f\"key {loss.item():.3f} key\")", "print(f\"...{loss.item()}...\")"},
        {"f(f'{{key}} {a!r:key{b}} \\N{key}')", "f(f\"...{a}...\")"},
        {"f(rf\"key{d['key']}\", t\"key{d[\"key\"]}\")",
         "f(f\"...{d[\"...\"]}...\", f\"...{d[\"...\"]}...\")"},
        {"f(f\"{f'key{x}'}\")", "f(f\"...{f\"...{x}...\"}...\")"},
        {"log({\"key\": loss.item(), 'key': 1})", "log({\"...\": loss.item(), \"...\": 1})"},
        {"print(\"key {} {:.2f}\".format(a, b))", "print(\"...\".format(a, b))"},
        {"run(\"\"\"key", "run(\"...\""},
    };
    for (size_t i = 0; i < TP_COUNT(cases); i++)
        assert_source(cases[i][0], cases[i][1]);
}

static void a_line_that_may_begin_or_break_off_in_a_string_goes_whole(void **state)
{
    (void)state;
    static const char *const lines[] = {
        // The end of a string.
        "key\"\"\", load())",
        "key''' % load()",
        "key\", load())",
        "key', load())  # '",
        "key\"\"\" + load(\"\"\"key",
        // The middle of an f-string.
        "key={load()}",
        "key={1000 * load():.2f}",
        "key={load(): >10}",
        "key={load(): .2f}",
        "key={load(): d}",
        "key={now(): %H}",
        "key={a(), b()}",
        "key={{{load()}}}",
        "key=\"{load()}\"",
        "key # {load()}",
        "key={load(",
        "key={",
        ")}key",
        // Other text.
        "Authorization: Bearer key",
        "TOKEN=$key",
        "key\\n",
        // Cut off.
        "login(token=\"key",
        "login(f\"key{x",
        "table = {  # key: value",
    };
    for (size_t i = 0; i < TP_COUNT(lines); i++)
        assert_source(lines[i], "");
}

static void only_python_files_have_lines(void **state)
{
    (void)state;
    static const char *const files[][2] = {{"/app/train.py", "a = b"}, {"/opt/v1.2/train", "a = b"},
                                           {"<cell-1.2>", "a = b"},    {"/app/chat.jinja", ""},
                                           {"/app/keys.yaml", ""},     {"/app/.env", ""}};
    struct tp_names *names = tp_names_new();
    for (size_t i = 0; i < TP_COUNT(files); i++) {
        struct tp_call call = {.file = files[i][0]};
        tp_set_source(names, &call, "a = b");
        assert_string_equal(call.source, files[i][1]);
    }
    tp_names_free(names);
}

static void a_constexpr_keeps_all_but_strings(void **state)
{
    (void)state;
    static const char *const kept[] = {"128", "-1.5e-05", "true", "none", "[[1,2],null,\"-inf\"]"};
    static const char *const kept_strings[] = {"-inf", "triton.language.core.dtype('fp32')", "torch.bfloat16",
                                               "JITFunction(model.kernels:gelu)"};
    static const char *const strings[] = {"key", "1234", "true key", "[1,\"1234\"]", "{\"key\":1}"};
    struct tp_names *names = tp_names_new();
    for (size_t i = 0; i < TP_COUNT(kept); i++)
        assert_string_equal(tp_names_constant(names, kept[i], false), kept[i]);
    for (size_t i = 0; i < TP_COUNT(kept_strings); i++)
        assert_string_equal(tp_names_constant(names, kept_strings[i], true), kept_strings[i]);
    const char *previous = "";
    for (size_t i = 0; i < TP_COUNT(strings); i++) {
        const char *concealed = tp_names_constant(names, strings[i], !strchr("[{", strings[i][0]));
        assert_int_equal(strspn(concealed, "\". ("), strlen("\"...\" ("));
        assert_int_equal(strlen(concealed), strlen("\"...\" (1a2b)"));
        assert_string_not_equal(concealed, previous);
        assert_string_equal(tp_names_constant(names, concealed, false), concealed);
        previous = concealed;
    }
    tp_names_free(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_stays_as_it_is),
        cmocka_unit_test(every_form_of_literal_and_comment_goes),
        cmocka_unit_test(a_line_that_may_begin_or_break_off_in_a_string_goes_whole),
        cmocka_unit_test(only_python_files_have_lines),
        cmocka_unit_test(a_constexpr_keeps_all_but_strings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// cmocka, with the headers that it needs first.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#define UNIT_TEST(name) static void name(__attribute__((unused)) void **state)

// Frees text.
static inline void assert_new_string(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

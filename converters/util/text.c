#include "converters/util/text.h"

#include "common/kernel_names.h"
#include "converters/util/buffer.h"
#include "converters/util/memory.h"

#include <ctype.h>
#include <stdio.h>

bool tp_equals_any(const char *text, const char *const *words)
{
    while (*words && strcmp(text, *words) != 0)
        words++;
    return *words != NULL;
}

bool tp_contains_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts != NULL;
}

char *tp_lower_case(const char *text)
{
    char *lower = tp_strdup(text);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

char *tp_valid_utf8(const char *text)
{
    struct tp_buffer valid = {0};
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character;
        size_t length = tp_utf8_decode(text, (size_t)(end - text), &character);
        if (length)
            tp_buffer_add(&valid, text, length);
        else
            tp_buffer_text(&valid, TP_REPLACEMENT_CHARACTER);
        text += length ? length : 1;
    }
    return tp_buffer_take(&valid);
}

char *tp_terminal_text(const char *text)
{
    return tp_escape_controls(text, tp_alloc(strlen(text) + 1, TP_ESCAPE_GROWTH));
}

char *tp_shell_word(const char *text)
{
    if (text[0] && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_./+-")])
        return tp_strdup(text);
    struct tp_buffer word = {0};
    tp_buffer_char(&word, '\'');
    for (; *text; text++)
        tp_buffer_add(&word, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    tp_buffer_char(&word, '\'');
    return tp_buffer_take(&word);
}

char *tp_write_hex(const uint8_t *bytes, size_t size, char *digits)
{
    for (size_t i = 0; i < 2 * size; i++)
        digits[i] = "0123456789abcdef"[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    digits[2 * size] = '\0';
    return digits;
}

char *tp_read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    TP_FREED char *text = NULL;
    bool has_text = getdelim(&text, &(size_t){0}, '\0', file) > 0;
    fclose(file);
    return has_text ? tp_strdup(text) : NULL;
}

void tp_nearest_offer(struct tp_nearest *nearest, const char *typed, const char *candidate)
{
    struct tp_distance distance = tp_distance_between(typed, candidate);
    int order = nearest->text ? tp_distance_order(distance, nearest->distance) : -1;
    // Threads offer in any order, so ties go by the alphabet.
    if ((order ? order : strcmp(candidate, nearest->text)) < 0) {
        free(nearest->text);
        *nearest = (struct tp_nearest){tp_strdup(candidate), distance};
    }
}

char *tp_demangle(const char *symbol)
{
    char *signature = tp_symbol_signature(symbol, TP_STACK_OF_8_MB);
    return signature ? signature : tp_strdup(symbol);
}

char *tp_function_name(const char *signature)
{
    char *name = tp_strdup(signature);
    tp_write_function_name(signature, name);
    return name;
}

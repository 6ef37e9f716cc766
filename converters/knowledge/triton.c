#include "converters/knowledge/triton.h"

#include "proto/hash.h"

#define CONCEALED "\"...\" ("
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.:" TP_DIGITS

// The length of the word, type or function with which text begins, or 0. JSON has most of these as strings.
static size_t name_length(const char *text)
{
    static const char *const words[] = {"true", "false", "none", "null", "inf", "-inf", "nan"};
    static const char *const forms[][2] = {
        {"triton.language.core.dtype('", "')"}, {"torch.", ""}, {"JITFunction(", ")"}};
    for (size_t i = 0; i < TP_COUNT(words); i++)
        if (tp_starts_with(text, words[i]))
            return strlen(words[i]);
    for (size_t i = 0; i < TP_COUNT(forms); i++) {
        if (!tp_starts_with(text, forms[i][0]))
            continue;
        size_t length = strlen(forms[i][0]) + strspn(text + strlen(forms[i][0]), NAME_CHARACTERS);
        return tp_starts_with(text + length, forms[i][1]) ? length + strlen(forms[i][1]) : 0;
    }
    return 0;
}

static size_t item_length(const char *text)
{
    bool is_quoted = *text == '"';
    size_t length = name_length(text + is_quoted);
    if (is_quoted)
        return length && text[1 + length] == '"' ? length + 2 : 0;
    return length || !strspn(text, "-" TP_DIGITS) ? length : strspn(text, "+-.e" TP_DIGITS);
}

static bool is_plain(const char *text)
{
    for (size_t length = 1; length; text += length) {
        text += strspn(text, "[],");
        length = item_length(text);
    }
    return !*text;
}

const char *tp_names_constant(struct tp_names *names, const char *text, bool is_string)
{
    if (is_string ? !text[name_length(text)] : tp_starts_with(text, CONCEALED) || is_plain(text))
        return tp_names_text(names, text);
    TP_FREED char *concealed = tp_sprintf(CONCEALED "%04x)", (uint16_t)XXH3_64bits(text, strlen(text)));
    return tp_names_text(names, concealed);
}

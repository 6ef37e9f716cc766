#include "common/short_names.h"

#include "common/text.h"
#include "proto/hash.h"

#include <stdio.h>

static bool is_in_word(char character)
{
    return (character >= '0' && character <= '9') ||
           ((character | 0x20) >= 'a' && (character | 0x20) <= 'z') || character == '_';
}

size_t tp_word_length(const char *text)
{
    size_t length = 0;
    while (is_in_word(text[length]))
        length++;
    return length;
}

// Only a template's name has one. It ends at the last blank outside brackets.
static void drop_return_type(char *name)
{
    const char *start = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
        if (!depth && *at == ' ')
            start = at + 1;
    }
    if (tp_ends_with(name, ">"))
        memmove(name, start, strlen(start) + 1);
}

void tp_drop_signature(char *name)
{
    char *clone = strstr(name, " [clone ");
    if (clone)
        *clone = '\0';
    size_t length = strlen(name) - (tp_ends_with(name, ") const") ? strlen(" const") : 0);
    if (!length || name[length - 1] != ')')
        return;
    for (int depth = 0; length-- > 1;) {
        depth += (name[length] == ')') - (name[length] == '(');
        if (!depth) {
            name[length] = '\0';
            drop_return_type(name);
            return;
        }
    }
}

void tp_drop_namespaces(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *to = name;
    for (const char *from = name; *from;) {
        if (tp_starts_with(from, anonymous)) {
            from += sizeof anonymous - 1;
        } else if (tp_starts_with(from, "::") && to > name && is_in_word(to[-1])) {
            while (to > name && is_in_word(to[-1]))
                to--;
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

void tp_write_name_tag(const char *signature, char tag[static TP_NAME_TAG_LENGTH + 1])
{
    snprintf(tag, TP_NAME_TAG_LENGTH + 1, " #%06x",
             (unsigned)XXH3_64bits(signature, strlen(signature)) & 0xffffff);
}

// Whether the text up to its end is the pieces, with anything in place of each ellipsis.
static bool pieces_match(const char *pieces, const char *pieces_end, const char *text, const char *text_end)
{
    for (bool first = true;; first = false) {
        const char *gap = memmem(pieces, (size_t)(pieces_end - pieces), TP_ELLIPSIS, strlen(TP_ELLIPSIS));
        size_t length = (size_t)((gap ? gap : pieces_end) - pieces);
        size_t left = (size_t)(text_end - text);
        if (!gap)
            return (first ? length == left : length <= left) &&
                   memcmp(text_end - length, pieces, length) == 0;
        const char *found = memmem(text, left, pieces, length);
        if (!found || (first && found != text))
            return false;
        text = found + length;
        pieces = gap + strlen(TP_ELLIPSIS);
    }
}

static bool has_word(const char *text, const char *word, size_t wanted)
{
    for (size_t length = 0; *text; text += length ? length : 1) {
        length = tp_word_length(text);
        if (length == wanted && memcmp(text, word, length) == 0)
            return true;
    }
    return false;
}

// In any order, since a metric's label has the most telling word first.
static bool words_match(const char *words, const char *text)
{
    for (size_t length = 0; *words; words += length ? length : 1) {
        length = tp_word_length(words);
        if (length && !has_word(text, words, length))
            return false;
    }
    return true;
}

bool tp_elided_name_matches(const char *elided, const char *bare_name)
{
    const char *words = tp_ends_with(elided, ", " TP_ELLIPSIS ">") ? strchr(elided, '<') : NULL;
    if (!words)
        return pieces_match(elided, strchr(elided, '\0'), bare_name, strchr(bare_name, '\0'));
    const char *arguments = strchr(bare_name, '<');
    return arguments && pieces_match(elided, words, bare_name, arguments) && words_match(words, arguments);
}

bool tp_short_name_matches(const char *shortened, const char *signature, char *scratch)
{
    const char *mark = strrchr(shortened, '#');
    if (mark && strlen(mark) == TP_NAME_TAG_LENGTH - 1 && tp_word_length(mark + 1) == strlen(mark + 1)) {
        char tag[TP_NAME_TAG_LENGTH + 1];
        tp_write_name_tag(signature, tag);
        return strcmp(mark, tag + 1) == 0;
    }
    memcpy(scratch, signature, strlen(signature) + 1);
    tp_drop_signature(scratch);
    if (strcmp(shortened, scratch) == 0)
        return true;
    tp_drop_namespaces(scratch);
    return tp_elided_name_matches(shortened, scratch);
}

#include "common/label_list.h"

#include "common/quantity.h"
#include "common/words.h"

#define QUOTES "\"'"
// What people put between labels in place of a comma.
#define OTHER_SEPARATORS TP_BLANKS ";"
#define KEY_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.-" TP_DIGITS

static const char *const keys_with_meaning[] = {"workload", "branch", "commit", "work", NULL};

static bool has_meaning(const char *key, size_t length)
{
    return tp_find_word(key, length, keys_with_meaning) >= 0;
}

void tp_respell_label_key(char *key)
{
    int index = tp_find_word(key, strlen(key), keys_with_meaning);
    if (index >= 0)
        memcpy(key, keys_with_meaning[index], strlen(keys_with_meaning[index]) + 1);
}

bool tp_parse_work(const char *text, double *work)
{
    // Times are divided by it, and then squared.
    return tp_parse_amount(text, work) && *work > 1e-30 && *work < 1e30;
}

// The key, if text is blanks or semicolons and then KEY=. Otherwise its length is 0.
static const char *key_after_separator(const char *text, size_t *length)
{
    const char *key = text + strspn(text, OTHER_SEPARATORS);
    *length = key > text ? strspn(key, KEY_LETTERS) : 0;
    if (key[*length + strspn(key + *length, TP_BLANKS)] != '=')
        *length = 0;
    return key;
}

// Whether the comma is one as in "1,000" or "1,5", where the value must not end as 1.
static bool is_within_number(const char *start, const char *comma)
{
    start += strspn(start, TP_BLANKS);
    const char *next = comma + 1 + strspn(comma + 1, TP_BLANKS);
    return strspn(start, TP_DIGITS) && start + strspn(start, TP_DIGITS "_.," TP_BLANKS) > comma &&
           strspn(next, TP_DIGITS) && next[strcspn(next, ",=" OTHER_SEPARATORS)] != '=';
}

// Text ends at a comma. A blank or semicolon is part of it, unless a key with a meaning follows.
static char *end_of_text(char *start, const char *stops)
{
    for (char *at = start;; at++) {
        size_t length;
        const char *key = key_after_separator(at, &length);
        if (!*at || has_meaning(key, length) ||
            (strchr(stops, *at) && (*at != ',' || !is_within_number(start, at))))
            return at;
    }
}

// Where the quote that closes the value stands, or NULL if it is not a quoted one. Two quotes stand for one.
static char *closing_quote(char *value)
{
    if (!strspn(value, QUOTES))
        return NULL;
    char *at = value + 1;
    while ((at = strchr(at, *value)) && at[1] == *value)
        at += 2;
    return at && (!at[1] || strspn(at + 1, "," OTHER_SEPARATORS)) ? at : NULL;
}

static void unquote(char *value, const char *closing)
{
    char quote = *value;
    for (const char *from = value + 1; from < closing; from += *from == quote ? 2 : 1)
        *value++ = *from;
    *value = '\0';
}

// Ends the text at end, and returns what follows.
static char *cut_at(char *end)
{
    char *rest = end + (*end != '\0');
    *end = '\0';
    return rest;
}

// Without quotes, the trend "gpt seed=1" would silently have no history.
static bool swallows_a_label(const char *key, const char *value)
{
    size_t length = 0;
    for (; *value && !length; value++)
        key_after_separator(value, &length);
    return length && has_meaning(key, strlen(key));
}

static void read_value(char **rest, struct tp_label *label)
{
    char *value = *rest + strspn(*rest, TP_BLANKS);
    char *closing = closing_quote(value);
    if (closing) {
        unquote(value, closing);
        *rest = closing + 1;
    } else {
        value = *rest;
        *rest = cut_at(end_of_text(value, ","));
        value = tp_trim(value);
    }
    label->value = value;
    double work;
    if (!closing && swallows_a_label(label->key, value))
        label->fault = "labels are separated by commas, and a value with another KEY= in it needs quotes";
    else if (strcmp(label->key, "work") == 0 && !tp_parse_work(value, &work))
        label->fault = "work is a positive number without a unit, such as 4000, 4,000 or 4e3";
}

bool tp_next_label(char **rest, struct tp_label *label)
{
    char *item = *rest + strspn(*rest, "," OTHER_SEPARATORS);
    if (!*item)
        return false;
    char *end = end_of_text(item, ",=");
    bool is_label = *end == '=' && end > item && item + strcspn(item, QUOTES) > end;
    *rest = cut_at(is_label ? end : end_of_text(item, ","));
    *label = (struct tp_label){.key = tp_trim(item)};
    if (is_label) {
        tp_respell_label_key(label->key);
        read_value(rest, label);
    } else {
        label->fault = "a label is KEY=VALUE";
    }
    return true;
}

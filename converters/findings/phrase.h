// A phrase is one line that marks the user's text within it, so that it can become plain text, Markdown or
// part of a page. Write the product's own words with tp_text, and pass all else through these functions.
// Phrases and their lists are temporary (util/temporary.h): nobody frees them.
#pragma once

#include "converters/compare/causes.h"
#include "converters/knowledge/naming.h"
#include "converters/util/units.h"

// Stands before and after the user's text, in which control characters are escaped.
#define TP_QUOTE_MARK "\x01"

// Empty when zeroed. TP_EACH loops over it.
struct tp_phrases {
    const char **items;
    size_t count;
    size_t capacity;
};

// Does nothing for NULL or an empty phrase.
void tp_add_phrase(struct tp_phrases *phrases, const char *phrase);
// Either may be empty, and the separator is then left out.
const char *tp_concat(const char *first, const char *separator, const char *second);
const char *tp_joined(const struct tp_phrases *phrases, const char *separator);
// "A, B and 3 more".
const char *tp_first_few(const struct tp_phrases *phrases, size_t shown);

// A kind of step's name, cut so that it cannot swamp a sentence. It is still the user's text.
const char *tp_short_kind(const char *name);

const char *tp_quoted(const char *text);
// "tokenize (train.py:16)".
const char *tp_quoted_call(const struct tp_call *call);
const char *tp_quoted_kernel(struct tp_kernel_set *others, const char *name);
// "at train.py:12 in step: matmul[grid](a)".
const char *tp_quoted_line(const struct tp_call *call);
// "WHAT: BEFORE -> AFTER".
const char *tp_quoted_change(const struct tp_difference *change);

// A count that may be a mean, such as "1,204" or "0.25".
const char *tp_count_phrase(double count);
// "BEFORE -> AFTER".
const char *tp_counts_phrase(double before, double after);
const char *tp_durations_phrase(double before_ns, double after_ns);
// A signed change, no finer than three digits of the whole: "+0.0 ms" for 20 us of a step of 43 ms.
const char *tp_part_phrase(double change_ns, double whole_ns);

// Prints a phrase for text and JSON.
const char *tp_plain(const char *phrase);
// The user's text becomes code spans, within which nothing is markup, a link or a mention.
const char *tp_markdown(const char *phrase, bool in_table);

// A phrase is one line that marks the user's text within it, so that it can become plain text, Markdown or
// part of a page. Write the product's own words into the buffer directly, and all else through these
// functions.
#pragma once

#include "converters/findings/phrase.h"
#include "converters/knowledge/short_names.h"
#include "converters/util/buffer.h"
#include "converters/util/memory.h"

#include <stdbool.h>

struct tp_owned_phrases {
    TP_ARRAY(char *) list;
};

// Takes the phrase, unless it is empty.
void tp_add_owned_phrase(struct tp_owned_phrases *phrases, struct tp_buffer *phrase);
void tp_phrases_release(struct tp_owned_phrases *phrases);

void tp_quote(struct tp_buffer *phrase, const char *text);
// Frees text.
void tp_quote_owned(struct tp_buffer *phrase, char *text);
// "tokenize (train.py:16)".
void tp_quote_call(struct tp_buffer *phrase, const struct tp_call *call);
void tp_quote_kernel(struct tp_buffer *phrase, struct tp_kernel_set *others, const char *name);
// "at train.py:12 in step: matmul[grid](a)".
void tp_quote_line(struct tp_buffer *phrase, const struct tp_call *call);
// "WHAT: BEFORE -> AFTER".
void tp_quote_change(struct tp_buffer *phrase, const char *what, const char *before, const char *after);
// A count that may be a mean, such as "1,204" or "0.25".
void tp_say_count(struct tp_buffer *phrase, double count);

// "BEFORE -> AFTER".
void tp_say_counts(struct tp_buffer *phrase, double before, double after);
void tp_say_durations(struct tp_buffer *phrase, double before_ns, double after_ns);
// A signed change, no finer than three digits of the whole: "+0.0 ms" for 20 us of a step of 43 ms.
void tp_say_part_of(struct tp_buffer *phrase, double change_ns, double whole_ns);

// For the caller to free.
char *tp_phrase_plain(const char *phrase);
// The user's text becomes code spans, within which nothing is markup, a link or a mention.
void tp_phrase_markdown(struct tp_buffer *out, const char *phrase, bool in_table);

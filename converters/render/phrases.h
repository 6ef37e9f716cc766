// Prints phrases (findings/phrase.h) and findings. The results are temporary text.
#pragma once

#include "converters/findings/finding.h"
#include "converters/util/json.h"

// For text and JSON.
const char *tp_plain(const char *phrase);
// The user's text becomes code spans, within which nothing is markup, a link or a mention.
const char *tp_markdown(const char *phrase, bool in_table);

// A list, in which only the first finding has more than one detail.
const char *tp_findings_markdown(const struct tp_finding_list *findings);
// Adds "title" and "details" to the open object.
void tp_finding_words_json(struct tp_json *json, const struct tp_finding *finding);

// Prints phrases (findings/phrase.h). The results are temporary text.
#pragma once

#include "converters/findings/finding.h"
#include "converters/util/json.h"

// For text and JSON.
const char *tp_plain(const char *phrase);
// The user's text becomes code spans, within which nothing is markup, a link or a mention.
const char *tp_markdown(const char *phrase, bool in_table);

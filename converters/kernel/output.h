// The two forms of a kernel's portrait. docs/view.md describes the JSON. top is the most rows of each list.
#pragma once

#include "converters/kernel/portrait.h"

void tp_portrait_text(const struct tp_portrait *portrait, size_t top, struct tp_page *page);
// A whole object, as an array's element. Without with_code, it lists only the sampled lines of source.
void tp_portrait_json(const struct tp_portrait *portrait, size_t top, bool with_code, struct tp_json *json);

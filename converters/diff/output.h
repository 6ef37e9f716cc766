// A diff as text, Markdown or JSON.
#pragma once

#include "converters/diff/answer.h"
#include "converters/render/page.h"
#include "converters/util/json.h"

void tp_diff_text(const struct tp_diff *diff, struct tp_page *page);
void tp_diff_markdown(const struct tp_diff *diff, struct tp_buffer *out);
void tp_diff_json(const struct tp_diff *diff, struct tp_json *json);

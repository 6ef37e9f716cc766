// A diff as text, Markdown or JSON.
#pragma once

#include "converters/diff/compare.h"
#include "converters/report/page.h"
#include "converters/util/json.h"

struct tp_diff {
    // Its last run is the new one.
    const struct tp_workload *workload;
    // Without runs, the comparison has only a verdict and perhaps a refusal.
    struct tp_run_set baseline;
    struct tp_comparison comparison;
};

void tp_diff_text(const struct tp_diff *diff, struct tp_page *page);
void tp_diff_markdown(const struct tp_diff *diff, struct tp_buffer *out);
void tp_diff_json(const struct tp_diff *diff, struct tp_json *json);

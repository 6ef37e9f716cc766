// One HTML file that needs nothing else: the scripts in web/page/, those of one command, and its data.
#pragma once

#include "converters/util/buffer.h"

enum tp_web_page {
    TP_WEB_DASHBOARD,
    TP_WEB_VIEW,
};

void tp_write_page(struct tp_buffer *out, enum tp_web_page page, const char *json);

// The one HTML file: the sources in page/, with the data inside.
#pragma once

#include "converters/util/buffer.h"

void tp_write_page(struct tp_buffer *out, const char *json);

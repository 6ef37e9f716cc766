// The JSON from which the scripts in page/ draw one run. It is no interface: it changes with them.
#pragma once

#include "converters/kernel/portrait.h"
#include "converters/util/buffer.h"

void tp_write_view_data(struct tp_buffer *out, const struct tp_subjects *subjects);

// Text that lasts until the command ends, so that whoever makes a sentence or a cell need not free it. It is
// for what is printed once: code that runs for each event, or on another thread than the main one, owns its
// strings.
#pragma once

#include "converters/util/buffer.h"

TP_PRINTF(1) const char *tp_text(const char *format, ...);
// Takes a string that the caller would have to free. Accepts NULL.
const char *tp_temporary(char *owned);
// Takes the buffer's content, and leaves it empty.
const char *tp_buffer_temporary(struct tp_buffer *buffer);
void tp_free_temporaries(void);

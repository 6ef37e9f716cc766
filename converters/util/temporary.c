#include "converters/util/temporary.h"

#include "converters/util/memory.h"

static TP_ARRAY(char *) temporaries;

const char *tp_temporary(char *owned)
{
    TP_PUSH(temporaries, owned);
    return owned;
}

const char *tp_text(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = tp_vsprintf(format, values);
    va_end(values);
    return tp_temporary(text);
}

const char *tp_buffer_temporary(struct tp_buffer *buffer)
{
    return tp_temporary(tp_buffer_take(buffer));
}

void tp_free_temporaries(void)
{
    while (temporaries.count)
        free(temporaries.items[--temporaries.count]);
}

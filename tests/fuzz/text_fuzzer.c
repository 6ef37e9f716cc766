// A name from a trace, through the demangler and the writers of JSON and terminal text.
#include "converters/util/json.h"
#include "converters/util/memory.h"
#include "converters/util/text.h"
#include "tests/fuzz/harness.h"

#include <jansson.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = tp_memdup(data, size);
    char *signature = tp_demangle(text);
    free(tp_function_name(signature));

    struct tp_buffer out = {0};
    tp_json_string(&(struct tp_json){.out = &out}, NULL, text);
    json_t *parsed = json_loadb(out.data, out.size, JSON_DECODE_ANY, NULL);
    char *valid = tp_valid_utf8(text);
    char *safe = tp_terminal_text(text);
    if (!parsed || strcmp(json_string_value(parsed), valid) != 0 || strpbrk(safe, "\n\r\033"))
        abort();
    json_decref(parsed);
    tp_buffer_release(&out);
    free(safe);
    free(valid);
    free(signature);
    free(text);
    return 0;
}

// A glob, a newline and a name.
#include "common/glob.h"
#include "converters/util/memory.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = tp_memdup(data, size);
    char *rest = text;
    char *glob = tp_strdup(strsep(&rest, "\n"));
    char *name = tp_strdup(rest ? rest : "");
    char *starred = tp_sprintf("*%s", glob);
    bool is_literal = !strpbrk(glob, "*?[");
    bool matches = tp_glob_match(glob, name);
    if ((matches && !tp_glob_match(starred, name)) || (is_literal && matches != (strcmp(glob, name) == 0)))
        abort();
    free(starred);
    free(name);
    free(glob);
    free(text);
    return 0;
}

#include "converters/trace/selection.h"

#include "converters/util/demangle.h"
#include "proto/glob.h"

#include <strings.h>

static bool any_matches(const struct tp_text_list *globs, const char *name)
{
    // A pasted C++ signature may hold brackets, which a glob would read as a set.
    for (size_t i = 0; i < globs->texts.count; i++)
        if (strcmp(globs->texts.items[i], name) == 0 || tp_glob_match(globs->texts.items[i], name))
            return true;
    return globs->texts.count == 0;
}

bool tp_selects_all_runs(const struct tp_selection *selection)
{
    return selection->run && strcasecmp(selection->run, "all") == 0;
}

bool tp_selects_process(const struct tp_selection *selection, const char *host, int32_t rank)
{
    return (!selection->host || tp_glob_match(selection->host, host)) &&
           (selection->rank < 0 || selection->rank == rank);
}

bool tp_selects_kernel(const struct tp_selection *selection, const char *symbol, const char *signature)
{
    const struct tp_text_list *globs = &selection->kernels;
    if (any_matches(globs, symbol) || any_matches(globs, signature))
        return true;
    char *name = tp_function_name(signature);
    const char *colon = strrchr(name, ':');
    bool matches = any_matches(globs, name) || (colon && any_matches(globs, colon + 1));
    free(name);
    return matches;
}

bool tp_selects_range(const struct tp_selection *selection, const char *text)
{
    return any_matches(&selection->ranges, text);
}

bool tp_selection_is_partial(const struct tp_selection *selection)
{
    return selection->kernels.texts.count || selection->ranges.texts.count || selection->from >= 0 ||
           selection->to >= 0 || selection->steady;
}

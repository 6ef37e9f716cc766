#include "converters/trace/selection.h"

#include "common/glob.h"
#include "common/kernel_names.h"

#include <strings.h>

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
    return tp_kernel_matches(selection->kernels.texts.items, selection->kernels.texts.count, symbol,
                             signature);
}

bool tp_selects_range(const struct tp_selection *selection, const char *text)
{
    return tp_any_glob_matches(selection->ranges.texts.items, selection->ranges.texts.count, text);
}

bool tp_selection_is_partial(const struct tp_selection *selection)
{
    return selection->kernels.texts.count || selection->ranges.texts.count || selection->from >= 0 ||
           selection->to >= 0 || selection->steady;
}

// Reads the variables that tritonparse's own tracer takes.
#include "common/quantity.h"
#include "converters/formats/tritonparse/rank.h"

#include <fnmatch.h>

#define ON "@(1|true|yes|on)"

enum {
    DEFAULT_MAX_SOURCE_SIZE = 10 << 20,
};

static const char *exported(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *setting(const struct tp_process *process, const char *name)
{
    const Tpagent__Header *header = process->header;
    return exported(name) ? exported(name) : tp_pair_value(header->environment, header->n_environment, name);
}

static bool setting_is(const struct tp_process *process, const char *name, const char *pattern)
{
    const char *value = setting(process, name);
    return value && fnmatch(pattern, value, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

struct tp_export tp_tracer_settings(const struct tp_export *request, const struct tp_process *process)
{
    struct tp_export settings = *request;
    // Of two variables in one environment, the one that names the compression decides.
    static const char gzip[] = "TRITON_TRACE_GZIP", compression[] = "TRITON_TRACE_COMPRESSION";
    bool is_named = exported(gzip) ? exported(compression) : setting(process, compression);
    settings.gzip |= is_named ? setting_is(process, compression, "gzip") : setting_is(process, gzip, ON);
    settings.full_source |= setting_is(process, "TRITON_FULL_PYTHON_SOURCE", ON);
    settings.sass |= setting_is(process, "TRITONPARSE_DUMP_SASS", ON) ||
                     setting_is(process, "TRITONPARSE_DERIVED_ARTIFACTS", "*@(sass|all)*");
    const char *max_size = setting(process, "TRITON_MAX_SOURCE_SIZE");
    if (settings.max_source_size < 0 && !(max_size && tp_parse_bytes(max_size, &settings.max_source_size)))
        settings.max_source_size = DEFAULT_MAX_SOURCE_SIZE;
    return settings;
}

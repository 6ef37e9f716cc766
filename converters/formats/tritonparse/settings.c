#include "converters/formats/tritonparse/settings.h"

#include "common/quantity.h"

#include <strings.h>

enum {
    DEFAULT_MAX_SOURCE_SIZE = 10 << 20,
};

static const char *exported(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *recorded(const struct tp_process *process, const char *name)
{
    return tp_pair_value(process->header->environment, process->header->n_environment, name);
}

static const char *setting(const struct tp_process *process, const char *name)
{
    return exported(name) ? exported(name) : recorded(process, name);
}

static bool is_on(const char *value)
{
    return value && (strcmp(value, "1") == 0 || strcasecmp(value, "true") == 0 ||
                     strcasecmp(value, "yes") == 0 || strcasecmp(value, "on") == 0);
}

static bool wants_gzip(const struct tp_process *process)
{
    const char *gzip = exported("TRITON_TRACE_GZIP");
    const char *compression = exported("TRITON_TRACE_COMPRESSION");
    if (!gzip && !compression) {
        gzip = recorded(process, "TRITON_TRACE_GZIP");
        compression = recorded(process, "TRITON_TRACE_COMPRESSION");
    }
    return compression ? strcasecmp(compression, "gzip") == 0 : is_on(gzip);
}

static bool wants_sass(const struct tp_process *process)
{
    const char *derived = setting(process, "TRITONPARSE_DERIVED_ARTIFACTS");
    return is_on(setting(process, "TRITONPARSE_DUMP_SASS")) ||
           (derived && (strcasestr(derived, "sass") || strcasestr(derived, "all")));
}

struct tp_tracer_settings tp_tracer_settings(const struct tp_export_options *options,
                                             const struct tp_process *process)
{
    int64_t max_size = options->max_source_size;
    const char *max_size_text = setting(process, "TRITON_MAX_SOURCE_SIZE");
    if (max_size < 0 && !(max_size_text && tp_parse_bytes(max_size_text, &max_size)))
        max_size = DEFAULT_MAX_SOURCE_SIZE;
    return (struct tp_tracer_settings){
        .gzip = options->gzip || wants_gzip(process),
        .full_source = options->full_source || is_on(setting(process, "TRITON_FULL_PYTHON_SOURCE")),
        .max_source_size = (uint64_t)max_size,
        .sass = options->sass || wants_sass(process),
    };
}

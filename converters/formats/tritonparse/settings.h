// tritonparse's settings. A flag of the export decides first, then the environment of the export, and then
// the one that the process recorded.
#pragma once

#include "converters/formats/format.h"

struct tp_tracer_settings {
    bool gzip;
    bool full_source;
    uint64_t max_source_size;
    bool sass;
};

struct tp_tracer_settings tp_tracer_settings(const struct tp_export_options *options,
                                             const struct tp_process *process);

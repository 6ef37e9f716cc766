#include "converters/report/view.h"

// Its rows are in every report's JSON, as "kernels".
const struct tp_view tp_view_kernel = {.heading = "Kernel"};
